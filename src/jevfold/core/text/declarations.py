"""Find the rows that declare a type or a function, in the common languages."""

import re
from typing import NamedTuple

import numpy as np

from jevfold.core.text.rows import Bools, Ints, Rows
from jevfold.core.text.words import Words

_MODIFIERS = (
    b"export default declare public private protected internal static abstract final sealed open "
    b"data async unsafe partial readonly override typedef pub"
).split()
_TYPES = b"class interface type struct enum trait protocol record union object".split()
_FUNCTIONS = b"def function func fun fn".split()
_DECLARATION = re.compile(
    rb"(?:(?:%b)(?:\(\w{1,9}\))? ){0,4}(?:(?:(%b)|%b)\*? (?:\([^()\n]{1,80}\) )?(\w+)"
    rb"(?= ?[(<{\[:=;]| (?:extends|implements|struct|interface|func|where)\b|\r?\n)"
    rb"|const (\w+)(?= = (?:async )?\())"
    % tuple(b"|".join(words) for words in (_MODIFIERS, _TYPES, _FUNCTIONS))
)
_OPENINGS = [
    int.from_bytes((word + b" ")[:3], "little")
    for word in (*_MODIFIERS, *_TYPES, *_FUNCTIONS, b"const")
]
_MAX_SIGNATURE_ROWS = 12
_MAX_DEFINITION_ROWS = 60
_CONTINUES = re.compile(r"\s*(?:extends|implements|where|:|\{\s*$)")


class Declarations(NamedTuple):
    row: Ints
    word: Ints
    """The id of the declared name, or -1 if it is too short to be a word."""
    is_type: Bools


def find_declarations(rows: Rows, words: Words) -> Declarations:
    opening = rows.load(rows.content, np.minimum(rows.length, 3)).astype(np.intp)
    candidates = np.flatnonzero(np.isin(opening, _OPENINGS, kind="sort"))
    found = [
        (row, match.start(match.lastindex or 0), match[1] is not None)
        for row, start in zip(candidates.tolist(), rows.content[candidates].tolist(), strict=True)
        if (match := _DECLARATION.match(rows.data, start))
    ]
    row, position, is_type = np.array(found, np.intp).reshape(-1, 3).T
    return Declarations(row, words.at(position), is_type > 0)


def signature_end(rows: Rows, start: int) -> int:
    """The row after a signature, which may wrap over its parameters, bases and constraints."""
    limit = min(start + _MAX_SIGNATURE_ROWS, rows.first_rows[rows.piece[start] + 1])
    depth = 0
    for row in range(start, limit):
        text = rows.text(row, row + 1).replace("=>", "").replace("->", "").rstrip()
        depth += sum(map(text.count, "(<[")) - sum(map(text.count, ")>]"))
        if depth > 0 or text.endswith((",", "extends", "implements", "where")):
            continue
        is_closed = text.endswith(("{", "}", ":", ";")) or row + 1 == limit
        if is_closed or not _CONTINUES.match(rows.text(row + 1, row + 2)):
            return row + 1
    return limit


def definition_end(rows: Rows, start: int) -> int:
    """The row after all that is indented under a signature, and after its closing bracket."""
    limit = min(start + _MAX_DEFINITION_ROWS, rows.first_rows[rows.piece[start] + 1])
    indent = rows.content[start] - rows.body[start]
    for row in range(signature_end(rows, start), limit):
        if rows.length[row] and rows.content[row] - rows.body[row] <= indent:
            return row + rows.text(row, row + 1).lstrip().startswith(("}", ")", "end"))
    return limit
