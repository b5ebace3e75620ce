"""How often later messages mention a unit's identifiers, from an inverted index.

`History.words` will not do here: it reads `Session.get` as one word, and skips short ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jevfold.core.history import History, Piece
from jevfold.core.text.rows import Bools, Ints, Rows, dense_ids, mix
from jevfold.judges.rules.kinds import Group

_SHORTEST = 3
_SMALL, _CAPITAL, _DIGIT, _UNDERSCORE = 1, 2, 3, 4
_CLASS_OF_BYTE = bytes(
    _SMALL * c.islower() + _CAPITAL * c.isupper() + _DIGIT * c.isdigit() + _UNDERSCORE * (c == b"_")
    for c in (bytes([byte]) for byte in range(256))
)
_DECLARING = [
    int.from_bytes(word[-4:], "little")
    for word in b"class interface type struct enum trait protocol record union object "
    b"def function func fun fn const".split()
]


class References(NamedTuple):
    identifiers: int
    mentions: int


def references_of(history: History, groups: Sequence[Group], most: int) -> list[References]:
    """For each group: how many identifiers count, up to `most`, and their later mentions."""
    rows = history.rows
    position, name = _identifiers(history)
    piece = np.searchsorted(rows.start[rows.first_row[:-1]], position, "right") - 1
    turn_of_piece = np.array([_turn_of(piece, history) for piece in history.pieces], np.intp)
    turns = int(turn_of_piece.max(initial=0)) + 1
    postings = np.sort(name * turns + turn_of_piece[piece])  # by identifier, and then by turn

    group_of_unit = [len(groups)] * len(history.units)  # one more, for what is not scored
    for number, group in enumerate(groups):
        for unit in group:
            group_of_unit[unit.number] = number
    owner = np.array(group_of_unit, np.intp)[history.unit_of_piece[piece]]
    owner, name = _most_frequent(owner, name, most)
    last_turn = np.array([*(group[-1].last_turn for group in groups), 0], np.intp)[owner]
    after = np.searchsorted(postings, name * turns + last_turn, "right")
    later = np.searchsorted(postings, (name + 1) * turns) - after
    identifiers = np.bincount(owner, minlength=len(groups) + 1)[:-1]
    mentions = np.bincount(owner, later, len(groups) + 1)[:-1].astype(np.intp)
    return list(map(References, identifiers.tolist(), mentions.tolist()))


def _turn_of(piece: Piece, history: History) -> int:
    unit = history.units[piece.unit]
    return unit.turn if piece.kind == "argument" else unit.last_turn


def _most_frequent(owner: Ints, name: Ints, most: int) -> tuple[Ints, Ints]:
    """Each owner's commonest names. Of two as common, the one that comes first."""
    pairs = owner * (int(name.max(initial=0)) + 1) + name
    _, first, count = np.unique(pairs, return_index=True, return_counts=True)
    first = first[np.lexsort((first, -count, owner[first]))]
    owner, name = owner[first], name[first]
    is_counted = np.arange(len(owner)) - np.searchsorted(owner, owner) < most
    return owner[is_counted], name[is_counted]


def _identifiers(history: History) -> tuple[Ints, Ints]:
    """Where each occurrence of an identifier is, and a number that stands for its spelling."""
    rows = history.rows
    classes = np.frombuffer(b"\0" + rows.data.translate(_CLASS_OF_BYTE), np.uint8)
    inside = classes > 0
    edges = np.flatnonzero(inside[1:] != inside[:-1])
    starts, ends, classes = edges[::2], edges[1::2], classes[1:]
    is_declared = _follows_keyword(history, starts, ends)
    words = np.flatnonzero((ends - starts >= _SHORTEST) & (classes[starts] != _DIGIT))
    starts, ends, is_declared = starts[words], ends[words], is_declared[words]
    if not len(words):
        return words, words
    name = _spellings(rows, starts, ends - starts)

    is_sign_of_code = classes >= _DIGIT
    is_sign_of_code[1:] |= (classes[1:] == _CAPITAL) & (classes[:-1] == _SMALL)
    signs = np.flatnonzero(is_sign_of_code)
    word = np.searchsorted(starts, signs, "right") - 1
    is_identifier = np.zeros(len(words), bool)
    is_identifier[name[word[(word >= 0) & (signs < ends[word])]]] = True
    is_identifier[name[is_declared]] = True
    chosen = is_identifier[name]
    return starts[chosen], name[chosen]


def _follows_keyword(history: History, starts: Ints, ends: Ints) -> Bools:
    """Which words are the name in a declaration, as in `class Session` or `def refresh`."""
    rows, declared = history.rows, np.zeros(len(starts), bool)
    first = np.searchsorted(starts, rows.content[history.declarations.row])
    for _ in range(5):  # a few modifiers may come before the keyword
        first = first[first + 1 < len(starts)]
        length = np.minimum(ends[first] - starts[first], 4)
        found = np.isin(rows.load(ends[first] - length, length).astype(np.intp), _DECLARING)
        declared[first[found & (starts[first + 1] == ends[first] + 1)] + 1] = True
        first = first[~found] + 1
    return declared


def _spellings(rows: Rows, starts: Ints, lengths: Ints) -> Ints:
    hashes = rows.load(starts, lengths)
    for longer_than, samples in ((8, 2), (16, 4), (32, 16)):
        longer = np.flatnonzero(lengths > longer_than)
        hashes[longer] = rows.fingerprint(starts[longer], lengths[longer], samples)
    return dense_ids(mix(hashes, np.zeros_like(hashes)))
