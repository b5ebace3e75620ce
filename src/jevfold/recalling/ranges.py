"""Ranges of lines: "10-40", "10" or "10-". "10:500-" starts 500 characters into line 10."""

import re

from jevfold.core.original import Original
from jevfold.errors import UsageError

_RANGE = re.compile(r"(\d{1,12})(?::(\d{1,12}))?(-(\d{1,12})?)?")
Lines = str | int | None


def span_of(original: Original, lines: Lines) -> tuple[int, int]:
    """Where the lines start and end in the text. A range that overhangs it is trimmed."""
    text, first_line = original.text, original.first_line
    if lines is None or lines == "":
        return 0, len(text)
    asked = _RANGE.fullmatch("".join(str(lines).split()).strip("[]").replace("–", "-"))
    if asked is None:
        raise UsageError(f'lines must look like "10-40", "10" or "10-", not {str(lines)[:40]!r}')
    last_line = line_at(original, len(text))
    first = int(asked[1])
    last = int(asked[4]) if asked[4] else max(first, last_line) if asked[3] else first
    if last < first:
        raise UsageError(f"lines {first}-{last} end before they start")
    if first > last_line or last < first_line:
        raise UsageError(f"{original.id} has lines {first_line}-{last_line}, not {asked[0]}")
    start = _start_of_line(text, max(first - first_line, 0))
    end = _start_of_line(text, last + 1 - first_line) - 1 if last < last_line else len(text)
    return min(start + int(asked[2] or 0), end), end


def line_at(original: Original, offset: int) -> int:
    return original.first_line + original.text.count("\n", 0, offset)


def range_of(original: Original, start: int, end: int) -> str:
    """The `lines` for which `span_of` gives this span."""
    column = start - (original.text.rfind("\n", 0, start) + 1)
    within = f":{column}" if column else ""
    return f"{line_at(original, start)}{within}-{line_at(original, end)}"


def _start_of_line(text: str, index: int) -> int:
    return len(text) - len(text.split("\n", index)[-1])
