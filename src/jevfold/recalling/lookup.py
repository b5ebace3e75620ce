"""Answering a query: an original or some of its lines for an id, and hits for words."""

import re

from jevfold.archive import OneConversation, Reader
from jevfold.core.markers import OPENING
from jevfold.core.original import ID_PATTERN, Original, is_id
from jevfold.core.text.json_lines import readable
from jevfold.errors import NotFoundError, UsageError
from jevfold.recalling.hits import Hit, checked, hits_in

Lines = str | int | None
"""Such as "10-40", "10" or "10-". "10:500-" starts 500 characters into line 10."""

_LAID_OUT = "json "
_RANGE = re.compile(r"(\d{1,12})(?::(\d{1,12}))?(-(\d{1,12})?)?")
# Models pass whole markers and headings of hits, with or without their punctuation.
_MARKED_ID = re.compile(rf"(?:\[?jevfold|id:?) ({ID_PATTERN})(?:[\]:]| \(|$)")


def look_up(reader: Reader, query: str) -> Original | list[Hit]:
    if original := named_in(reader, query):
        return original
    id = _id_in(query)
    if id is None:
        return hits_in(reader, query)
    # "statements" and a short commit hash look like ids too.
    hits = [] if "jevfold" in query else hits_in(reader, id)
    hits = [hit for hit in hits if not any(OPENING + id in part.text for part in hit.excerpts)]
    if hits:
        return hits
    where = "this conversation's archive" if isinstance(reader, OneConversation) else "the archive"
    raise NotFoundError(
        f"nothing in {where} has the id {id}. It may be mistyped, expired or forgotten, or "
        "belong elsewhere. Search by words, or run the original call again"
    )


def named_in(reader: Reader, query: str) -> Original | None:
    """The original whose id or marker the query is, if it is in reach."""
    id = _id_in(query)
    return reader.get([id]).get(id) if id else None


def addressed(original: Original, lines: Lines) -> Original:
    """The form of the text that `lines` count. For a result in JSON, that is its layout in lines.

    A range with a column comes from paging, and counts the exact text unless it says otherwise.
    """
    asked = "" if lines is None else str(lines)
    is_exact = not asked or (":" in asked and _LAID_OUT not in asked)
    return original if is_exact else laid_out(original)


def laid_out(original: Original) -> Original:
    text = readable(original.text) if original.kind == "json" else original.text
    return original if text is original.text else original._replace(text=text)


def rest_of(original: Original, form: Original, start: int, end: int) -> str:
    """The `lines` that go on in the same form of the text."""
    lines = range_of(form, start, end)
    if form is not original:
        return f"{_LAID_OUT}{lines}" if ":" in lines else lines
    return lines if ":" in lines or laid_out(original) is original else lines.replace("-", ":0-")


def span_of(original: Original, lines: Lines) -> tuple[int, int]:
    """Where the lines start and end in the text. A range that overhangs it is trimmed."""
    text, first_line = original.text, original.first_line
    if lines is None or lines == "":
        return 0, len(text)
    asked = _RANGE.fullmatch(
        "".join(str(lines).replace(_LAID_OUT, "").split()).strip("[]").replace("–", "-")
    )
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


def _id_in(query: str) -> str | None:
    text = checked(query).strip("\"'`")
    if marked := _MARKED_ID.match(text):
        return marked[1]
    bare = text.strip("[]:")
    return bare if is_id(bare) else None
