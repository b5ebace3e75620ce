"""Numbers that describe each row and each name of the tool traffic. No text reaches the model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jevfold.core.history import History
from jevfold.core.rows import Bools, Floats, Ints, dense_ids, mix
from jevfold.judges.local.piece_features import (
    NEVER,
    TOOL_ROLES,
    Pieces,
    Role,
    describe_pieces,
    piece_features,
)

FEATURES_VERSION = 1
"""Raise it with any change to the features: weights fit one version only."""
MIN_LINE_BYTES = 20
_DISTINCT_LINE_BYTES = 12

# Who last used a word, and how many calls later that counts half.
_CHANNELS: list[tuple[tuple[Role, ...], tuple[int, ...]]] = [
    ((Role.TYPED,), (2, 30)),
    ((Role.ASSISTANT,), (1, 12)),
    ((Role.NEW_TEXT, Role.OLD_TEXT, Role.CONTENT), (5,)),
    ((Role.COMMAND, Role.ARGUMENT, Role.DESCRIPTION, Role.PATH), (4,)),
    ((Role.OUTPUT, Role.MATCHES), (2,)),
    ((Role.BRIEF, Role.REPORT, Role.HOST), (20,)),
    ((Role.READ, Role.RECEIPT), (3,)),
]
_CHANNEL_OF_ROLE = np.full(len(Role), len(_CHANNELS))
for _number, (_roles, _) in enumerate(_CHANNELS):
    _CHANNEL_OF_ROLE[list(_roles)] = _number
_OPENINGS = [b"#/", b"})]", b"-*|>", b"<", b"\"'`", b"0123456789", bytes(range(65, 91))]
_CLOSINGS = [b"{(:[", b",", b";)", b"."]
_IMPORTS = [int.from_bytes(word, "little") for word in (b"impo", b"from", b"use ", b"#inc")]


class Uses(NamedTuple):
    """The share of the agent's coming needs that each row or name meets, or is expected to."""

    line: Floats
    edit: Floats
    name: Floats


@dataclass
class Features:
    pieces: Pieces
    of_pieces: Floats
    rows: Ints
    """The rows of tool traffic that hold text."""
    row_piece: Ints
    of_rows: Floats
    line_is_open: Bools
    """For each of those rows: it is long enough to count, and does not stand in prose anyway."""
    names: Ints
    """The ids of names that stand in tool traffic alone."""
    name_piece: Ints
    of_names: Floats
    """Each name's own features, and those of the row that mentions it last."""
    mention_row: Ints
    mention_name: Ints
    """For each mention of such a name: its index in `rows`, and in `names`."""


def extract(history: History) -> Features:
    rows, words = history.rows, history.words
    pieces = describe_pieces(history)
    role, age = pieces.role[rows.piece], pieces.age[rows.piece]
    scored = np.flatnonzero((role < TOOL_ROLES) & (rows.length > 0))

    channels = len(_CHANNELS) + 1
    slot = words.id * channels + _CHANNEL_OF_ROLE[role][words.row]
    uses = np.bincount(slot, minlength=words.count * channels).reshape(-1, channels)[:, :-1]
    last_use = np.full(words.count * channels, NEVER)
    np.minimum.at(last_use, slot, age[words.row])
    last_use = last_use.reshape(-1, channels)[:, :-1]
    in_prose = np.zeros(words.count, bool)
    in_prose[words.id[((role >= TOOL_ROLES) & (role != Role.IGNORED))[words.row]]] = True
    is_open_name = words.is_name & ~in_prose & (uses.sum(axis=1) > 0)

    heat = _heat_of_rows(history, uses, last_use, is_open_name)[scored]
    repeats, spread, line_is_open = _repeats(history, pieces, scored)
    signals = np.column_stack([heat, spread])
    piece = rows.piece[scored]
    near, around, overall = _neighbourhoods(signals, piece, len(history.pieces))
    of_rows = np.column_stack(
        [np.sqrt(heat), np.sqrt(near), np.sqrt(around), *repeats, *_form(history, scored)]
    )
    of_pieces = np.column_stack([piece_features(history, pieces), np.sqrt(overall)])

    names = np.flatnonzero(is_open_name)
    index_of_row = np.full(len(rows), -1)
    index_of_row[scored] = np.arange(len(scored))
    mentions = np.flatnonzero(is_open_name[words.id] & (index_of_row >= 0)[words.row])
    mention_row = index_of_row[words.row[mentions]]
    mention_name = (np.cumsum(is_open_name) - 1)[words.id[mentions]]
    last_row = np.zeros(len(names), np.intp)
    np.maximum.at(last_row, mention_name, mention_row)
    of_rows = of_rows.astype(np.float32)
    of_names = _describe_names(history, names, uses[names], last_use[names])
    return Features(
        pieces,
        of_pieces.astype(np.float32),
        scored,
        piece,
        of_rows,
        line_is_open,
        names,
        piece[last_row],
        np.hstack([of_names, of_rows[last_row]]),
        mention_row,
        mention_name,
    )


def _heat_of_rows(history: History, uses: Ints, last_use: Ints, is_open_name: Bools) -> Floats:
    """For each row and channel: how lately its words were used there, rare ones counting more."""
    words = history.words
    rarity = np.where(words.is_name, 1, 0.4) / np.sqrt(1 + uses.sum(axis=1) / 8)
    columns = [
        rarity * (uses[:, channel] > 0) / (1 + (last_use[:, channel] / half_life) ** 2)
        for channel, (_, half_lives) in enumerate(_CHANNELS)
        for half_life in half_lives
    ]
    return np.column_stack(
        [np.bincount(words.row, c[words.id], len(history.rows)) for c in (*columns, is_open_name)]
    ).astype(np.float32)


