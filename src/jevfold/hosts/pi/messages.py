"""Read pi's messages as Anthropic's, one for one, and write their content back."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from jevfold.formats.anthropic_blocks import (
    Block,
    call_block,
    media_block,
    result_block,
    text_block,
    thinking_block,
)

Message = Mapping[str, Any]

_OWN = "own"
"""The field in which a block carries the block of pi that it was read from."""


def read(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """What pi cannot edit becomes a fixed block."""
    answered = {m["toolCallId"] for m in messages if m["role"] == "toolResult"}
    return [
        {
            "role": "assistant" if message["role"] == "assistant" else "user",
            "content": _blocks(message, answered),
        }
        for message in messages
    ]


def is_sent(message: Message) -> bool:
    is_unfinished = message.get("stopReason") in ("aborted", "error")
    return not (is_unfinished or message["role"] == "system" or message.get("excludeFromContext"))


def own_blocks(message: Message) -> list[Block]:
    content = message["content"]
    return [text_block(content)] if isinstance(content, str) else list(content)


def _blocks(message: Message, answered: Collection[str]) -> list[Block]:
    if "content" not in message:  # a summary, or the output of a `!command`
        texts = (message.get(key) or "" for key in ("summary", "command", "output"))
        return [{"type": "fixed", "text": "\n".join(texts)}]
    blocks = [_block(block, answered) | {_OWN: block} for block in own_blocks(message)]
    if message["role"] == "toolResult":
        return [result_block(message["toolCallId"], blocks, bool(message.get("isError")))]
    return blocks


def _block(block: Block, answered: Collection[str]) -> Block:
    if block["type"] == "text":
        return text_block(block["text"])
    if block["type"] == "image":
        return media_block("image", block["mimeType"], block["data"])
    if block["type"] == "thinking":
        return thinking_block(block["thinking"], block.get("thinkingSignature"))
    if block["type"] == "toolCall" and block["id"] in answered:
        return call_block(block["id"], block["name"], block["arguments"])
    return {"type": "fixed", "text": json.dumps(block)}


def written(blocks: Sequence[Block], message: Message) -> list[Block]:
    """The new content of the message. A note after a result becomes its last text."""
    content: list[Block] = []
    for block in blocks:
        own = block.get(_OWN, {})
        if block["type"] == "tool_result":
            inner = block["content"]
            content += [text_block(inner)] if isinstance(inner, str) else written(inner, message)
        elif block["type"] == "text":
            content.append((own if own.get("type") == "text" else {}) | text_block(block["text"]))
        elif block["type"] == "tool_use":
            call = {"id": block["id"], "name": block["name"], "arguments": block["input"]}
            content.append((own or _borrowed(block["id"], message)) | call)
        else:
            content.append(own)
    return content


def _borrowed(id: str, message: Message) -> Block:
    """What a log's call keeps of the call that had its id."""
    old = next(block for block in own_blocks(message) if block.get("id") == id)
    return {key: old[key] for key in ("type", "thoughtSignature") if key in old}
