"""`create_agent(model, tools, middleware=[JevfoldMiddleware()])`"""

import asyncio
import json
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.tools import ToolRuntime
from langchain.tools.tool_node import ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import tool_call
from langchain_core.tools import StructuredTool
from langgraph.types import Command

from jevfold.formats.anthropic_blocks import call_block, result_block, text_block, thinking_block
from jevfold.formats.fields import cache_marks
from jevfold.frameworks import bridge
from jevfold.frameworks.bridge import Block, Replacements
from jevfold.hosts.loop import Compactor

_REPLIED_AT = "jevfold_time"
_STAMP = "jevfold_conversation"

_ToolOutput = ToolMessage | Command[Any]

_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
# Providers repeat a call in the content, and some send that copy. These hold its arguments.
_ARGUMENTS_IN = {
    "tool_use": "input",
    "tool_call": "args",
    "function_call": "arguments",
    "custom_tool_call": "input",
}


class JevfoldMiddleware(AgentMiddleware[Any, Any, Any]):
    """Compacts what is sent, adds recall, and guards tool calls. The agent's state stays whole.

    The options are those of `Compactor`. A conversation gets a random name, which its replies
    carry in their metadata: a thread's id, such as "1", may be another program's too. To name
    conversations yourself, pass a function of the runtime as `conversation`.
    """

    def __init__(
        self,
        compactor: Compactor | None = None,
        *,
        conversation: Callable[[Any], str] | None = None,
        **options: Any,
    ) -> None:
        self.compactor = bridge.compactor_from(compactor, options)
        self._name_for = conversation
        declared = self.compactor.recall_tool("anthropic")
        self.tools = [
            StructuredTool(
                name=declared["name"],
                description=declared["description"],
                args_schema=declared["input_schema"],
                func=self._recall,
            )
        ]

    @staticmethod
    def conversation_of(messages: Sequence[AnyMessage]) -> str | None:
        """The name to give to `jevfold.recall` and `jevfold.forget`. None before any reply."""
        stamps = (message.response_metadata.get(_STAMP) for message in reversed(messages))
        return next(filter(None, stamps), None)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        conversation = self._conversation(request.state, request.runtime)
        return _stamped(handler(self._prepared(request, conversation)), conversation)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        conversation = self._conversation(request.state, request.runtime)
        request = await asyncio.to_thread(self._prepared, request, conversation)
        return _stamped(await handler(request), conversation)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolOutput]
    ) -> _ToolOutput:
        return self._refusal(request) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolOutput]]
    ) -> _ToolOutput:
        return await asyncio.to_thread(self._refusal, request) or await handler(request)

    def _conversation(self, state: Any, runtime: Any) -> str:
        if self._name_for:
            return self._name_for(runtime)
        return self.conversation_of(state["messages"]) or str(uuid.uuid4())

    def _prepared(self, request: ModelRequest[Any], conversation: str) -> ModelRequest[Any]:
        replies = (m for m in reversed(request.messages) if isinstance(m, AIMessage))
        last = next(replies, AIMessage(""))
        usage = last.usage_metadata
        profile = getattr(request.model, "profile", None) or {}
        messages = bridge.prepared(
            self.compactor,
            request.messages,
            conversation,
            ADAPTER,
            reported_tokens=usage["input_tokens"] if usage else None,
            model_window_tokens=profile.get("max_input_tokens"),
            model=bridge.model_name(request.model),
            idle_seconds=bridge.seconds_since(last.response_metadata.get(_REPLIED_AT)),
        )
        return request.override(messages=messages)

    def _recall(
        self, runtime: ToolRuntime[Any, Any], query: str = "", lines: str | None = None, **_: Any
    ) -> str | list[dict[str, Any]]:
        conversation = self._conversation(runtime.state, runtime)
        if image := self.compactor.recall_image(query, conversation):
            return [_image_item(image)]
        return self.compactor.recall(query, conversation, lines)

    def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        call, conversation = request.tool_call, self._conversation(request.state, request.runtime)
        refusal = self.compactor.refusal(call["name"], call["args"], conversation)
        if refusal is None:
            return None
        return ToolMessage(refusal, tool_call_id=call["id"], name=call["name"], status="error")


