"""What the archive holds: a text that left the conversation, named by its content."""

import hashlib
import re
from typing import Literal, NamedTuple

ID_LENGTH = 10
ID_PATTERN = f"[0-9a-hjkmnp-tv-z]{{{ID_LENGTH}}}"
_ID = re.compile(ID_PATTERN)
_BYTE_TO_ID_CHARACTER = b"0123456789abcdefghjkmnpqrstvwxyz" * 8
_GUTTER = re.compile(r"(?:.*+\n)*?( {0,8}+)(\d{1,7}+)(→|\t)", re.ASCII)
_GUTTER_SEARCH_CHARS = 600

OriginalKind = Literal["result", "json", "argument", "text", "thinking", "media", "ledger"]


class Original(NamedTuple):
    """`source` says where it came from, such as "Read src/app.py".

    Lines end at "\\n" alone, and count from `first_line`, so that the ranges in a fold of a
    numbered listing are the file's own line numbers. Those of "json", a result in JSON, count its
    layout in lines. Media is the JSON of its block. A ledger
    lists the units that one note stands for, with the ids of their long texts.
    """

    id: str
    kind: OriginalKind
    source: str
    text: str
    first_line: int = 1


def original_of(kind: OriginalKind, source: str, text: str) -> Original:
    gutter = gutter_of(text)
    return Original(id_of(text), kind, source, text, gutter.first_line if gutter else 1)


class Gutter(NamedTuple):
    """The line numbers that a listing prints. `padding` and `digits` are those of the first."""

    first_line: int
    padding: str
    digits: str
    separator: str


def gutter_of(text: str) -> Gutter | None:
    """It depends on the text alone, because the archive keeps one numbering for each text."""
    found = _GUTTER.match(text, 0, _GUTTER_SEARCH_CHARS)
    if found is None or text.count("\n") < 2:
        return None
    padding, digits, separator = found.groups()
    next_line = text.find("\n", found.end()) + 1
    counts_up = text.startswith(f"{int(digits) + 1}\t", next_line)
    first_line = int(digits) - text.count("\n", 0, found.start(1))
    is_listing = first_line >= 0 and (padding or separator == "→" or counts_up)
    return Gutter(first_line, padding, digits, separator) if is_listing else None


def id_of(text: str) -> str:
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()
    return digest[:ID_LENGTH].translate(_BYTE_TO_ID_CHARACTER).decode()


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None
