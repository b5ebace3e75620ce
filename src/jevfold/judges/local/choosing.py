"""Turn expected uses into an order of rows: the most use for each token first.

A line or a name is worth its use once, however often it appears, so each is credited to the one
row that is the best buy anyway. Rows come in paragraphs, because an edit needs a passage unbroken;
a row that is worth a label of its own may also come alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jevfold.core.history import History
from jevfold.core.rows import Ints
from jevfold.core.shells import HEADER_TOKENS, LABEL_TOKENS, shells_of
from jevfold.core.tokens import WEIGHT_PER_TOKEN
from jevfold.judges.local.features import Features, Uses

P = dict(
    minp=5,
    maxp=14,
    rounds=3,
    ew=1.7,
    lw=1.0,
    nw=1.0,
    single=0.3,
    smooth=0.25,
    share=0.5,
    plabel=0.5,
    mx=0.5,
    close=0.0,
)
Reals = np.ndarray


class Order(NamedTuple):
    priority: Reals
    """For each row of the history: its use for each token, as it would be bought."""
    unit_uses: Reals
    """For lines, edits and names: what each unit is expected to meet."""


def order_rows(
    history: History, features: Features, uses: Uses, unit_weights: Sequence[float] | None = None
) -> Order:
    market = _Market(history, unit_weights)
    rows, scored = history.rows, features.rows
    edit = np.zeros(len(rows))
    edit[scored] = uses.edit * P["ew"]

    open_rows = scored[features.line_is_open]
    line = rows.identity[open_rows]
    line_use = np.zeros(int(line.max(initial=0)) + 1)
    np.maximum.at(line_use, line, uses.line[features.line_is_open].astype(np.float64))
    mean_use = np.bincount(line, uses.line[features.line_is_open], len(line_use)) / np.maximum(
        np.bincount(line, minlength=len(line_use)), 1
    )
    line_use = P["mx"] * line_use + (1 - P["mx"]) * mean_use
    key = np.concatenate([line, features.mention_name + len(line_use)])
    holder = np.concatenate([open_rows, scored[features.mention_row]])
    key_use = np.concatenate([line_use * P["lw"], uses.name * P["nw"]])

    credit = key_use[key] / np.bincount(key)[key] ** P["share"]
    own = np.bincount(holder, credit, len(rows))
    priority = market.priorities(own, edit)
    for _ in range(P["rounds"] - 1):
        # The newest of the best holders: a row number in the low bits breaks ties.
        bids = (priority.astype(np.float32).view(np.int32).astype(np.int64) << 32)[holder] + holder
        best = np.full(len(key_use), -1, np.int64)
        np.maximum.at(best, key, bids)
        held = best >= 0
        own = np.bincount(best[held] & 0xFFFFFFFF, key_use[held], len(rows))
        priority = market.priorities(own, edit)
    unit_of_row = history.unit_of_piece[rows.piece]
    is_line = np.flatnonzero(held) < len(line_use)
    unit_of_key, units = unit_of_row[best[held] & 0xFFFFFFFF], len(history.units)
    unit_uses = [
        np.bincount(unit_of_key, key_use[held] * is_line, units),
        np.bincount(unit_of_row, edit, units),
        np.bincount(unit_of_key, key_use[held] * ~is_line, units),
    ]
    return Order(priority, np.array(unit_uses))


class _Market:
    """What rows cost: their tokens, a label for each run, a marker, and their call's frame."""

    def __init__(self, history: History, unit_weights: Sequence[float] | None) -> None:
        rows, shells = history.rows, shells_of(history)
        self._piece, self._unit = rows.piece, history.unit_of_piece[rows.piece]
        self._weight = 1.0 if unit_weights is None else np.array(unit_weights)[self._unit]
        self._unit_cost = np.array(shells.unit_tokens, np.float64)
        tokens = np.array(history.piece_tokens)
        is_argument = np.array([piece.kind == "argument" for piece in history.pieces])
        # A short argument is cheaper whole than as a marker and passages.
        is_atom = np.array([not piece.divisible for piece in history.pieces])
        is_atom |= is_argument & (tokens < 3 * HEADER_TOKENS)
        is_free = np.zeros(len(tokens), bool)
        is_free[shells.whole_pieces] = True
        self._piece_cost = HEADER_TOKENS * (is_argument & ~is_atom)
        self._tokens = rows.weight / WEIGHT_PER_TOKEN
        scale = np.where(is_atom, 1 - np.array(shells.piece_tokens) / np.maximum(tokens, 1), 1)
        self._cost = np.maximum(self._tokens * (scale * ~is_free)[rows.piece], 1e-3)
        self._label = LABEL_TOKENS * ~(is_atom | is_free)[rows.piece]
        self._may_be_alone = ~is_atom[rows.piece]
        self._starts = _paragraph_starts(history, ~self._may_be_alone)
        self._paragraph = np.repeat(
            np.arange(len(self._starts)), np.diff(self._starts, append=len(rows))
        )
        targets = [unit.target_piece for unit in history.calls if unit.target_piece >= 0]
        self._targets = rows.first_row[np.array(targets, np.intp)]
        piece = rows.piece[self._starts]
        self._joined = piece[1:] == piece[:-1]

    def priorities(self, own: Reals, edit: Reals) -> Reals:
        paragraph, cost = self._paragraph, self._cost
        label = self._label[self._starts] * P["plabel"]
        alone = self._may_be_alone * (own + P["single"] * edit) / (cost + self._label)

        def sums(values: Reals) -> Reals:
            return np.add.reduceat(values, self._starts)

        edit_use, tokens = sums(edit), sums(cost)
        density = edit_use / (tokens + label)
        left = np.concatenate([density[:1], np.where(self._joined, density[:-1], density[1:])])
        right = np.concatenate([np.where(self._joined, density[1:], density[:-1]), density[-1:]])
        edit_use = ((1 - 2 * P["smooth"]) * density + P["smooth"] * (left + right)) * (
            tokens + label
        )
        together = (edit_use + sums(own)) / (tokens + label)
        for _ in range(2):  # rows that are bought alone first add nothing to their paragraph
            rest = alone <= together[paragraph]
            rest_tokens = sums(cost * rest)
            together = np.minimum(
                together, (edit_use + sums(own * rest)) / np.maximum(rest_tokens + label, 1e-3)
            )
        if P["close"]:
            lo = np.concatenate([[0], together[:-1] * self._joined])
            hi = np.concatenate([together[1:] * self._joined, [0]])
            together = together + P["close"] * np.maximum(np.minimum(lo, hi) - together, 0)
        priority = np.maximum(alone, together[paragraph])
        cost = cost + self._label * (alone > together[paragraph])
        priority = _with_opening(priority, cost, self._piece, self._piece_cost)
        priority = _with_opening(priority, cost, self._unit, self._unit_cost)
        listed = own[self._targets] / (self._tokens[self._targets] + 1)
        priority[self._targets] = np.maximum(priority[self._targets], listed)
        return priority * self._weight


