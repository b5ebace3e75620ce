"""What rows cost, and so how good a buy each is.

Rows come in paragraphs, because an edit needs a passage unbroken. A row that is worth a label of
its own may also come in a short passage, but never alone: a lone line is hard to make sense of.
The first purchase in a call pays for its entry.
"""

import numpy as np

from jevfold.core.agents.tools import CODE_KEYS, COMMAND_KEYS, PATCH_KEYS
from jevfold.core.costs import LABEL_TOKENS, costs_of
from jevfold.core.history import History
from jevfold.core.text.rows import Bools, Ints, Reals
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN

_SHORTEST_PARAGRAPH_ROWS = 10
_LONGEST_PARAGRAPH_TOKENS = 336
_LEAST_ROW_TOKENS = 12
_SHORT_PASSAGE_ROWS = 3
_EDITS_OF_FEW_ROWS = 0.6
_EDITS_INTO_NEIGHBOUR = 0.2
_LABELS_PER_PARAGRAPH = 0.5  # the others join a neighbour
_LABELS_IN_SCRIPT = 5  # a few lines of a script mislead
_SCRIPT_KEYS = frozenset((*COMMAND_KEYS, *PATCH_KEYS, *CODE_KEYS))
_SHORT_ARGUMENT_TOKENS = 66  # read whole or not at all
_CALLS_SURE_OF_AN_ENTRY = 6
_JUST_BELOW = 0.999
_TINY = 1e-3
_TIE_BREAK = 1e-6