def _stamped(response: ModelResponse[Any], conversation: str) -> ModelResponse[Any]:
    stamps = {_STAMP: conversation, _REPLIED_AT: int(time.time())}
    messages = [
        message.model_copy(update={"response_metadata": message.response_metadata | stamps})
        for message in response.result
    ]
    return replace(response, result=messages)


def _split(message: AnyMessage) -> Iterator[tuple[str, Block]]:
    if isinstance(message, AIMessage):
        yield from (("assistant", block) for _, block in _assistant_parts(message))
    elif isinstance(message, ToolMessage):
        blocks = [_user_block(item) for item in _result_items(message)]
        yield "user", result_block(message.tool_call_id, blocks, message.status == "error")
    elif isinstance(message, HumanMessage):
        yield from (("user", _user_block(item)) for item in _items(message))
    else:
        role = "system" if isinstance(message, SystemMessage) else "user"
        yield role, bridge.fixed_block(message.content)


def _rebuild(message: AnyMessage, replacements: Replacements) -> Iterator[AnyMessage]:
    if isinstance(message, AIMessage):
        yield from _rebuilt_reply(message, replacements)
    elif isinstance(message, HumanMessage):
        items = [
            item if block is None else _restored(item, block)
            for item, blocks in zip(_items(message), replacements, strict=True)
            for block in ([None] if blocks is None else blocks)
        ]
        if items:
            yield _with_content(message, items)
    else:
        for block in replacements[0] or ():
            if block["type"] == "tool_result" and isinstance(message, ToolMessage):
                yield _rebuilt_result(message, block)
            else:
                yield HumanMessage(block["text"]) if block["type"] == "text" else message


def _image_item(block: Block) -> dict[str, Any]:
    source = block["source"]
    if source["type"] == "url":
        return {"type": "image", "url": source["url"]}
    return {"type": "image", "base64": source["data"], "mime_type": source["media_type"]}


def _items(message: AnyMessage) -> list[Block]:
    content = message.content
    items = ([content] if content else []) if isinstance(content, str) else content
    return [text_block(item) if isinstance(item, str) else item for item in items]


def _result_items(message: ToolMessage) -> list[Block]:
    items = _items(message)
    return items if items and _is_text(items[0]) else [text_block(""), *items]


def _is_text(item: Block) -> bool:
    return item.get("type") == "text" and isinstance(item.get("text"), str)


def _user_block(item: Block) -> Block:
    if _is_text(item):
        return text_block(item["text"])
    if item.get("type") in ("image", "image_url"):
        image: Any = HumanMessage([item]).content_blocks[0]
        if image.get("base64") or image.get("url"):
            return bridge.image_block(image.get("mime_type"), image.get("base64"), image.get("url"))
    return bridge.fixed_block({key: item[key] for key in item if key != "cache_control"})


def _restored(item: Block, block: Block) -> Block:
    if block["type"] != "text":
        return item
    return item | block if _is_text(item) and item["text"] == block["text"] else block


def _with_content(message: AnyMessage, items: list[Block], **fields: Any) -> AnyMessage:
    items = [item for item in items if item.get("text") != ""]
    content: Any = items
    if not items or (isinstance(message.content, str) and len(items) == 1):
        content = items[0]["text"] if items else ""
    return message.model_copy(update={"content": content, **fields})


