"""A framework's messages, read and rebuilt by the bridge. Between edits they are held as JSON."""

from importlib import import_module

from jevfold.core.text.surrogates import without_surrogates
from jevfold.formats.anthropic import AnthropicView
from jevfold.frameworks import bridge
from rig.api_rules import violations


class Framework:
    """The framework is imported only when a test needs it."""

    module = ""

    @property
    def adapter(self):
        return import_module(f"jevfold.frameworks.{self.module}").ADAPTER

    def extended(self, held, new):
        made = (made for message in without_surrogates(new) for made in self.made_from(message))
        return held + [self.saved(message) for message in made]

    def view(self, held):
        return _BridgedView(self, held)

    def violations(self, held):
        return violations(self.view(held).history)


class _BridgedView:
    def __init__(self, framework, held):
        self._framework, self._held = framework, held
        self._messages = [framework.loaded(saved) for saved in held]
        self._given = bridge.tagged(self._messages, framework.adapter)
        self.history = [part for parts in self._given for part in parts]
        self._inner = AnthropicView(self.history)
        self.parts, self.extra_fields = self._inner.parts, self._inner.extra_fields

    def apply(self, edits):
        sent, framework = self._inner.apply(edits), self._framework
        saved = dict(zip(map(id, self._messages), self._held, strict=True))
        output = bridge.restored(self._messages, self._given, sent, framework.adapter)
        return [saved.get(id(message)) or framework.saved(message) for message in output]


class LangChain(Framework):
    module = "langchain"

    def made_from(self, message):
        from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

        blocks = message["content"]
        if message["role"] == "assistant":
            uses = (block for block in blocks if block["type"] == "tool_use")
            calls = [{"id": use["id"], "name": use["name"], "args": use["input"]} for use in uses]
            yield AIMessage(blocks, tool_calls=calls)
            return
        for block in blocks:
            if block["type"] == "tool_result":
                status = "error" if block.get("is_error") else "success"
                yield ToolMessage(
                    block["content"], tool_call_id=block["tool_use_id"], status=status
                )
        if said := [block for block in blocks if block["type"] != "tool_result"]:
            yield HumanMessage(said)

    def saved(self, message):
        return {"type": message.type, "data": message.model_dump()}

    def loaded(self, saved):
        from langchain_core.messages import messages_from_dict

        return messages_from_dict([saved])[0]


class PydanticAI(Framework):
    module = "pydantic_ai"

    def made_from(self, message):
        from pydantic_ai import ModelRequest, ModelResponse

        kind = ModelRequest if message["role"] == "user" else ModelResponse
        yield kind([self._part(block, message["role"]) for block in message["content"]])

    def _part(self, block, role):
        import pydantic_ai as ai

        if block["type"] == "thinking":
            return ai.ThinkingPart(block["thinking"])
        if block["type"] == "tool_use":
            return ai.ToolCallPart(block["name"], block["input"], block["id"])
        if block["type"] != "tool_result":
            item = self._item(block)
            return ai.UserPromptPart([item]) if role == "user" else ai.TextPart(item)
        content = block["content"]
        if not isinstance(content, str):  # more than one text would be sent as JSON
            content = "\n".join(block["text"] for block in content if "text" in block)
        outcome = "failed" if block.get("is_error") else "success"
        return ai.ToolReturnPart("tool", content, block["tool_use_id"], outcome=outcome)

    def _item(self, block):
        from pydantic_ai import BinaryContent

        if block["type"] == "text":
            return block["text"]
        return BinaryContent.from_data_uri(f"data:image/png;base64,{block['source']['data']}")

    def saved(self, message):
        from pydantic_ai import ModelMessagesTypeAdapter

        return ModelMessagesTypeAdapter.dump_python([message], mode="json")[0]

    def loaded(self, saved):
        from pydantic_ai import ModelMessagesTypeAdapter

        return ModelMessagesTypeAdapter.validate_python([saved])[0]
