"""LangChain middleware. Run: python examples/with_langchain.py"""

from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from scripted import PROMPTS, next_step, read_log, show

from jevfold import MemoryArchive
from jevfold.frameworks.langchain import JevfoldMiddleware


class ScriptedModel(BaseChatModel):
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        step = next_step(messages[-1].text)
        if isinstance(step, str):
            reply = AIMessage(step)
        else:
            call = {"id": uuid4().hex, "name": step.tool, "args": step.arguments}
            reply = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


folding = JevfoldMiddleware(window_tokens=24_000, archive=MemoryArchive(), on_compaction=show)
agent = create_agent(
    ScriptedModel(),
    [read_log],
    middleware=[folding],
    checkpointer=InMemorySaver(),
)
for prompt in PROMPTS:
    state = agent.invoke({"messages": [prompt]}, {"configurable": {"thread_id": "orders"}})
print(state["messages"][-1].text)
