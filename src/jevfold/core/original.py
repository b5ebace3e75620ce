"""What the archive holds: a text that left the conversation, named by its content."""

import hashlib
import re
from typing import Literal, NamedTuple

ID_LENGTH = 10
ID_PATTERN = f"[0-9a-hjkmnp-tv-z]{{{ID_LENGTH}}}"
_ID = re.compile(ID_PATTERN)
_BYTE_TO_ID_CHARACTER = b"0123456789abcdefghjkmnpqrstvwxyz" * 8

OriginalKind = Literal["result", "argument", "text", "thinking", "media", "ledger"]


class Original(NamedTuple):
    """`source` says where it came from, such as "Read src/app.py".

    Lines end at "\\n" alone, and count from `first_line`, so that the ranges in a fold of a
    numbered listing are the file's own line numbers. Media is the JSON of its block. A ledger
    lists the units that one note stands for, with the ids of their long texts.
    """

    id: str
    kind: OriginalKind
    source: str
    text: str
    first_line: int = 1


def id_of(text: str) -> str:
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()
    return digest[:ID_LENGTH].translate(_BYTE_TO_ID_CHARACTER).decode()


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None
