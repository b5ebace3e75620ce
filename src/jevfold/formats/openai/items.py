"""What both of OpenAI's formats share: a flat list of items, and a path to each part in them.

Turns are as in Anthropic's format, where results belong to the user's. A note is a user's message
of its own, after the results of its turn.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple

from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.limits import MAX_BLOCKS, MAX_MESSAGES, check_depth, check_limit
from jevfold.core.promises import Promise, upholds
from jevfold.core.view import Edits, Log, Media, Opaque, Part, Result, Text, Voice
from jevfold.errors import InputError
from jevfold.formats.fields import (
    ORIGIN,
    Fields,
    as_mapping,
    cache_marks,
    extra_fields,
    objects_at,
    string_at,
)
from jevfold.formats.media import media_of
from jevfold.formats.openai.tools import reports_failure, with_failure, without_failure

Side = Literal["user", "result", "assistant", "other"]
Path = tuple[str | int, ...]
Write = Callable[[Any, Any], Any]
"""From the old value and an edit to the new value."""

TEXT_TYPES = ("text", "input_text", "output_text")
_ROLES = ("user", "assistant", "system", "developer", "exit")  # mini-swe-agent ends with the last


class SystemText(Opaque):
    """The text of a system or developer message."""


class Slot(NamedTuple):
    item: int
    path: Path = ()
    write: Write | None = None
    """None if the edit is the new value."""


class Place(NamedTuple):
    """An item while it is being read."""

    at: int
    fields: Fields
    turn: int
    anchored: bool
    where: str


class ItemsView:
    NOUN: ClassVar[str]
    TEXT_TYPE: ClassVar[str]

    def __init__(self, items: Sequence[Any]) -> None:
        check_limit(len(items), MAX_MESSAGES, f"{self.NOUN}s")
        self.parts: list[Part] = []
        self._slots: list[Slot] = []
        self._items = items
        self._fields = [as_mapping(item, f"{self.NOUN} {at}") for at, item in enumerate(items)]
        check_depth(self._fields, "the conversation")
        self._sides = [self._side(fields) for fields in self._fields]
        self._turns = list(_turns(self._sides))
        users = [at for at, side in enumerate(self._sides) if side in ("user", "result")]
        for at, fields in enumerate(self._fields):
            is_last = not users or at > users[-1]  # no later turn could hold a note of its removal
            self._read(Place(at, fields, self._turns[at], is_last, f"{self.NOUN} {at}"))
            check_limit(len(self.parts), MAX_BLOCKS, "blocks or more")

    @upholds(Promise.VALID)
    def apply(self, edits: Edits) -> list[Any]:
        return [item for items in self.rewrite(edits) for item in items]

    def extra_fields(self, edits: Edits) -> str:
        losing = sorted({self._slots[index].item for index in edits.removed})
        return extra_fields(self._fields[at] for at in losing)

    def rewrite(self, edits: Edits) -> list[list[Any]]:
        """For each input item: itself, an edited copy or nothing, and the notes beside it."""
        left = Counter(slot.item for slot in self._slots)
        left.subtract(self._slots[index].item for index in edits.removed)
        logs = edits.logs_by_part(self.parts)
        left.update(self._slots[index].item for index in logs.keys() & edits.logs)
        copies = _Copies(self._fields)
        # Last first, because removing or adding an entry moves those after it.
        for index in sorted({*edits.removed, *edits.texts, *edits.arguments}, reverse=True):
            at, path, write = self._slots[index]
            if not left[at]:
                continue
            if index in logs and index in edits.logs:
                self._put_log_call(logs[index], path, partial(copies.holder, at))
            elif index in edits.removed:
                self._remove(self.parts[index], path, partial(copies.holder, at))
            else:
                holder = copies.holder(at, path)
                new = edits.arguments[index] if index in edits.arguments else edits.texts[index]
                holder[path[-1]] = write(_entry(holder, path[-1]), new) if write else new
        output = [
            [copies.items.get(at, item)] if left.get(at, 1) else []
            for at, item in enumerate(self._items)
        ]
        for index in logs.keys() - edits.logs.keys():
            at = self._slots[index].item
            output[at] = [self._log_result(logs[index], self._fields[at])]
        self._settle(output, edits)
        self._add_notes(output, edits)
        last_items = {turn: at for at, turn in enumerate(self._turns)}
        for index, log in edits.inserted_logs(self.parts):
            output[last_items[self.parts[index].turn]] += self._log_items(log)
        if edits.removed:
            self._join_neighbours(output)
        return output

    def _side(self, fields: Fields) -> Side:
        raise NotImplementedError

    def _read(self, place: Place) -> None:
        raise NotImplementedError

    def _remove(self, part: Part, path: Path, holder_of: Callable[[Path], Any]) -> None:
        """Take one part out of an item that stays."""
        if path[-1] == "text":
            path = path[:-1]
        del holder_of(path)[path[-1]]

    def _put_log_call(self, log: Log, path: Path, holder_of: Callable[[Path], Any]) -> None:
        raise NotImplementedError

    def _log_result(self, log: Log, old: Fields) -> dict[str, Any]:
        raise NotImplementedError

    def _log_items(self, log: Log) -> list[Any]:
        """A new call and its result."""
        raise NotImplementedError

    def _log_text(self, log: Log, old: Fields, key: str) -> dict[str, Any]:
        """The field that holds the log's text, with the old result's cache marks."""
        blocks = [] if isinstance(old.get(key), str) else objects_at(old, key, "a result")
        marks = cache_marks(*blocks)
        text = [{"type": self.TEXT_TYPE, "text": log.text} | marks] if marks else log.text
        return {key: text} | cache_marks(old) | ({ORIGIN: old[ORIGIN]} if ORIGIN in old else {})

    def _settle(self, output: list[list[Any]], edits: Edits) -> None:
        """Change other items as the edits require."""

    def _join_neighbours(self, output: list[list[Any]]) -> None:
        """Join the messages of one role that the edits brought together, if the format must."""

    def _note(self, text: str) -> dict[str, Any]:
        return {"role": "user", "content": text}

    def _add(self, part: Part, place: Place, path: Path = (), write: Write | None = None) -> None:
        self.parts.append(part)
        self._slots.append(Slot(place.at, path, write))

    def _add_opaque(self, place: Place, value: Fields) -> None:
        self._add(Opaque(place.turn, json.dumps(value, ensure_ascii=False, default=str)), place)

    def _add_message(self, place: Place) -> None:
        role = place.fields.get("role")
        if role not in _ROLES:
            raise InputError(f"{place.where} has the unknown role {role!r}")
        if role != "assistant" and place.fields.get("content") is None:
            raise InputError(f"{place.where} has no content")
        for path, text, block in _contents(place, "content"):
            if text is None:
                if role != "user" or not self._add_media(place, path, block):
                    self._add_opaque(place, block)
            elif role not in ("user", "assistant"):
                kind = SystemText if role in ("system", "developer") else Opaque
                self._add(kind(place.turn, text), place)
            elif text:
                voice = voice_of_user_text(text) if role == "user" else Voice.ASSISTANT
                self._add(Text(place.turn, voice, text, place.anchored), place, path)

    def _add_result(self, place: Place, key: str, call_id: str, pinned: bool = False) -> None:
        contents = list(_contents(place, key))
        texts = [text for _, text, _ in contents if text is not None]
        failed = place.fields.get("status") in ("failed", "error") or reports_failure(texts)
        # Removing a block that we do not know could change behaviour.
        has_unknown = any(text is None and not media_of(block) for _, text, block in contents)
        place = place._replace(anchored=place.anchored or has_unknown)
        empty = Result(place.turn, call_id, "", failed, place.anchored, pinned)
        if not contents or contents[0][1] is None:
            self._add(empty, place, (key,), self._with_first_text)
        for path, text, block in contents:
            if text is not None:
                part = empty._replace(text=without_failure(text))
                self._add(part, place, path, with_failure if failed else None)
            elif not self._add_media(place, path, block, call_id):
                self._add_opaque(place, block)

    def _add_media(
        self, place: Place, path: Path, block: Fields, call_id: str | None = None
    ) -> bool:
        if found := media_of(block):
            media = Media(place.turn, found.kind, block, found.tokens(), call_id, place.anchored)
            self._add(media, place, path, self._as_text)
        return found is not None

    def _with_first_text(self, old: Any, text: str) -> Any:
        return [{"type": self.TEXT_TYPE, "text": text}, *old] if old else text

    def _as_text(self, old: Any, text: str) -> dict[str, Any]:
        return {"type": self.TEXT_TYPE, "text": text} | cache_marks(as_mapping(old, "a block"))

    def _add_notes(self, output: list[list[Any]], edits: Edits) -> None:
        last_result = {self._turns[at]: at for at, s in enumerate(self._sides) if s == "result"}
        before: dict[int, list[Any]] = defaultdict(list)
        at = 0
        for index in sorted(edits.notes):
            item = self._slots[index].item
            at = max(at, item)
            while at < len(output) and self._sides[at] not in ("user", "result"):
                at += 1
            if at < len(output):
                notes, last = map(self._note, edits.notes[index]), last_result.get(self._turns[at])
                if last is None and at > item:
                    before[at] += notes
                else:
                    output[max(at, last or 0)] += notes
        for at, earlier in before.items():
            output[at][:0] = earlier


class _Copies:
    """Copies of items, each made only as deep as the edits reach."""

    def __init__(self, fields: Sequence[Fields]) -> None:
        self._fields = fields
        self._own: dict[int, Any] = {}
        self.items: dict[int, dict[str, Any]] = {}

    def holder(self, at: int, path: Path) -> Any:
        """The list or dict that holds the end of the path, ready to be changed."""
        if at not in self.items:
            self.items[at] = dict(self._fields[at])
        holder: Any = self.items[at]
        for key in path[:-1]:
            inner = holder[key]
            if id(inner) not in self._own:
                is_list = isinstance(inner, list | tuple)
                inner = holder[key] = list(inner) if is_list else dict(as_mapping(inner, "a field"))
                self._own[id(inner)] = inner
            holder = inner
        return holder


def _entry(holder: Any, key: str | int) -> Any:
    return holder.get(key) if isinstance(holder, dict) else holder[key]


def _turns(sides: Sequence[Side]) -> Iterator[int]:
    turn, previous = -1, None
    for side in sides:
        role = "user" if side == "result" else side
        turn, previous = turn + (role != previous), role
        yield turn


def _contents(place: Place, key: str) -> Iterator[tuple[Path, str | None, Fields]]:
    """Each text with its path, and each other block with its own."""
    content = place.fields.get(key)
    if isinstance(content, str):
        yield (key,), content, {}
        return
    for number, block in enumerate(objects_at(place.fields, key, place.where)):
        if block.get("type") in TEXT_TYPES:
            yield (key, number, "text"), string_at(block, "text", f"a text of {place.where}"), block
        elif block.get("type") in ("tool_use", "tool_result"):
            raise InputError(f"{place.where} is in Anthropic's format, and others in OpenAI's")
        else:
            yield (key, number), None, block
