"""The rows that a log never shows, whichever judge asks for them. They can still be recalled."""

import re

import numpy as np

from jevfold.core.agents.tools import FILE_KINDS, OLD_TEXT_KEYS, ToolKind
from jevfold.core.history import History
from jevfold.core.markers import BULLET
from jevfold.core.text.rows import Bools, dense_ids, mix

_DISTINCT_LINE_BYTES = 12
_LOOK_BACK_BYTES = 200
_BULLET = re.compile(BULLET.strip().encode())


def withheld_rows(history: History) -> Bools:
    withheld = _replaced(history)
    withheld[_like_entries(history)] = True
    return withheld


def _like_entries(history: History) -> list[int]:
    """Tool output that begins a line as an entry does could pass for a call or a remark."""
    rows, found = history.rows, []
    positions = [match.start() for match in _BULLET.finditer(rows.data)]
    holders = (rows.start.searchsorted(positions, "right") - 1).tolist()
    for position, row in zip(positions, holders, strict=True):
        start = max(rows.body[row], position - _LOOK_BACK_BYTES)
        before = (rows.data[start:position].decode(errors="ignore") + " ").splitlines()[-1]
        if not any(character.isprintable() for character in "".join(before.split())):
            found.append(row)
    return found


def _replaced(history: History) -> Bools:
    """Lines of a file that a later edit or write took out, and that have not been seen since."""
    rows, replaced = history.rows, np.zeros(len(history.rows), bool)
    files: dict[str, int] = {}
    file_of_piece, is_old_text = (
        np.full(len(history.pieces), -1),
        np.zeros(len(history.pieces), bool),
    )
    written_at = np.full(len(history.units), -1)  # by file: the first piece of its newest write
    for unit in history.calls:
        if unit.path and unit.tool_kind in FILE_KINDS and not unit.failed and not unit.script:
            file = files.setdefault(unit.path, len(files))
            if unit.tool_kind is ToolKind.WRITE:
                written_at[file] = unit.pieces.start
            for number in unit.pieces:
                piece = history.pieces[number]
                is_receipt = piece.kind == "result" and unit.tool_kind is not ToolKind.READ
                if number != unit.target_piece and (not is_receipt or "\n" in piece.text):
                    file_of_piece[number], is_old_text[number] = file, piece.name in OLD_TEXT_KEYS
    at = np.flatnonzero((file_of_piece[rows.piece] >= 0) & (rows.length >= _DISTINCT_LINE_BYTES))
    holder = rows.piece[at]
    in_file, is_old = file_of_piece[holder], is_old_text[holder]
    line = dense_ids(mix(mix(rows.identity[at].astype(np.uint64), 1), in_file.astype(np.uint64)))
    edited_out, seen = np.full((2, len(at)), -1)
    edited_out[line[is_old]], seen[line[~is_old]] = holder[is_old], holder[~is_old]  # the last wins
    # Of a line that a file holds twice, an edit may have taken the other copy.
    copy = dense_ids(mix(mix(line.astype(np.uint64), 1), holder.astype(np.uint64)))
    is_single = np.bincount(copy)[copy] == 1
    gone = np.maximum(np.where(is_single, edited_out[line], -1), written_at[in_file])
    replaced[at] = ~is_old & (gone > seen[line])
    return replaced
