"""What is particular to the LangChain middleware."""

import itertools

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

import jevfold
from jevfold.frameworks.langchain import JevfoldMiddleware
from rig.frameworks import read_file

_ids = itertools.count()


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def using(tool, **arguments):
    call = {"id": f"call_{next(_ids)}", "name": tool, "args": arguments}
    return [AIMessage("", tool_calls=[call]), AIMessage("Done.")]


READING = [reply for n in range(8) for reply in using("read_file", path=f"part{n}.py")]


def agent_with(middleware, replies, profile=None, **options):
    model = Scripted(messages=(reply.model_copy() for reply in replies), profile=profile)
    return create_agent(model, [read_file], middleware=[middleware], **options)


def talk(agent, turns, **options):
    messages = []
    for _ in range(turns):
        messages = agent.invoke({"messages": [*messages, HumanMessage("Go on.")]}, **options)
        messages = messages["messages"]
    return messages


def test_without_a_checkpointer_the_replies_name_the_conversation(compactions):
    middleware = JevfoldMiddleware(on_compaction=compactions.append)
    messages = talk(agent_with(middleware, READING, profile={"max_input_tokens": 16_000}), 8)
    name = middleware.conversation_of(messages)
    assert [done.conversation for done in compactions] == [name]
    assert "def part0_step_45(" in jevfold.recall("part0_step_45", name)


def test_two_programs_that_both_have_a_thread_1_share_nothing(small):
    config, asking = {"configurable": {"thread_id": "1"}}, using("recall", query="part0_step_45")
    found = []
    for replies in ([*READING, *asking], asking):
        agent = agent_with(JevfoldMiddleware(small()), replies, checkpointer=InMemorySaver())
        for _ in replies[::2]:
            result = agent.invoke({"messages": ["Go on."]}, config)["messages"][-2]
        assert isinstance(result, ToolMessage)
        found.append("def part0_step_45(" in result.text)
    assert found == [True, False]


def test_a_function_of_the_runtime_may_name_the_conversation(small):
    middleware = JevfoldMiddleware(small(), conversation=lambda runtime: runtime.context["chat"])
    replies = [*READING, *using("recall", query="part0_step_45")]
    messages = talk(agent_with(middleware, replies), 9, context={"chat": "mine"})
    assert messages[-2].text == jevfold.Compactor().recall("part0_step_45", "mine")
    assert "def part0_step_45(" in messages[-2].text


def test_a_compactor_and_its_options_exclude_each_other(small):
    with pytest.raises(jevfold.UsageError, match="not both"):
        JevfoldMiddleware(small(), judge="rules")