def _with_opening(priority: Reals, cost: Reals, group: Ints, opening: Reals) -> Reals:
    """No row is a better buy than the best set of its group's rows, with the group's own cost."""
    use, rate = priority * cost, np.zeros(len(opening))
    for _ in range(4):  # Dinkelbach's iteration, which converges from below in a few steps
        taken = priority >= rate[group]
        spent = np.bincount(group, cost * taken, len(opening)) + opening
        rate = np.maximum(
            rate, np.bincount(group, use * taken, len(opening)) / np.maximum(spent, 1e-3)
        )
    return np.minimum(priority, np.where(opening > 0, rate, np.inf)[group])


def _paragraph_starts(history: History, is_atom: np.ndarray) -> Ints:
    """Break after blank lines, but not into crumbs; split what runs long without one."""
    rows = history.rows
    at = np.arange(len(rows))
    is_start = np.zeros(len(rows), bool)
    is_start[rows.first_row[:-1]] = True
    after_blank = np.flatnonzero((rows.length[:-1] == 0) & (rows.length[1:] > 0)) + 1
    stride = (after_blank - rows.first_row[rows.piece[after_blank]]) // P["minp"]
    is_first_in_stride = np.diff(stride, prepend=-1) != 0
    is_start[after_blank[is_first_in_stride & (stride > 0)]] = True
    weight = np.cumsum(np.maximum(rows.weight, 12 * WEIGHT_PER_TOKEN)) - np.maximum(
        rows.weight, 12 * WEIGHT_PER_TOKEN
    )
    since = (weight - weight[np.maximum.accumulate(at * is_start)]) // (
        P["maxp"] * 14 * WEIGHT_PER_TOKEN
    )
    is_start[1:] |= since[1:] > since[:-1]
    is_start &= ~is_atom
    is_start[rows.first_row[:-1]] = True
    return np.flatnonzero(is_start)
