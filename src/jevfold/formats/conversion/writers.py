"""A dialogue in each API's format."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from jevfold.formats.conversion.dialogue import FOREIGN, Content, Exchange, Message
from jevfold.formats.openai.attachments import Attachment
from jevfold.formats.openai.outcomes import FAILED, reports_failure
from jevfold.formats.repairs import NO_MESSAGE

Json = dict[str, Any]

SYSTEM_TAG, _SYSTEM_END = "<system-message>", "</system-message>"
_FILE_NAME = "document.pdf"  # OpenAI wants one beside the data


def as_anthropic(messages: Sequence[Message], changes: Counter[str]) -> Iterator[Json]:
    blocks = (pair for message in messages for pair in _anthropic_blocks(message, changes))
    for role, turn in groupby(blocks, lambda pair: pair[0]):
        content = [block for _, block in turn]
        if role == "system":  # a list of messages may not begin with that role
            text = "\n".join([SYSTEM_TAG, *(block["text"] for block in content), _SYSTEM_END])
            role, content = "user", [_anthropic(text)]
        yield {"role": role, "content": content}


def as_chat(messages: Sequence[Message], changes: Counter[str]) -> Iterator[Json]:
    for message in messages:
        content = [e for e in message.content if isinstance(e, str) or _fits_chat(e, changes)]
        written: Json = {"role": message.role, "content": _openai(content, "chat") or None}
        if message.calls:
            written["tool_calls"] = [
                {"id": call.id, "type": "function", "function": _function(call)}
                for call in message.calls
            ]
        if content or message.calls:
            yield written
        for call in message.calls:
            texts = _only_texts(_with_outcome(call), changes)
            yield {"role": "tool", "tool_call_id": call.id, "content": _openai(texts, "chat")}


def as_responses(messages: Sequence[Message], changes: Counter[str]) -> Iterator[Json]:
    for message in messages:
        # An assistant's message without a server's id holds one plain text.
        is_split = message.role == "assistant"
        for content in [[entry] for entry in message.content] if is_split else [message.content]:
            yield {
                "type": "message",
                "role": message.role,
                "content": _openai(content, "responses"),
            }
        for call in message.calls:
            yield {"type": "function_call", "call_id": call.id, **_function(call)}
        for call in message.calls:
            output = _openai(_with_outcome(call), "responses")
            yield {"type": "function_call_output", "call_id": call.id, "output": output}


def _anthropic_blocks(message: Message, changes: Counter[str]) -> Iterator[tuple[str, Json]]:
    for entry in message.content:
        yield message.role, _anthropic(entry)
    for call in message.calls:
        use = {"type": "tool_use", "id": call.id, "name": call.tool, "input": call.arguments}
        yield "assistant", use
    for call in message.calls:
        content = _only_texts(call.result, changes) or [NO_MESSAGE] if call.failed else call.result
        result: Json = {"type": "tool_result", "tool_use_id": call.id}
        result["content"] = _plain(content) or [_anthropic(entry) for entry in content] or ""
        yield "user", result | {"is_error": True} if call.failed else result


def _anthropic(entry: str | Attachment) -> Json:
    if isinstance(entry, str):
        return {"type": "text", "text": entry}
    source = {"type": "url", "url": entry.url}
    if entry.media_type is not None:
        source = {"type": "base64", "media_type": entry.media_type, "data": entry.data}
    return {"type": entry.kind, "source": source}


def _openai(content: Content, api: str) -> str | list[Json]:
    block = _chat_block if api == "chat" else _responses_block
    return _plain(content) or [block(entry) for entry in content] or ""


def _chat_block(entry: str | Attachment) -> Json:
    if isinstance(entry, str):
        return {"type": "text", "text": entry}
    if entry.kind == "image":
        return {"type": "image_url", "image_url": {"url": entry.url}}
    return {"type": "file", "file": {"filename": _FILE_NAME, "file_data": entry.url}}


def _responses_block(entry: str | Attachment) -> Json:
    if isinstance(entry, str):
        return {"type": "input_text", "text": entry}
    if entry.kind == "image":
        return {"type": "input_image", "image_url": entry.url, "detail": "auto"}
    if entry.media_type is None:
        return {"type": "input_file", "file_url": entry.url}
    return {"type": "input_file", "filename": _FILE_NAME, "file_data": entry.url}


def _fits_chat(attachment: Attachment, changes: Counter[str]) -> bool:
    fits = attachment.kind == "image" or attachment.media_type is not None
    changes[FOREIGN] += not fits
    return fits


def _function(call: Exchange) -> Json:
    return {"name": call.tool, "arguments": json.dumps(call.arguments, ensure_ascii=False)}


def _with_outcome(call: Exchange) -> Content:
    texts = [entry for entry in call.result if isinstance(entry, str)]
    if not call.failed or reports_failure(texts):
        return call.result
    if call.result and isinstance(call.result[-1], str):
        return [*call.result[:-1], call.result[-1] + FAILED]
    return [*call.result, FAILED]


def _only_texts(content: Content, changes: Counter[str]) -> Content:
    texts: Content = [entry for entry in content if isinstance(entry, str)]
    changes[FOREIGN] += len(content) - len(texts)
    return texts


def _plain(content: Content) -> str | None:
    return content[0] if len(content) == 1 and isinstance(content[0], str) else None
