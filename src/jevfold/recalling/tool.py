"""The recall tool as an agent sees it, the same under every host."""

import json
from contextlib import suppress
from typing import Any

from jevfold.archive import Reader
from jevfold.core.markers import OPENING
from jevfold.core.original import Original
from jevfold.core.text.surrogates import encodable
from jevfold.errors import JevfoldError
from jevfold.recalling.hits import describe, label
from jevfold.recalling.lookup import (
    Lines,
    addressed,
    line_at,
    look_up,
    named_in,
    range_of,
    rest_of,
    span_of,
)

TOOL_NAME = "recall"
TOOL_DESCRIPTION = (
    "Get back text that jevfold folded out of this conversation. A marker such as "
    "[jevfold k3f9x2a1qd: 12 of 400 lines] means that you see only part of the original. Pass its "
    "id for the exact text, or pass words (a name, a path, an error message) to search all that "
    "was folded. Use it before you quote, edit or draw conclusions from anything partly shown, "
    "and instead of guessing at earlier output or repeating a slow command. It returns the text "
    "as it was then: for a file's present content, read the file."
)
TOOL_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "query": {"type": "string", "description": "An id from a marker, or words to search for."},
        "lines": {
            "type": "string",
            "description": 'With an id: only these lines, as in "10-40", "10" or "10-".',
        },
    },
    "required": ["query"],
    "additionalProperties": False,
}
# In bytes, which follow tokens more closely than characters do.
_PAGE_BYTES = 28_000


def page_from(reader: Reader, query: str, lines: Lines = None) -> str:
    """The tool's answer: one page of text that any API accepts, or what went wrong."""
    try:
        found = look_up(reader, query)
        if isinstance(found, Original):
            return encodable(_page(found, lines))
        return _fitting(describe(found))
    except JevfoldError as error:
        return encodable(f"Recall failed: {error}.")


def exact_page(reader: Reader, query: str, lines: Lines = None) -> tuple[str, str | None]:
    """For a program: a page with nothing added, and the `lines` of the rest if there is more."""
    found = look_up(reader, query)
    if not isinstance(found, Original):
        return _fitting(describe(found)), None
    form = addressed(found, lines)
    start, end = span_of(form, lines)
    stop = _end_of_page(form.text, start, end)
    return form.text[start:stop], rest_of(found, form, stop, end) if stop < end else None


def media_from(reader: Reader, query: str) -> dict[str, Any] | None:
    """The image or document block that the query names, for a host that can show it, or None."""
    with suppress(JevfoldError, ValueError):
        original = named_in(reader, query)
        block = json.loads(original.text) if original and original.kind == "media" else None
        return block if isinstance(block, dict) else None
    return None


def _page(original: Original, lines: Lines) -> str:
    name = f"{original.id} ({label(original.source)})"
    if original.kind == "media":
        return f"{name} is an image or a document, not text. Open its source again to see it."
    exact, original = original, addressed(original, lines)
    start, end = span_of(original, lines)
    stop = _end_of_page(original.text, start, end)
    shown = original.text[start:stop]
    if stop == end:
        if not shown.strip():
            return f"{name} is blank at lines {range_of(original, start, end)}."
        # A page that began like a marker would be read as a fold at the next compaction.
        return f"The text of {name}:\n{shown}" if shown.startswith(OPENING) else shown
    extent = f"{line_at(original, start)}-{line_at(original, stop - 1)}"
    request = json.dumps({"query": original.id, "lines": rest_of(exact, original, stop, end)})
    return f"Part of {name}, from lines {extent}. For the next page, recall {request}\n{shown}"


def _end_of_page(text: str, start: int, end: int) -> int:
    """A page that must be cut ends with a whole line, unless that would leave it half empty."""
    stop = start + len(_fitting(text[start : min(end, start + _PAGE_BYTES)]))
    return stop if stop == end else text.rfind("\n", (start + stop) // 2, stop) + 1 or stop


def _fitting(text: str) -> str:
    return encodable(text).encode()[:_PAGE_BYTES].decode(errors="ignore")
