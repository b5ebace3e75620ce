"""The same agent under each framework, talking to a fake API through the real provider's client.

Each host is a generator: it is sent a prompt, and runs the agent until it has answered.
"""

import asyncio
import json
from pathlib import Path

from jevfold import Compactor
from rig.work import source


def read_file(path: str) -> str:
    """Read a file."""
    return source(Path(path).stem)


def write_file(path: str, content: str) -> str:
    """Write a file."""
    Path(path).write_text(content, encoding="utf-8")
    return "Written."


TOOLS = {"read_file": read_file, "write_file": write_file}


def own_loop_anthropic(url, compactor: Compactor):
    from anthropic import Anthropic

    client, history = Anthropic(base_url=url), []
    tools = [compactor.recall_tool("anthropic")]
    content = yield
    while True:
        history.append({"role": "user", "content": content})
        sent = compactor.prepare(history, "one")
        reply = client.messages.create(model="fake", max_tokens=99, tools=tools, messages=sent)
        history.append({"role": "assistant", "content": reply.content})
        content = [
            compactor.answer(call, "one")
            or {"type": "tool_result", "tool_use_id": call.id}
            | {"content": TOOLS[call.name](**call.input)}
            for call in reply.content
            if call.type == "tool_use"
        ] or (yield history)


def own_loop_chat(url, compactor: Compactor):
    from openai import OpenAI

    client, history = OpenAI(base_url=url), [{"role": "system", "content": "Be brief."}]
    tools = [compactor.recall_tool("openai-chat")]
    history.append({"role": "user", "content": (yield)})
    while True:
        sent = compactor.prepare(history, "one")
        reply = client.chat.completions.create(model="fake", tools=tools, messages=sent)
        history.append(reply.choices[0].message)
        history += [
            compactor.answer(call, "one")
            or {"role": "tool", "tool_call_id": call.id, "content": _run(call.function)}
            for call in history[-1].tool_calls or ()
        ] or [{"role": "user", "content": (yield history)}]


def own_loop_responses(url, compactor: Compactor):
    from openai import OpenAI

    client, tools = OpenAI(base_url=url), [compactor.recall_tool("openai-responses")]
    history = [{"role": "user", "content": (yield)}]
    while True:
        sent = compactor.prepare(history, "one")
        output = client.responses.create(model="fake", tools=tools, input=sent).output
        history += output
        history += [
            compactor.answer(call, "one")
            or {"type": "function_call_output", "call_id": call.call_id, "output": _run(call)}
            for call in output
            if call.type == "function_call"
        ] or [{"role": "user", "content": (yield history)}]


def _run(call):
    return TOOLS[call.name](**json.loads(call.arguments))


def langchain_anthropic(url, compactor):
    from langchain_anthropic import ChatAnthropic

    return _langchain(ChatAnthropic(model="fake", base_url=url), compactor)


def langchain_streamed(url, compactor):
    from langchain_anthropic import ChatAnthropic

    model = ChatAnthropic(model="fake", base_url=url, streaming=True, output_version="v1")
    return _langchain(model, compactor, is_async=True)


def langchain_chat(url, compactor):
    from langchain_openai import ChatOpenAI

    return _langchain(ChatOpenAI(model="fake", base_url=url), compactor)


def langchain_responses(url, compactor):
    from langchain_openai import ChatOpenAI

    return _langchain(ChatOpenAI(model="fake", base_url=url, use_responses_api=True), compactor)


def _langchain(model, compactor, is_async=False):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    from jevfold.frameworks.langchain import JevfoldMiddleware

    middleware = [JevfoldMiddleware(compactor)]
    agent = create_agent(
        model, [*TOOLS.values()], middleware=middleware, checkpointer=InMemorySaver()
    )
    state, config = {"messages": []}, {"configurable": {"thread_id": "1"}}
    with asyncio.Runner() as runner:
        while True:
            asked = {"messages": [{"role": "user", "content": (yield state["messages"])}]}, config
            state = runner.run(agent.ainvoke(*asked)) if is_async else agent.invoke(*asked)


def pydantic_anthropic(url, compactor):
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    return _pydantic(AnthropicModel("fake", provider=AnthropicProvider(base_url=url)), compactor)


def pydantic_responses(url, compactor):
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    return _pydantic(
        OpenAIResponsesModel("gpt-6.1-sol", provider=OpenAIProvider(base_url=url)), compactor
    )


def _pydantic(model, compactor):
    from pydantic_ai import Agent, ModelMessagesTypeAdapter

    from jevfold.frameworks.pydantic_ai import Jevfold

    agent = Agent(model, tools=[*TOOLS.values()], capabilities=[Jevfold(compactor)])
    history = []
    with asyncio.Runner() as runner:
        while True:
            result = runner.run(agent.run((yield history), message_history=history))
            history = ModelMessagesTypeAdapter.validate_json(result.all_messages_json())


def openai_agents_responses(url, compactor):
    from agents import Agent, OpenAIResponsesModel, Runner, SQLiteSession, function_tool
    from openai import AsyncOpenAI

    from jevfold.frameworks.openai_agents import with_jevfold

    model = OpenAIResponsesModel("fake", AsyncOpenAI(base_url=url))
    agent = Agent("coder", model=model, tools=[function_tool(tool) for tool in TOOLS.values()])
    session = SQLiteSession("one")
    with asyncio.Runner() as runner:
        while True:
            prompt = yield runner.run(session.get_items())
            config = with_jevfold(agent, session.session_id, compactor=compactor)
            runner.run(Runner.run(agent, prompt, session=session, run_config=config))


WITH_ANTHROPIC = (own_loop_anthropic, langchain_anthropic, langchain_streamed, pydantic_anthropic)
WITH_OPENAI = (
    own_loop_chat,
    own_loop_responses,
    langchain_chat,
    langchain_responses,
    pydantic_responses,
    openai_agents_responses,
)
