"""Cut a real conversation, and find what the agent went on to use from before the cut.

A need was in view before the cut, and the agent was the first to write it afterwards. So it came
from the history and not from a fresh read.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice

from jevfold.replay.history import Stretch
from jevfold.replay.text import (
    MIN_LINE_CHARS,
    Message,
    blocks,
    calls_in,
    edited_texts,
    lines_in,
    names_in,
    plain,
    size_of,
    text_of,
    visible,
)

KINDS = ("names", "lines", "edits")
NAME_CONTEXT_CHARS = 20
MIN_TOOL_BYTES = 150_000
CALLS_AHEAD = 40
MIN_CALLS_AFTER = 20


@dataclass(frozen=True)
class Cut:
    """A history and its needs, which are sorted and in the form that `plain` gives."""

    history: list[Message]
    names: tuple[str, ...]
    lines: tuple[str, ...]
    edits: tuple[str, ...]

    @property
    def needs(self) -> dict[str, tuple[str, ...]]:
        return dict(zip(KINDS, (self.names, self.lines, self.edits), strict=True))

    def missed(self, compacted: list[Message]) -> dict[str, list[str]]:
        """The needs of each kind that are no longer in view."""
        text = visible(compacted)
        return {
            "names": [
                name
                for name in self.names
                if name not in text or not any(form in text for form in self._contexts[name])
            ],
            "lines": [line for line in self.lines if line not in text],
            "edits": [edit for edit in self.edits if edit not in text],
        }

    @cached_property
    def _contexts(self) -> dict[str, set[str]]:
        text = visible(self.history)
        return {name: contexts(name, text) for name in self.names}


def contexts(name: str, text: str) -> set[str]:
    """A name counts only with its surroundings, so a bare list of names earns nothing."""
    found = set()
    for match in re.finditer(re.escape(name), text):
        left = text[max(0, match.start() - NAME_CONTEXT_CHARS) : match.start()]
        right = text[match.end() : match.end() + NAME_CONTEXT_CHARS]
        found.add(left.rpartition("\n")[2] + name + right.partition("\n")[0])
    return found


def common_strings(stretches: Iterable[Stretch], min_owners: int = 3) -> frozenset[str]:
    """Names and lines that several owners share: an agent knows them without any history."""
    return shared_strings(((s.owner, strings_in(s.messages)) for s in stretches), min_owners)


def strings_in(messages: list[Message]) -> set[str]:
    text = visible(messages)
    return names_in(text) | lines_in(text)


def shared_strings(owned: Iterable[tuple[str, Set[str]]], min_owners: int = 3) -> frozenset[str]:
    by_owner: dict[str, set[str]] = defaultdict(set)
    for owner, strings in owned:
        by_owner[owner] |= strings
    owners = Counter(string for strings in by_owner.values() for string in strings)
    return frozenset(string for string, count in owners.items() if count >= min_owners)


def cuts(
    messages: list[Message],
    common: Set[str] = frozenset(),
    *,
    spacing: int = 40,
    min_tool_bytes: int = MIN_TOOL_BYTES,
    max_cuts: int | None = 3,
    calls_ahead: int = CALLS_AHEAD,
    min_calls_after: int = MIN_CALLS_AFTER,
) -> Iterator[Cut]:
    """Cuts before assistant messages, at least `spacing` calls apart, oldest first.

    Each history holds `min_tool_bytes` of tool traffic and has `min_calls_after` calls after it.
    Its needs come from the next `calls_ahead` calls. Nothing in `common` is a need.
    """
    calls_before = _calls_before(messages)

    def places() -> Iterator[int]:
        size = due = 0
        for at, message in enumerate(messages):
            if calls_before[-1] - calls_before[at] < min_calls_after:
                return
            if size < min_tool_bytes:
                size += sum(size_of(b) for b in blocks(message) if b["type"] != "text")
            elif message["role"] == "assistant" and calls_before[at] >= due:
                yield at
                due = calls_before[at] + spacing

    record = _Record(messages, common)
    for at in islice(places(), max_cuts):
        yield record.cut(at, _window_end(calls_before, at, calls_ahead))


def used_again(history: list[Message], future: list[Message], common: Set[str]) -> Cut:
    """All of the history that the agent wrote again, even if it had to fetch it first.

    After a real compaction, needs would flatter it: the agent can write only what it was left.
    """
    written = [message for message in future if message["role"] == "assistant"]
    messages, at = history + written, len(history)
    end = _window_end(_calls_before(messages), at, CALLS_AHEAD)
    return _Record(messages, common).cut(at, end)


def reused(messages: list[Message], common: Set[str]) -> list[set[str]]:
    """For each message, the names, lines and edited passages that the agent took from earlier."""
    return list(_Record(messages, common).reused())


def _calls_before(messages: list[Message]) -> list[int]:
    return list(accumulate((calls_in([message]) for message in messages), initial=0))


def _window_end(calls_before: list[int], at: int, calls: int) -> int:
    return min(bisect_left(calls_before, calls_before[at] + calls, at), len(calls_before) - 1)


@dataclass(frozen=True)
class _Written:
    """The strings of one block, and where its text starts in the conversation's."""

    by_agent: bool
    start: int
    names: set[str]
    lines: set[str]
    replaced: list[str]


