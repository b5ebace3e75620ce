"""From a view's parts to the order that every API takes: each response, then all its results."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from jevfold.core.view import Call, Media, Part, Result, Text, Thinking, Voice
from jevfold.formats.openai.arguments import joined_argv
from jevfold.formats.openai.attachments import Attachment, media_of
from jevfold.formats.openai.items import SystemText
from jevfold.formats.repairs import ASSISTANT_FIRST, NO_OPENING, NO_RESULT, ORPHANS, UNANSWERED

Content = list[str | Attachment]

FOREIGN = "attachments and items that the other format cannot hold, left out"
_THINKING = "thinking, which only its own API can read, left out"
_MAX_ID_CHARS = 40  # Chat Completions' limit


@dataclass
class Exchange:
    id: str
    tool: str
    arguments: dict[str, Any]
    result: Content = field(default_factory=list)
    failed: bool = False


@dataclass
class Message:
    role: Literal["system", "user", "assistant"]
    content: Content = field(default_factory=list)
    calls: list[Exchange] = field(default_factory=list)


def dialogue_of(parts: Sequence[Part], changes: Counter[str]) -> list[Message]:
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
        messages.insert(first, Message("user", [NO_OPENING]))
    return messages


class _Reader:
    def __init__(self, changes: Counter[str]) -> None:
        self.messages: list[Message] = []
        self.unanswered: dict[str, deque[Exchange]] = defaultdict(deque)
        self._answered: dict[str, Exchange] = {}
        self._changes = changes
        self._ids: set[str] = set()
        self._spare_ids = (f"call_{number}" for number in count(1))
        self._turn = -1

    def add(self, part: Part) -> None:
        if isinstance(part, Text | SystemText):
            if part.text.strip():
                self._message_of(part).content.append(part.text)
        elif isinstance(part, Call):
            call = Exchange(self._new_id(part.id), part.tool, joined_argv(part.arguments))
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
            self._changes[_THINKING if isinstance(part, Thinking) else FOREIGN] += 1

    def _add_result(self, part: Result) -> None:
        if self.unanswered[part.call_id]:
            self._answered[part.call_id] = self.unanswered[part.call_id].popleft()
        if call := self._answered.get(part.call_id):
            call.result += [part.text] if part.text.strip() else []
            call.failed |= part.failed
        else:
            self._changes[ORPHANS] += 1

    def _message_of(self, part: Part) -> Message:
        message = Message("system" if isinstance(part, SystemText) else "user")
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
