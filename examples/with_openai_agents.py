"""An input filter for the OpenAI Agents SDK. Run: python examples/with_openai_agents.py"""

from uuid import uuid4

from agents import Agent, Runner, SQLiteSession, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from scripted import PROMPTS, next_step, read_log, show

from jevfold import MemoryArchive
from jevfold.frameworks.openai_agents import with_jevfold


def respond(request):
    step = next_step(str(request.input[-1]))
    if isinstance(step, str):
        return [assistant_message(step, item_id=uuid4().hex)]
    return [function_call(*step, call_id=uuid4().hex)]


set_tracing_disabled(True)
model = ScriptedModel([ModelStep.respond(respond)] * 2 * len(PROMPTS))
agent = Agent("clerk", model=model, tools=[function_tool(read_log)])
session = SQLiteSession("orders")
config = with_jevfold(
    agent, session.session_id, window_tokens=24_000, archive=MemoryArchive(), on_compaction=show
)
for prompt in PROMPTS:
    result = Runner.run_sync(agent, prompt, session=session, run_config=config)
print(result.final_output)