class _Record:
    """A conversation's strings, found once and only as far as the cuts reach."""

    def __init__(self, messages: list[Message], common: Set[str]) -> None:
        self._messages = messages
        self._common = common
        self._written: list[list[_Written]] = []
        self._first_name: dict[str, int] = {}
        self._first_line: dict[str, int] = {}
        self._text = ""

    def cut(self, at: int, end: int) -> Cut:
        """The cut before message `at`, with what the messages up to `end` needed."""
        self._read_to(end)
        future = [block for written in self._written[at:end] for block in written]
        names = _first_by_agent((block.by_agent, block.names) for block in future)
        lines = _first_by_agent((block.by_agent, block.lines) for block in future)
        edits = {
            old
            for block in future
            for old in block.replaced
            if self._text.find(old, future[0].start, block.start) < 0
            and self._was_seen(old, future[0].start)
        }
        return Cut(
            self._messages[:at],
            tuple(sorted(name for name in names if self._first_name[name] < at)),
            tuple(sorted(line for line in lines if self._first_line[line] < at)),
            tuple(sorted(edits)),
        )

    def reused(self) -> Iterator[set[str]]:
        self._read_to(len(self._messages))
        for at, written in enumerate(self._written):
            found: set[str] = set()
            for block in (block for block in written if block.by_agent):
                found.update(name for name in block.names if self._first_name[name] < at)
                found.update(line for line in block.lines if self._first_line[line] < at)
                found.update(old for old in block.replaced if self._was_seen(old, written[0].start))
            yield found

    def _was_seen(self, passage: str, before: int) -> bool:
        return len(passage) >= MIN_LINE_CHARS and self._text.rfind(passage, 0, before) >= 0

    def _read_to(self, end: int) -> None:
        texts, start = [self._text], len(self._text)
        for at in range(len(self._written), end):
            by_agent = self._messages[at]["role"] == "assistant"
            self._written.append([])
            for block in blocks(self._messages[at]):
                text = plain(text_of(block))
                names, lines = names_in(text) - self._common, lines_in(text) - self._common
                old = list(map(plain, edited_texts(block))) if block["type"] == "tool_use" else []
                self._written[at].append(_Written(by_agent, start, names, lines, old))
                for name in names:
                    self._first_name.setdefault(name, at)
                for line in lines:
                    self._first_line.setdefault(line, at)
                if text:
                    texts.append(text + "\n")
                    start += len(text) + 1
        self._text = "".join(texts)


def _first_by_agent(written: Iterable[tuple[bool, set[str]]]) -> set[str]:
    found: set[str] = set()
    met: set[str] = set()
    for by_agent, strings in written:
        if by_agent:
            found |= strings - met
        met |= strings
    return found
