"""What rows cost, and so how good a buy each is.

Rows come in paragraphs, because an edit needs a passage unbroken. A row that is worth a label of
its own may also come alone. The first purchase in a piece pays for its marker, and the first in a
call pays for the call.
"""

import numpy as np

from jevfold.core.agents.tools import CODE_KEYS, COMMAND_KEYS, PATCH_KEYS
from jevfold.core.costs import HEADER_TOKENS, LABEL_TOKENS, shells_of
from jevfold.core.history import History
from jevfold.core.text.rows import Bools, Ints, Reals
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN

_SHORTEST_PARAGRAPH_ROWS = 10
_LONGEST_PARAGRAPH_TOKENS = 336
_LEAST_ROW_TOKENS = 12
_EDITS_OF_ONE_ROW = 0.5
_EDITS_INTO_NEIGHBOUR = 0.2
_LABELS_PER_PARAGRAPH = 0.5  # the others join a neighbour
# Lone rows are hard to read, and those of a script mislead, so they pay for more than one label.
_LONE_ROW_LABELS, _LONE_ROW_OF_SCRIPT_LABELS = 1.7, 5
_SCRIPT_KEYS = frozenset((*COMMAND_KEYS, *PATCH_KEYS, *CODE_KEYS))
_TINY = 1e-3
_TIE_BREAK = 1e-6


class ValuePerToken:
    def __init__(self, history: History) -> None:
        rows, shells = history.rows, shells_of(history)
        tokens = np.array(history.piece_tokens)
        is_argument = np.array([piece.kind == "argument" for piece in history.pieces])
        # A short argument is cheaper whole than as a marker and passages.
        is_atom = np.array([not piece.divisible for piece in history.pieces])
        is_atom |= is_argument & (tokens < 3 * HEADER_TOKENS)
        is_free = np.zeros(len(tokens), bool)
        is_free[shells.whole_pieces] = True
        unpaid = np.where(is_atom, 1 - np.array(shells.piece_tokens) / np.maximum(tokens, 1), 1)

        self._piece, self._unit = rows.piece, history.unit_of_piece[rows.piece]
        self._piece_cost = HEADER_TOKENS * (is_argument & ~is_atom)
        self._unit_cost = np.array(shells.unit_tokens)
        self._tokens = rows.weight / WEIGHT_PER_TOKEN
        self._cost = np.maximum(self._tokens * (unpaid * ~is_free)[rows.piece], _TINY)
        self._label = LABEL_TOKENS * ~(is_atom | is_free)[rows.piece]
        self._may_be_alone = ~is_atom[rows.piece]
        is_script = np.array([piece.name in _SCRIPT_KEYS for piece in history.pieces])
        labels = np.where(is_script, _LONE_ROW_OF_SCRIPT_LABELS, _LONE_ROW_LABELS)[rows.piece]
        self._cost_alone = self._cost + labels * self._label
        self._starts = _paragraph_starts(history, self._may_be_alone)
        self._sizes = np.diff(self._starts, append=len(rows))
        self._joined = np.diff(rows.piece[self._starts]) == 0
        targets = [unit.target_piece for unit in history.calls if unit.target_piece >= 0]
        self._targets = rows.first_row[np.array(targets, np.intp)]

    def priorities(self, own: Reals, edit: Reals) -> Reals:
        """Use for each token. `own` is a row's by itself, and `edit` only with its neighbours."""
        alone = self._may_be_alone * (own + _EDITS_OF_ONE_ROW * edit) / self._cost_alone
        together = self._together(own, edit, alone)
        cost = self._cost + self._label * (alone > together)
        bare = np.maximum(alone, together)
        priority = _with_opening(bare, cost, self._piece, self._piece_cost)
        priority = _with_opening(priority, cost, self._unit, self._unit_cost)
        # Rows that share an opening stay in order, so the best are bought if not all fit.
        priority += _TIE_BREAK * bare
        listed = own[self._targets] / (self._tokens[self._targets] + 1)  # in a ledger note
        priority[self._targets] = np.maximum(priority[self._targets], listed)
        return priority

    def _together(self, own: Reals, edit: Reals, alone: Reals) -> Reals:
        def sums(values: Reals) -> Reals:
            return np.add.reduceat(values, self._starts)

        label = self._label[self._starts] * _LABELS_PER_PARAGRAPH
        tokens = sums(self._cost) + label
        density = sums(edit) / tokens
        before = np.append(density[0], np.where(self._joined, density[:-1], density[1:]))
        after = np.append(np.where(self._joined, density[1:], density[:-1]), density[-1])
        edit_use = (density + _EDITS_INTO_NEIGHBOUR * (before + after - 2 * density)) * tokens
        rate = (edit_use + sums(own)) / tokens
        for _ in range(2):  # rows that are bought alone first add nothing to their paragraph
            rest = alone <= np.repeat(rate, self._sizes)
            rest_tokens = np.maximum(sums(self._cost * rest) + label, _TINY)
            rate = np.minimum(rate, (edit_use + sums(own * rest)) / rest_tokens)
        # A gap of one paragraph is closed.
        between = np.minimum(rate[:-2] * self._joined[:-1], rate[2:] * self._joined[1:])
        rate[1:-1] = np.maximum(rate[1:-1], between)
        return np.repeat(rate, self._sizes)


def _with_opening(priority: Reals, cost: Reals, group: Ints, opening: Ints) -> Reals:
    """No row is a better buy than the best set of its group's rows, with the group's own cost."""
    rate = np.zeros(len(opening))
    taken = np.flatnonzero((opening > 0)[group] & (priority > 0))
    for _ in range(4):  # Dinkelbach's iteration, which converges from below in a few steps
        owner, paid, worth = group[taken], cost[taken], priority[taken]
        spent = np.maximum(np.bincount(owner, paid, len(opening)) + opening, _TINY)
        rate = np.maximum(rate, np.bincount(owner, paid * worth, len(opening)) / spent)
        taken = taken[worth >= rate[owner]]
    return np.minimum(priority, np.where(opening > 0, rate, np.inf)[group])


def _paragraph_starts(history: History, is_divisible: Bools) -> Ints:
    """Break after blank lines, but not into crumbs; split what runs long without one."""
    rows = history.rows
    is_start = np.zeros(len(rows), bool)
    is_start[rows.first_row[:-1]] = True
    after_blank = np.flatnonzero((rows.length[:-1] == 0) & (rows.length[1:] > 0)) + 1
    stride = (after_blank - rows.first_row[rows.piece[after_blank]]) // _SHORTEST_PARAGRAPH_ROWS
    is_start[after_blank[(np.diff(stride, prepend=-1) != 0) & (stride > 0)]] = True
    weight = np.maximum(rows.weight, _LEAST_ROW_TOKENS * WEIGHT_PER_TOKEN)
    before = np.cumsum(weight) - weight
    since_start = before - np.maximum.accumulate(before * is_start)
    is_start[1:] |= np.diff(since_start // (_LONGEST_PARAGRAPH_TOKENS * WEIGHT_PER_TOKEN)) > 0
    is_start &= is_divisible
    is_start[rows.first_row[:-1]] = True
    return np.flatnonzero(is_start)