class ValuePerToken:
    def __init__(self, history: History) -> None:
        rows, costs = history.rows, costs_of(history)
        is_argument = np.array([piece.kind == "argument" for piece in history.pieces])
        is_atom = np.array([not piece.divisible for piece in history.pieces])
        is_atom |= is_argument & (np.array(history.piece_tokens) < _SHORT_ARGUMENT_TOKENS)
        is_unlabelled = np.zeros(len(is_atom), bool)
        targets = [unit.target_piece for unit in history.calls if unit.target_piece >= 0]
        is_unlabelled[[*costs.in_entry, *targets]] = True
        is_divisible = ~(is_atom | is_unlabelled)[rows.piece]

        self._unit = history.unit_of_piece[rows.piece]
        self._unit_cost = np.array(costs.entry)
        self._unit_cost[[unit.number for unit in history.calls[-_CALLS_SURE_OF_AN_ENTRY:]]] = 0
        self._may_be_shown = ~costs.withheld
        self._cost = np.maximum(costs.rows, _TINY)
        self._label = LABEL_TOKENS * ~is_unlabelled[rows.piece]
        self._follows = np.diff(rows.piece, prepend=-1) == 0

        self._short_starts = _short_passage_starts(history, is_divisible & self._may_be_shown)
        is_script = np.array([piece.name in _SCRIPT_KEYS for piece in history.pieces])
        labels = np.where(is_script[rows.piece[self._short_starts]], _LABELS_IN_SCRIPT, 1)
        self._short_cost = self._in_short_passages(self._cost) + labels * LABEL_TOKENS
        self._starts = _paragraph_starts(history, is_divisible)
        self._sizes = np.diff(self._starts, append=len(rows))
        self._joined = np.diff(rows.piece[self._starts]) == 0

    def priorities(self, own: Reals, edit: Reals) -> Reals:
        """Use for each token. `own` is a row's by itself, and `edit` only with its neighbours."""
        own, edit = own * self._may_be_shown, edit * self._may_be_shown
        apart = self._apart(own + _EDITS_OF_FEW_ROWS * edit)
        together = self._together(own, edit, apart)
        cost = self._cost + self._label * (apart > together) / _SHORT_PASSAGE_ROWS
        bare = np.maximum(apart, together) * self._may_be_shown
        priority = _with_opening(bare, cost, self._unit, self._unit_cost)
        # Rows that share an entry stay in order, so the best are bought if not all fit.
        priority += _TIE_BREAK * bare
        return priority

    def _in_short_passages(self, values: Reals) -> Reals:
        before = np.concatenate([[0], np.cumsum(values)])
        sums: Reals = before[self._short_starts + _SHORT_PASSAGE_ROWS] - before[self._short_starts]
        return sums

    def _apart(self, use: Reals) -> Reals:
        """For each row, the rate of the short passage that holds it, or that it can join."""
        rate = np.zeros(len(use))
        rate[self._short_starts] = self._in_short_passages(use) / self._short_cost
        # Of the passages that overlap, only the best is offered, so that none is bought in part.
        is_best = np.ones(len(rate), bool)
        for shift in range(1, _SHORT_PASSAGE_ROWS):
            is_best &= (rate >= np.roll(rate, shift)) & (rate > np.roll(rate, -shift))
        rate *= is_best
        best = np.maximum.reduce([np.roll(rate, shift) for shift in range(_SHORT_PASSAGE_ROWS)])
        beside = np.maximum(np.roll(best, 1) * self._follows, np.roll(best * self._follows, -1))
        apart: Reals = np.maximum(best, np.minimum(beside * _JUST_BELOW, use / (self._cost + 1)))
        return apart

    def _together(self, own: Reals, edit: Reals, apart: Reals) -> Reals:
        def sums(values: Reals) -> Reals:
            return np.add.reduceat(values, self._starts)

        label = self._label[self._starts] * _LABELS_PER_PARAGRAPH
        tokens = sums(self._cost) + label
        density = sums(edit) / tokens
        before = np.append(density[0], np.where(self._joined, density[:-1], density[1:]))
        after = np.append(np.where(self._joined, density[1:], density[:-1]), density[-1])
        edit_use = (density + _EDITS_INTO_NEIGHBOUR * (before + after - 2 * density)) * tokens
        rate = (edit_use + sums(own)) / tokens
        for _ in range(2):  # rows that are bought apart first add nothing to their paragraph
            rest = apart <= np.repeat(rate, self._sizes)
            rest_tokens = np.maximum(sums(self._cost * rest) + label, _TINY)
            rate = np.minimum(rate, (edit_use + sums(own * rest)) / rest_tokens)
        # A gap of one paragraph is closed.
        between = np.minimum(rate[:-2] * self._joined[:-1], rate[2:] * self._joined[1:])
        rate[1:-1] = np.maximum(rate[1:-1], between)
        return np.repeat(rate, self._sizes)


def _with_opening(priority: Reals, cost: Reals, group: Ints, opening: Reals) -> Reals:
    """No row is a better buy than the best set of its group's rows, with the group's own cost."""
    rate = np.zeros(len(opening))
    taken = np.flatnonzero((opening > 0)[group] & (priority > 0))
    for _ in range(4):  # Dinkelbach's iteration, which converges from below in a few steps
        owner, paid, worth = group[taken], cost[taken], priority[taken]
        spent = np.maximum(np.bincount(owner, paid, len(opening)) + opening, _TINY)
        rate = np.maximum(rate, np.bincount(owner, paid * worth, len(opening)) / spent)
        taken = taken[worth >= rate[owner]]
    return np.minimum(priority, np.where(opening > 0, rate, np.inf)[group])


def _short_passage_starts(history: History, may_join: Bools) -> Ints:
    """Every run of so many rows of one piece that begins and ends with text."""
    rows = history.rows
    first = np.arange(max(0, len(rows) - _SHORT_PASSAGE_ROWS + 1))
    last = first + _SHORT_PASSAGE_ROWS - 1
    is_passage = (rows.piece[first] == rows.piece[last]) & (
        rows.length[first] * rows.length[last] > 0
    )
    for shift in range(_SHORT_PASSAGE_ROWS):
        is_passage &= may_join[first + shift]
    return np.flatnonzero(is_passage)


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
