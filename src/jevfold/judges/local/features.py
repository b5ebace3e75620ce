"""Numbers that describe each row and each name of the tool traffic. No text reaches the model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jevfold.core.history import History
from jevfold.core.text.rows import Bools, Floats, Ints
from jevfold.judges.local import row_features
from jevfold.judges.local.heat import Heat
from jevfold.judges.local.network import Inputs, as_inputs
from jevfold.judges.local.piece_features import Calls, piece_features
from jevfold.judges.local.roles import NEVER, PROSE, TOOL_ROLES, Cast, Role, cast_of

FEATURES_VERSION = 2
"""Raise it with any change to the features: weights fit one version only."""
_MOST_ROWS = 24_000
"""About half a million tokens. Past that, very old pieces are left to the planner's own order."""
_SAMPLED_BYTES = 16


class Uses(NamedTuple):
    """The share of the agent's coming needs that each row or name meets, or is expected to."""

    line: Floats
    edit: Floats
    name: Floats


@dataclass
class Features:
    cast: Cast
    of_pieces: Inputs
    rows: Ints
    """The rows of tool traffic that hold text, and are not too old to be scored."""
    row_piece: Ints
    of_rows: Inputs
    line_share: Floats
    """For each of those rows: 1 over its line's copies; 0 if it is short, or in prose anyway."""
    names: Ints
    """The ids of names that stand in tool traffic alone."""
    name_piece: Ints
    of_names: Inputs
    """Each name's own features, and those of the row that mentions it last."""
    mention_row: Ints
    mention_name: Ints
    """For each mention of such a name: its index in `rows`, and in `names`."""


def extract(history: History) -> Features:
    rows, words = history.rows, history.words
    cast = cast_of(history)
    calls, heat = Calls(history, cast), Heat(history, cast)
    scored = np.flatnonzero((cast.role < TOOL_ROLES)[rows.piece] & (rows.length > 0))
    if len(scored) > _MOST_ROWS:
        scored = _lately_in_use(history, calls, heat, scored)
    piece = rows.piece[scored]

    repeats, shared = row_features.repeats(history, cast, scored)
    more = [
        *shared,
        *row_features.quotations(history, cast, scored),
        *row_features.likenesses(history, cast, scored),
        row_features.references(history, cast, calls, scored),
    ]
    signals = row_features.signals_of_rows(history, heat, scored, more)
    around, overall = row_features.neighbourhoods(signals, piece, len(history.pieces))
    of_rows = np.hstack([*around, as_inputs([*repeats, *row_features.form(history, scored)])])
    of_pieces = np.hstack([overall, as_inputs(piece_features(history, cast, calls, heat))])

    index_of_row = np.full(len(rows), -1)
    index_of_row[scored] = np.arange(len(scored))
    mentions = np.flatnonzero(heat.is_open_name[words.id])
    mentions = mentions[index_of_row[words.row[mentions]] >= 0]
    mention_row = index_of_row[words.row[mentions]]
    is_mentioned = np.bincount(words.id[mentions], minlength=words.count) > 0
    names = np.flatnonzero(is_mentioned)
    mention_name = (np.cumsum(is_mentioned) - 1)[words.id[mentions]]
    last_row = np.zeros(len(names), np.intp)
    last_row[mention_name] = mention_row  # the last wins
    own = as_inputs(_name_features(history, cast, heat, names))
    of_names = np.hstack([own, of_rows[last_row]])
    return Features(
        cast,
        of_pieces,
        scored,
        piece,
        of_rows,
        _line_shares(history, cast, scored),
        names,
        piece[last_row],
        of_names,
        mention_row,
        mention_name,
    )


def _lately_in_use(history: History, calls: Calls, heat: Heat, scored: Ints) -> Ints:
    """Leave out the very old pieces whose file, command and names were used longest ago."""
    rows, words = history.rows, history.words
    age = calls.last_age(calls.is_call, calls.subject)[history.unit_of_piece]
    named = np.flatnonzero((words.is_name & (heat.last_named < NEVER))[words.id])
    np.minimum.at(age, rows.piece[words.row[named]], heat.last_named[words.id[named]].astype(int))
    is_chosen = calls.age[history.unit_of_piece] < NEVER
    age[is_chosen] = -1
    order = np.lexsort((-np.arange(len(age)), age))
    sizes = np.bincount(rows.piece[scored], minlength=len(age))[order]
    is_chosen[order] |= np.cumsum(sizes) - sizes < _MOST_ROWS
    return scored[is_chosen[rows.piece[scored]]]


def _line_shares(history: History, cast: Cast, scored: Ints) -> Floats:
    rows = history.rows
    line = rows.identity[scored]
    in_prose: Bools = np.zeros(len(rows), bool)
    in_prose[rows.identity[cast.playing(*PROSE)[rows.piece]]] = True
    is_open = (rows.length[scored] >= row_features.MIN_LINE_BYTES) & ~in_prose[line]
    return (is_open / np.bincount(line)[line]).astype(np.float32)


def _name_features(history: History, cast: Cast, heat: Heat, names: Ints) -> list[np.ndarray]:
    words, text = history.words, history.rows.bytes
    is_declared = np.zeros(words.count + 1, bool)
    is_declared[history.declarations.word] = True
    start, length = words.start[words.example[names]], words.length[words.example[names]]
    flags = is_declared, words.has_extension, words.is_camel, words.has_lower, words.is_capitalised
    first, before, after = heat.first_piece[names], text[start - 1], text[start + length]
    sample = text[start + np.minimum(np.arange(_SAMPLED_BYTES)[:, None], length - 1)]
    return [
        *(2 * np.log1p(count[names]) for count in (heat.written, heat.shown)),
        np.log1p(cast.age[first]),
        *(cast.role[first] == np.arange(Role.PATH)[:, None]),
        *np.log1p(heat.uses[2:, names]),
        *np.log1p(heat.last_use[2:, names]),
        *(np.sqrt(stems[names]) for stems in heat.of_stems),
        np.log1p(length),
        2 * (sample - ord("0") < 10).mean(axis=0),
        *((sample == byte).any(axis=0) for byte in b"-_"),
        *(before == byte for byte in b'/.`" ('),
        *(after == byte for byte in b'(:/=."'),
        *(flag[names] for flag in (*flags, words.begins_with_letter)),
    ]