def _assistant_parts(message: AIMessage) -> Iterator[tuple[Block | None, Block]]:
    """Each block, after the item of the content that it stands for, if there is one."""
    calls = [call_block(c["id"] or "", c["name"], c["args"]) for c in message.tool_calls]
    for item in _items(message):
        id = item.get("call_id") or item.get("id")
        if _is_text(item):
            yield item, text_block(item["text"])
        elif item.get("type") in _THINKING:
            yield item, _thinking_block(item)
        elif item.get("type") in _ARGUMENTS_IN and (same := [c for c in calls if c["id"] == id]):
            calls.remove(same[0])
            yield item, same[0]
        else:
            yield item, bridge.fixed_block(item)
    for call in calls:
        yield None, call


def _thinking_block(item: Block) -> Block:
    summary = "\n".join(part.get("text", "") for part in item.get("summary") or ())
    text = item.get("thinking") or item.get("reasoning") or summary
    fields = item | item.get("extras", {})
    hidden = next(filter(None, map(fields.get, ("signature", "data", "encrypted_content"))), "")
    return thinking_block(text, str(hidden))


def _log_message(block: Block) -> AnyMessage:
    if block["type"] == "tool_use":
        call = tool_call(name=block["name"], args=block["input"], id=block["id"])
        return AIMessage("", tool_calls=[call])
    return ToolMessage(block["content"], tool_call_id=block["tool_use_id"], name=block["tool"])


def _rebuilt_result(message: ToolMessage, block: Block) -> AnyMessage:
    items = _result_items(message)
    if not isinstance(block["content"], str):
        return _with_content(message, list(map(_restored, items, block["content"])))
    marks = cache_marks(*items)
    log: Any = [text_block(block["content"]) | marks] if marks else block["content"]
    return _log_message(block).model_copy(update={"content": log, "id": message.id})


def _rebuilt_reply(message: AIMessage, replacements: Replacements) -> Iterator[AnyMessage]:
    calls: list[Any] = []
    items, has_lost_thinking = [], False
    originals = {call["id"] or "": call for call in message.tool_calls}
    for (item, block), blocks in zip(_assistant_parts(message), replacements, strict=True):
        if blocks == []:
            has_lost_thinking |= block["type"] == "thinking"
            continue
        now = blocks[0] if blocks else block
        if bridge.is_log(now, block):  # providers send a call that has no copy in the content
            calls.append(tool_call(name=now["name"], args=now["input"], id=now["id"]))
            continue
        if block["type"] == "tool_use":
            calls.append({**originals[block["id"]], "args": now["input"]})
        if item is not None:
            item = _edited(item, now) if blocks else item
            items.append(_without_server_id(item) if has_lost_thinking else item)
    if not (items or calls or message.invalid_tool_calls):
        return
    # A provider falls back on its raw copy of the calls when no parsed one is left.
    extras = {
        k: v
        for k, v in message.additional_kwargs.items()
        if k not in ("tool_calls", "function_call")
    }
    yield _with_content(message, items, tool_calls=calls, additional_kwargs=extras)


def _edited(item: Block, block: Block) -> Block:
    if block["type"] == "text":
        cited = ("citations", "annotations")  # they point into the text as it was
        return {key: item[key] for key in item if key not in cited} | block
    if block["type"] != "tool_use":
        return item
    arguments = block["input"]
    if item["type"] == "function_call":
        arguments = json.dumps(arguments, ensure_ascii=False)
    elif item["type"] == "custom_tool_call":
        arguments = next(iter(arguments.values()))
    fields = {key: item[key] for key in item if key != "partial_json"}
    return fields | {_ARGUMENTS_IN[item["type"]]: arguments}


def _without_server_id(item: Block) -> Block:
    """OpenAI refuses an item that has its server's id and lacks the reasoning before it."""
    if item.get("type") == "tool_call":
        extras = item.get("extras", {})
        return item | {"extras": {key: extras[key] for key in extras if key != "item_id"}}
    if item.get("type") in ("text", "function_call", "custom_tool_call"):
        return {key: item[key] for key in item if key != "id"}
    return item


ADAPTER = bridge.Adapter(_split, _rebuild, _log_message)
