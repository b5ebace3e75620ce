"""A Pydantic AI capability. Run: python examples/with_pydantic_ai.py"""

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from scripted import PROMPTS, next_step, read_log, show

from jevfold import MemoryArchive
from jevfold.frameworks.pydantic_ai import Jevfold


def scripted_model(messages, info):
    step = next_step(str(messages[-1].parts[-1].content))
    return ModelResponse([TextPart(step) if isinstance(step, str) else ToolCallPart(*step)])


agent = Agent(
    FunctionModel(scripted_model),
    tools=[read_log],
    capabilities=[Jevfold(window_tokens=24_000, archive=MemoryArchive(), on_compaction=show)],
)
history = []
for prompt in PROMPTS:
    result = agent.run_sync(prompt, message_history=history)
    history = result.all_messages()
print(result.output)