def _repeats(
    history: History, pieces: Pieces, scored: Ints
) -> tuple[list[np.ndarray], Floats, Bools]:
    """Where else each row's line stands; signals that neighbours share; and `line_is_open`."""
    rows = history.rows
    identity, role = rows.identity, pieces.role[rows.piece]
    line, piece = identity[scored], rows.piece[scored]
    lines = int(identity.max()) + 1

    def last_piece(*roles: Role) -> Ints:
        among = np.flatnonzero(np.isin(np.arange(len(Role)), roles)[role])
        found = np.full(lines, -1)
        np.maximum.at(found, identity[among], rows.piece[among])
        return found[line]

    age_of = np.append(pieces.age, NEVER)
    old, new = last_piece(Role.OLD_TEXT), last_piece(Role.NEW_TEXT, Role.CONTENT)
    argument = last_piece(Role.COMMAND, Role.PATH, Role.BRIEF, Role.DESCRIPTION, Role.ARGUMENT)
    shown = last_piece(Role.READ, Role.RECEIPT, Role.OUTPUT, Role.MATCHES)
    is_written = (role[scored] >= Role.NEW_TEXT).astype(np.float64)

    # Three rows in a run are rarely equal by chance, so this finds newer copies of a passage.
    hashes = mix(line.astype(np.uint64), np.uint64(1))  # type: ignore[arg-type]
    pair = dense_ids(mix(hashes, np.roll(line, -1).astype(np.uint64)))
    last_pair = np.zeros(len(pair), np.intp)
    np.maximum.at(last_pair, pair, piece)
    has_newer_copy = last_pair[pair] > piece
    has_newer_copy |= np.roll(has_newer_copy, 1) & (np.maximum(shown, new) > piece)

    is_distinct = rows.length[scored] >= _DISTINCT_LINE_BYTES
    is_replaced = (old > piece) & (old > new) & (old > shown)
    count = np.bincount(line, minlength=lines)[line]
    edited_lately = is_distinct / (1 + age_of[np.maximum(old, new)] / 8) / np.sqrt(count)
    spread = np.column_stack(
        [has_newer_copy, is_replaced & is_distinct, edited_lately * (np.maximum(old, new) >= 0)]
    )
    columns = [
        np.log1p(count),
        np.log1p(np.bincount(line, is_written, lines)[line]),
        *(np.log1p(age_of[last]) for last in (old, new, argument, shown)),
        has_newer_copy,
        is_replaced,
        new > piece,
        shown > piece,
    ]
    in_prose = last_piece(Role.TYPED, Role.ASSISTANT, Role.HOST) >= 0
    return columns, spread.astype(np.float32), (rows.length[scored] >= MIN_LINE_BYTES) & ~in_prose


def _neighbourhoods(signals: Floats, piece: Ints, pieces: int) -> tuple[Floats, Floats, Floats]:
    """Means over each row's close and wider neighbours in its piece, and over each piece."""
    totals = np.zeros((len(signals) + 1, signals.shape[1]))
    np.cumsum(signals, axis=0, out=totals[1:])
    bounds = np.searchsorted(piece, np.arange(pieces + 1))
    at = np.arange(len(signals))

    def mean(start: Ints, end: Ints) -> Floats:
        sums = np.maximum(totals[end] - totals[start], 0)
        return (sums / np.maximum(end - start, 1)[:, None]).astype(np.float32)

    near, around = (
        mean(np.maximum(at - reach, bounds[piece]), np.minimum(at + reach + 1, bounds[piece + 1]))
        for reach in (3, 14)
    )
    return near, around, mean(bounds[:-1], bounds[1:])


def _form(history: History, scored: Ints) -> list[np.ndarray]:
    rows = history.rows
    piece, length, content = rows.piece[scored], rows.length[scored], rows.content[scored]
    from_start, to_end = scored - rows.first_row[piece], rows.first_row[piece + 1] - 1 - scored
    declares = np.zeros(len(rows), bool)
    declares[history.declarations.row] = True
    first, last = rows.bytes[content], rows.bytes[content + length - 1]
    is_import = np.isin(rows.load(content, np.minimum(length, 4)).astype(np.intp), _IMPORTS)
    is_blank = np.append(rows.length == 0, True)
    return [
        np.log1p(length),
        length >= MIN_LINE_BYTES,
        np.log1p(from_start),
        np.log1p(to_end),
        np.log1p(np.minimum(rows.line[scored], 2000)),
        from_start / np.maximum(from_start + to_end, 1),
        np.log1p(content - rows.body[scored]),
        rows.weight[scored] / (rows.next[scored] - rows.body[scored]) / 10,
        rows.body[scored] > rows.start[scored],
        is_blank[scored - 1],
        is_blank[scored + 1],
        declares[scored],
        is_import,
        *(np.isin(np.arange(256), list(group))[first] for group in _OPENINGS),
        *(np.isin(np.arange(256), list(group))[last] for group in _CLOSINGS),
    ]


def _describe_names(history: History, names: Ints, uses: Ints, last_use: Ints) -> Floats:
    words = history.words
    is_declared = np.zeros(words.count + 1, bool)
    is_declared[history.declarations.word] = True
    start = words.start[words.example[names]]
    return np.column_stack(
        [
            np.log1p(uses[:, 2:]),
            np.log1p(last_use[:, 2:]),
            np.log1p(words.length[words.example[names]]),
            history.rows.bytes[start - 1] == ord("/"),
            history.rows.bytes[start - 1] == ord("."),
            history.rows.bytes[start + words.length[words.example[names]]] == ord("("),
            *(
                flags[names]
                for flags in (
                    is_declared,
                    words.has_extension,
                    words.is_camel,
                    words.has_lower,
                    words.is_capitalised,
                    words.begins_with_letter,
                )
            ),
        ]
    ).astype(np.float32)
