"""Edits reach a framework's own messages."""

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from jevfold.core.view import Edits, Log
from jevfold.formats.anthropic import AnthropicView
from jevfold.frameworks import bridge, langchain, pydantic_ai

LOG = Log("log000001", "recall", {"query": "7d2kq0m4xa"}, "[jevfold 7d2kq0m4xa: log]\nRead a.py")


class Editor:
    """Stands where a Compactor would, and makes the edits that it was given."""

    def __init__(self, edits):
        self.edits = edits

    def prepare(self, history, conversation):
        return AnthropicView(history).apply(self.edits)


def edited(messages, module, edits):
    return bridge.prepared(Editor(edits), messages, "c", module.ADAPTER)


def test_langchain_takes_a_log():
    copy = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
    messages = [
        HumanMessage("Go"),
        AIMessage(["Looking.", copy], tool_calls=[{"id": "a", "name": "read", "args": {}}]),
        ToolMessage("No such file", tool_call_id="a", name="read", status="error", artifact=1),
    ]
    prompt, reply, answer = edited(messages, langchain, Edits({2, 3}, logs={2: LOG}))
    assert prompt is messages[0]
    assert reply.content == [{"type": "text", "text": "Looking."}]
    assert [(c["id"], c["name"], c["args"]) for c in reply.tool_calls] == [LOG[:3]]
    assert answer == ToolMessage(LOG.text, tool_call_id=LOG.id, name="recall")


def test_pydantic_ai_takes_a_log():
    messages = [
        ModelRequest([UserPromptPart("Go")]),
        ModelResponse([ToolCallPart("read", "{}", "a", id="fc_1", provider_name="openai")]),
        ModelRequest([ToolReturnPart("read", "No such file", "a", outcome="failed")]),
    ]
    _, reply, answer = edited(messages, pydantic_ai, Edits({1, 2}, logs={1: LOG}))
    assert reply.parts == [ToolCallPart("recall", LOG.arguments, LOG.id)]
    time = answer.parts[0].timestamp
    assert answer.parts == [ToolReturnPart("recall", LOG.text, LOG.id, timestamp=time)]
