"""The messages to send next: the caller's history with the stored patches applied.

All that is kept here is a cache, which the history and the archive can rebuild.
"""

import marshal
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jevfold.archive import PlanStore
from jevfold.core.markers import ids_named
from jevfold.core.original import id_of
from jevfold.core.units import read_history
from jevfold.core.view import Call, Edits, Opaque, Part, ServerSummary, Text, Thinking, Voice
from jevfold.errors import ArchiveError, InputError
from jevfold.formats.recognition import DIALECT_NAMES, Format, format_of, view_of
from jevfold.hosts.loop.fingerprints import Fingerprints, copy_mark
from jevfold.hosts.loop.patches import (
    Editable,
    Entry,
    Patch,
    chain_for,
    key_after,
    length_of,
    message_from,
)


class Size(NamedTuple):
    """How many tokens were sent for the history of this length and fingerprint."""

    length: int = 0
    fingerprint: str = ""
    tokens: int = 0


class Outgoing:
    def __init__(self, store: PlanStore, conversation: str) -> None:
        self._store, self._conversation = store, conversation
        self._fingerprints = Fingerprints()
        self._history: list[Any] = []
        self._prefixes: Sequence[str] = [""]
        self._is_dialect = False
        self.parts: list[Part] = []
        """What the model sees, in order. Their turn numbers mean nothing."""
        self.marked: set[str] = set()
        """The ids that its markers name."""
        self.keys: list[str] = []
        """Of all the conversation's plans."""
        self._start_over()

    def read(self, history: Sequence[Any]) -> None:
        self._history = list(history)
        self._prefixes = self._fingerprints.of_prefixes(history)
        self._recount(self._fingerprints.reworded)
        self._follow()

    def continues(self, earlier: Size) -> bool:
        length = earlier.length
        return length < len(self._prefixes) and self._prefixes[length] == earlier.fingerprint

    def previous_tokens(self) -> int | None:
        """The size of the request that the newest reply answered, if that is still known.

        It comes from the history alone, so that every process arrives at the same figure.
        """
        if self.chain and self._covered == len(self._history):  # it has been edited since
            return None
        start = None
        for at in reversed(range(len(self.parts))):
            if _is_models(self.parts[at]):
                start = at
            elif start is not None and not isinstance(self.parts[at], Opaque):
                break
        return None if start is None else self.size.tokens - _tokens(self.parts[start:])

    def messages(self) -> list[Any]:
        """Edited messages are made anew, so nothing that the caller does to them lasts."""
        return [self._message(entry) for entry in self._layout] + self._history[self._covered :]

    def thinking_ids(self) -> Iterator[str]:
        parts = view_of(self._history).parts
        return (id_of(part.text) for part in parts if isinstance(part, Thinking))

    def draft(self, last_only: bool = False) -> Editable:
        entries = [*self._layout, *range(self._covered, len(self._history))]
        start = len(entries) - 1 if last_only else 0
        return Editable([self._message(entry) for entry in entries[start:]], entries[start:], start)

    def add(self, patch: Patch) -> None:
        """Store it, then apply what the store holds: another process may have come first."""
        key = key_after(self.chain, self._prefixes)
        self._store.put_plan(self._conversation, key, patch.to_bytes())
        self._follow()

    def add_quote(self, quote: str, keys: Sequence[str]) -> None:
        """Add it at the very end, so that all that was sent before stays as it was."""
        format, draft = format_of(self._history), self.draft(last_only=True)
        view = view_of(draft.messages, format)
        # A server's call that is still open, however far back, forbids text after the results.
        may_be_open = format == "anthropic" and any(type(part) is Opaque for part in self.parts)
        if may_be_open or not view.parts:
            draft = self.draft()
            view = view_of(draft.messages, format)
        patch = draft.patch_to(view.apply(Edits(notes={len(view.parts) - 1: [quote]})))
        if draft.is_changed_by(patch):
            self.add(patch._replace(quote=quote, offered=keys))

    def undo(self, drops_thinking: bool, limit: int) -> bool:
        """Take back the newest compaction, if there is one. Later thinking was signed with it."""
        if not self._undoable:
            return False
        layout, covered = self._undoable[-1]
        entries = [*layout, *range(covered, len(self._history))]
        draft = Editable([self._message(entry) for entry in entries], entries, 0)
        view = view_of(draft.messages, format_of(self._history))
        start = len(self._parts(draft.messages[: len(layout)]))
        later = range(start, len(view.parts)) if drops_thinking else ()
        stale = {at for at in later if isinstance(view.parts[at], Thinking)}
        patch = draft.patch_to(view.apply(Edits(removed=stale)))
        size = _tokens(view.parts)
        size = size if size <= limit else 0  # it stays undone until it has grown, if it fits
        self.add(Patch(0, entries[: patch.kept] + patch.entries, size, is_undo=True))
        return True

    def _start_over(self) -> None:
        self._undoable: list[tuple[list[Entry], int]] = []
        """The layout before each compaction in force, and how many messages it stands for."""
        self.chain: list[str] = []
        self._layout: list[Entry] = []
        self._marshalled: dict[str, bytes] = {}
        """Edited messages by their JSON, in the form that is quickest to copy from."""
        self._covered = 0
        """How many of the history's messages the layout stands for."""
        self.tokens_left = 0
        """The size after the last compaction."""
        self.offered: set[str] = set()
        self.size = Size()
        """It covers the history as far as that has been measured."""

    def _follow(self) -> None:
        """Ask the store every time: another process may have compacted, or forgotten, meanwhile."""
        self.keys = self._store.plan_keys(self._conversation)
        chain = chain_for(self._prefixes, self.keys)
        if chain[: len(self.chain)] != self.chain:
            self._start_over()
        if not self.continues(self.size):
            self.size = Size()
        if new := chain[len(self.chain) :]:
            stored = self._store.get_plans(self._conversation, new)
            if len(stored) < len(new):
                raise ArchiveError(f"{self._conversation} was forgotten while it was in use")
            for key in new:
                self._apply(key, Patch.from_bytes(stored[key]))
        self._measure()

    def _apply(self, key: str, patch: Patch) -> None:
        before = [*self._layout, *range(self._covered, length_of(key))]
        self._layout, self._covered = before[: patch.kept] + patch.entries, length_of(key)
        self.chain.append(key)
        if patch.is_undo:
            self._undoable.pop()
        elif patch.tokens_left is not None and self._layout != before:
            self._undoable.append((before, self._covered))
        self.offered.update(patch.offered)
        if patch.tokens_left is not None:
            self.tokens_left, self._marshalled = patch.tokens_left, {}
        if patch.quote and self.size.length == self._covered:
            self._count([Text(0, Voice.HOST, patch.quote)])
        else:
            self.size = Size()

    def _measure(self) -> None:
        """Count only the messages that were added since the last time."""
        length = self.size.length
        if not length:
            self.parts, self.marked = [], set()
        if new := self._history[length:] if length else self.messages():
            self._count(self._parts(new))
        self.size = Size(len(self._history), self._prefixes[-1], self.size.tokens)

    def _recount(self, reworded: Mapping[int, Any]) -> None:
        """A system message with new text keeps its plan, but not its size."""
        size, self.size = self.size, Size()  # all is measured anew if one cannot be read
        for at, old in reworded.items():
            if at < size.length:
                growth = _tokens(self._parts([self._history[at]])) - _tokens(view_of([old]).parts)
                size = size._replace(tokens=size.tokens + growth)
        self.size = size

    def _count(self, parts: Sequence[Part]) -> None:
        if parts and isinstance(parts[0], ServerSummary):
            self.parts, self.marked, self.size = [], set(), self.size._replace(tokens=0)
        self.size = self.size._replace(tokens=self.size.tokens + _tokens(parts))
        self.parts = [*self.parts, *parts]
        self.marked |= ids_named(parts)

    def _parts(self, messages: Sequence[Any]) -> Sequence[Part]:
        try:
            return view_of(messages, self._own_format(messages)).parts
        except InputError:  # raise it again from the whole history, with the right message number
            view_of(self._history)
            raise

    def _own_format(self, new: Sequence[Any]) -> Format | None:
        """A few messages alone may not show that they are Vercel's or Bedrock's."""
        is_ruled_out = self.size.length > 0 and not self._is_dialect  # by the earlier messages
        format = format_of(new if is_ruled_out else self._history)
        self._is_dialect = format in DIALECT_NAMES
        return format if self._is_dialect else None

    def _message(self, entry: Entry) -> Any:
        if isinstance(entry, int):
            return self._history[entry]
        if entry.json not in self._marshalled:
            self._marshalled[entry.json] = marshal.dumps(message_from(entry.json))
        message = marshal.loads(self._marshalled[entry.json])
        if entry.origin is not None and isinstance(source := self._history[entry.origin], dict):
            copy_mark(source, message)
        return message


def _is_models(part: Part) -> bool:
    return part.voice is Voice.ASSISTANT if type(part) is Text else type(part) in (Call, Thinking)


def _tokens(parts: Sequence[Part]) -> int:
    return sum(unit.tokens for unit in read_history(parts, {}).units)
