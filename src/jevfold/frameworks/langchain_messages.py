"""LangChain's messages as blocks, and back."""

import json
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import tool_call

from jevfold.formats.fields import cache_marks
from jevfold.frameworks import bridge
from jevfold.frameworks.bridge import Block, Outcomes

_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
# Providers repeat a call in the content, and some send that copy. These hold its arguments.
_ARGUMENTS_IN = {
    "tool_use": "input",
    "tool_call": "args",
    "function_call": "arguments",
    "custom_tool_call": "input",
}


def split(message: AnyMessage) -> Iterator[tuple[str, Block]]:
    if isinstance(message, AIMessage):
        yield from (("assistant", block) for _, block in _assistant_parts(message))
    elif isinstance(message, ToolMessage):
        blocks = [_user_block(item) for item in _result_items(message)]
        yield "user", bridge.result_block(message.tool_call_id, blocks, message.status == "error")
    elif isinstance(message, HumanMessage):
        yield from (("user", _user_block(item)) for item in _items(message))
    else:
        role = "system" if isinstance(message, SystemMessage) else "user"
        yield role, bridge.fixed_block(message.content)


def rebuild(message: AnyMessage, outcomes: Outcomes) -> Iterator[AnyMessage]:
    if isinstance(message, AIMessage):
        yield from _rebuilt_reply(message, outcomes)
    elif isinstance(message, HumanMessage):
        items = [
            item if block is None else _restored(item, block)
            for item, blocks in zip(_items(message), outcomes, strict=True)
            for block in ([None] if blocks is None else blocks)
        ]
        if items:
            yield _with_content(message, items)
    else:
        for block in outcomes[0] or ():
            if block["type"] == "tool_result" and isinstance(message, ToolMessage):
                yield _rebuilt_result(message, block)
            else:
                yield HumanMessage(block["text"]) if block["type"] == "text" else message


def image_item(block: Block) -> dict[str, Any]:
    source = block["source"]
    if source["type"] == "url":
        return {"type": "image", "url": source["url"]}
    return {"type": "image", "base64": source["data"], "mime_type": source["media_type"]}


def _items(message: AnyMessage) -> list[Block]:
    content = message.content
    items = ([content] if content else []) if isinstance(content, str) else content
    return [bridge.text_block(item) if isinstance(item, str) else item for item in items]


def _result_items(message: ToolMessage) -> list[Block]:
    items = _items(message)
    return items if items and _is_text(items[0]) else [bridge.text_block(""), *items]


def _is_text(item: Block) -> bool:
    return item.get("type") == "text" and isinstance(item.get("text"), str)


def _user_block(item: Block) -> Block:
    if _is_text(item):
        return bridge.text_block(item["text"])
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
    calls = [bridge.call_block(c["id"] or "", c["name"], c["args"]) for c in message.tool_calls]
    for item in _items(message):
        id = item.get("call_id") or item.get("id")
        if _is_text(item):
            yield item, bridge.text_block(item["text"])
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
    return bridge.thinking_block(text, str(hidden))


def _rebuilt_result(message: ToolMessage, block: Block) -> AnyMessage:
    items = _result_items(message)
    if not isinstance(block["content"], str):
        return _with_content(message, list(map(_restored, items, block["content"])))
    marks = cache_marks(*items)
    log: Any = [bridge.text_block(block["content"]) | marks] if marks else block["content"]
    return ToolMessage(log, tool_call_id=block["tool_use_id"], name=block["tool"], id=message.id)


def _rebuilt_reply(message: AIMessage, outcomes: Outcomes) -> Iterator[AnyMessage]:
    calls: list[Any] = []
    items, has_lost_thinking = [], False
    originals = {call["id"] or "": call for call in message.tool_calls}
    for (item, block), blocks in zip(_assistant_parts(message), outcomes, strict=True):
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
    extras = {key: value for key, value in message.additional_kwargs.items() if key != "tool_calls"}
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
