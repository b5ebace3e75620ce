"""Which lines the model can see, reduced to what the guard needs and small enough to store."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

from jevfold.core.agents.tools import NamedKinds, ToolKind, action_of, asks_for_range, overwrites
from jevfold.core.markers import OPENING
from jevfold.core.text.json_lines import readable
from jevfold.core.view import Call, Part, Result

# What tools put before a file's line: `12<tab>`, `12: `, `12 | `, `a.py:12:`, or a patch's `+`.
_PREFIX = re.compile(r"^(?: *+\d++(?:[\t→:-]| ?\|)|[^\s:]++:\d++:|\+)", re.MULTILINE)


class Visible(NamedTuple):
    lines: frozenset[int] = frozenset()
    """Checksums, in place of the text."""
    read: Mapping[str, int] = {}
    """The files that were read whole, as the calls name them, and how many lines came back."""
    written: frozenset[str] = frozenset()
    """The files whose whole text a call spells out."""

    @classmethod
    def of(cls, parts: Sequence[Part], named: NamedKinds = None) -> "Visible":
        calls = {part.id: part for part in parts if isinstance(part, Call)}
        read, written = {}, set[str]()
        for part in parts:
            if not isinstance(part, Result) or part.failed or part.call_id not in calls:
                continue
            tool, arguments = calls[part.call_id].tool, calls[part.call_id].arguments
            if any(text.startswith(OPENING) for text in (part.text, *strings_in(arguments))):
                continue
            action = action_of(tool, arguments, named)
            if action.kind is ToolKind.READ and not (action.script or asks_for_range(arguments)):
                read[action.path] = readable(part.text).count("\n") + 1
            written.update(p for p, source in overwrites(tool, arguments, named) if not source)
        shown = [p.arguments if isinstance(p, Call) else getattr(p, "text", "") for p in parts]
        return cls(frozenset(checksums(strings_in(shown))), read, frozenset(written))


def checksum(line: str) -> int:
    return crc32(line.strip().encode("utf-8", "replace"))


def checksums(texts: Iterable[str]) -> set[int]:
    """Of each line, with and without a line number before it."""
    lines: set[str] = set()
    for text in texts:
        for form in {text, readable(text)}:
            lines.update(form.split("\n"), _PREFIX.sub("", form).split("\n"))
    return set(map(checksum, lines))


def strings_in(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, Mapping):
            waiting += item.values()
        elif isinstance(item, list | tuple):
            waiting += item
