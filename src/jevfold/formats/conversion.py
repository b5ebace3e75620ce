"""Write a conversation in another API's format, as far as that format can hold it.

The parts are first put in the order that every API accepts: each reply, then all its results.
"""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import Any, Literal

from jevfold.core.view import Call, Media, Part, Result, Text, Thinking, View, Voice
from jevfold.formats.anthropic import AnthropicView
from jevfold.formats.media import Attachment, media_of
from jevfold.formats.openai import ChatView, ResponsesView
from jevfold.formats.openai.items import SystemText
from jevfold.formats.openai.tools import FAILED, joined_argv, reports_failure
from jevfold.formats.repairs import (
    ASSISTANT_FIRST,
    NO_MESSAGE,
    NO_OPENING,
    NO_RESULT,
    ORPHANS,
    UNANSWERED,
)

_Content = list[str | Attachment]

_FOREIGN = "attachments and items that the other format cannot hold, left out"
_THINKING = "thinking, which only its own API can read, left out"
_MAX_ID_CHARS = 40  # Chat Completions' limit

Json = dict[str, Any]

_SYSTEM_TAG, _SYSTEM_END = "<system-message>", "</system-message>"
_FILE_NAME = "document.pdf"  # OpenAI wants one beside the data


@dataclass
class _Exchange:
    id: str
    tool: str
    arguments: dict[str, Any]
    result: _Content = field(default_factory=list)
    failed: bool = False


@dataclass
class _Message:
    role: Literal["system", "user", "assistant"]
    content: _Content = field(default_factory=list)
    calls: list[_Exchange] = field(default_factory=list)


def _dialogue_of(parts: Sequence[Part], changes: Counter[str]) -> list[_Message]:
    reader = _Reader(changes)
    for part in parts:
        reader.add(part)
    for waiting in reader.unanswered.values():
        for call in waiting:
            changes[UNANSWERED] += 1
            call.result, call.failed = [NO_RESULT], True
    messages = reader.messages
    first = next((at for at, message in enumerate(messages) if message.role != "system"), None)
    if first is not None and messages[first].role == "assistant":
        changes[ASSISTANT_FIRST] += 1
        messages.insert(first, _Message("user", [NO_OPENING]))
    return messages


class _Reader:
    def __init__(self, changes: Counter[str]) -> None:
        self.messages: list[_Message] = []
        self.unanswered: dict[str, deque[_Exchange]] = defaultdict(deque)
        self._answered: dict[str, _Exchange] = {}
        self._changes = changes
        self._ids: set[str] = set()
        self._spare_ids = (f"call_{number}" for number in count(1))
        self._turn = -1

    def add(self, part: Part) -> None:
        if isinstance(part, Text | SystemText):
            if part.text.strip():
                self._message_of(part).content.append(part.text)
        elif isinstance(part, Call):
            call = _Exchange(self._new_id(part.id), part.tool, joined_argv(part.arguments))
            self._message_of(part).calls.append(call)
            self.unanswered[part.id].append(call)
        elif isinstance(part, Result):
            self._add_result(part)
        elif isinstance(part, Media) and (attachment := _attachment(part)):
            if part.call_id is None:
                self._message_of(part).content.append(attachment)
            elif part.call_id in self._answered:
                self._answered[part.call_id].result.append(attachment)
        else:
            self._changes[_THINKING if isinstance(part, Thinking) else _FOREIGN] += 1

    def _add_result(self, part: Result) -> None:
        if self.unanswered[part.call_id]:
            self._answered[part.call_id] = self.unanswered[part.call_id].popleft()
        if call := self._answered.get(part.call_id):
            call.result += [part.text] if part.text.strip() else []
            call.failed |= part.failed
        else:
            self._changes[ORPHANS] += 1

    def _message_of(self, part: Part) -> _Message:
        message = _Message("system" if isinstance(part, SystemText) else "user")
        if isinstance(part, Call) or (isinstance(part, Text) and part.voice is Voice.ASSISTANT):
            message.role = "assistant"
        if part.turn != self._turn or self.messages[-1].role != message.role:
            self.messages.append(message)
        self._turn = part.turn
        return self.messages[-1]

    def _new_id(self, given: str) -> str:
        id = re.sub(r"[^\w-]", "_", given, flags=re.ASCII)
        while not id or len(id) > _MAX_ID_CHARS or id in self._ids:
            id = next(self._spare_ids)
        self._ids.add(id)
        return id


def _attachment(media: Media) -> Attachment | None:
    """Only what the file itself holds or links to: another API cannot open an upload."""
    found, source = media_of(media.block), media.block.get("source")
    if isinstance(source, Mapping) and source.get("type") == "base64":
        url = f"data:{source.get('media_type')};base64,{source.get('data')}"
        found = Attachment(media.kind, url)
    elif isinstance(source, Mapping):
        found = Attachment(media.kind, str(source.get("url")))
    is_portable = found and found.kind != "audio" and found.url.startswith(("data:", "http"))
    return found if is_portable else None


def converted(parts: Sequence[Part], to: str, changes: Counter[str]) -> View:
    """`changes` counts all that was left out or filled in."""
    dialogue = _dialogue_of(parts, changes)
    if to == "chat":
        return ChatView(list(_as_chat(dialogue, changes)))
    if to == "responses":
        return ResponsesView(list(_as_responses(dialogue, changes)))
    messages = list(_as_anthropic(dialogue, changes))
    firsts = (message["content"][0].get("text", "") for message in messages)
    system = {at for at, text in enumerate(firsts) if text.startswith(_SYSTEM_TAG)}
    return AnthropicView(messages, pinned=system)


def _as_anthropic(messages: Sequence[_Message], changes: Counter[str]) -> Iterator[Json]:
    blocks = (pair for message in messages for pair in _anthropic_blocks(message, changes))
    for role, turn in groupby(blocks, lambda pair: pair[0]):
        content = [block for _, block in turn]
        if role == "system":  # a list of messages may not begin with that role
            text = "\n".join([_SYSTEM_TAG, *(block["text"] for block in content), _SYSTEM_END])
            role, content = "user", [_anthropic(text)]
        yield {"role": role, "content": content}


def _as_chat(messages: Sequence[_Message], changes: Counter[str]) -> Iterator[Json]:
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


def _as_responses(messages: Sequence[_Message], changes: Counter[str]) -> Iterator[Json]:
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


def _anthropic_blocks(message: _Message, changes: Counter[str]) -> Iterator[tuple[str, Json]]:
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


def _openai(content: _Content, api: str) -> str | list[Json]:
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
    changes[_FOREIGN] += not fits
    return fits


def _function(call: _Exchange) -> Json:
    return {"name": call.tool, "arguments": json.dumps(call.arguments, ensure_ascii=False)}


def _with_outcome(call: _Exchange) -> _Content:
    texts = [entry for entry in call.result if isinstance(entry, str)]
    if not call.failed or reports_failure(texts):
        return call.result
    if call.result and isinstance(call.result[-1], str):
        return [*call.result[:-1], call.result[-1] + FAILED]
    return [*call.result, FAILED]


def _only_texts(content: _Content, changes: Counter[str]) -> _Content:
    texts: _Content = [entry for entry in content if isinstance(entry, str)]
    changes[_FOREIGN] += len(content) - len(texts)
    return texts


def _plain(content: _Content) -> str | None:
    return content[0] if len(content) == 1 and isinstance(content[0], str) else None
