"""Predict uses, order the rows by use for each token, and hand the order to the planner as spans.

A line or a name is worth its use once, however often it appears. So it is first shared among the
rows that hold it, and then credited to the one that is the best buy anyway.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from jevfold.core.history import History
from jevfold.core.ranking import Ranking, Span, Verdict, shifted
from jevfold.core.text.rows import Bools, Ints, Reals, dense_ids, mix, sums_by
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN
from jevfold.judges.local.features import Features, Uses, extract
from jevfold.judges.local.merits import Credits, merits
from jevfold.judges.local.model import Model, shipped_model
from jevfold.judges.local.roles import Role
from jevfold.judges.local.value_per_token import ValuePerToken

_PASSAGE_ROWS = 8
_CANNOT_BE_HAD_AGAIN = 1.25


class Order(NamedTuple):
    priority: Reals
    """For each row of the history: its use for each token, as it would be bought."""
    unit_uses: Reals
    """For lines, edits and names: what each unit is expected to meet."""
    credits: Credits


def order_rows(
    history: History, features: Features, uses: Uses, unit_weights: Sequence[float] | None = None
) -> Order:
    rows, scored, values = history.rows, features.rows, ValuePerToken(history)
    unit_of_row = history.unit_of_piece[rows.piece]
    weight = np.where(features.cast.playing(Role.OUTPUT, Role.REPORT), _CANNOT_BE_HAD_AGAIN, 1.0)
    if unit_weights is not None:
        weight *= np.array(unit_weights)[history.unit_of_piece]
    weight = weight[rows.piece]
    edit = np.zeros(len(rows))
    edit[scored] = uses.edit * ~_is_copied_later(rows.identity[scored], features.row_piece)

    is_open = features.line_share > 0
    line = rows.identity[scored[is_open]]
    line_use = sums_by(line, (uses.line * features.line_share)[is_open])
    key = np.concatenate([line, features.mention_name + len(line_use)])
    holder = np.concatenate([scored[is_open], scored[features.mention_row]])
    key_use = np.concatenate([line_use, uses.name])

    shares = key_use[key] / np.bincount(key)[key]
    priority = weight * values.priorities(sums_by(holder, shares, len(rows)), edit)
    best = _best_holders(priority, key, holder, len(key_use))
    priority = weight * values.priorities(sums_by(best, key_use, len(rows)), edit)

    unit, lines, units = unit_of_row[best], len(line_use), len(history.units)
    unit_uses = [
        sums_by(unit[:lines], line_use, units),
        sums_by(unit_of_row, edit, units),
        sums_by(unit[lines:], uses.name, units),
    ]
    credits = Credits(best[:lines], line_use, best[lines:], key_use[lines:], features.names, edit)
    return Order(priority, np.array(unit_uses), credits)


def _is_copied_later(line: Ints, piece: Ints) -> Bools:
    """Whether a row is in a passage that a later piece holds too, which serves an edit as well."""
    hashes = np.zeros(len(line), np.uint64)
    for shift in range(_PASSAGE_ROWS):
        hashes = mix(hashes, np.roll(line, -shift).astype(np.uint64))
    reach = _PASSAGE_ROWS - 1
    starts = np.flatnonzero(piece[:-reach] == piece[reach:])
    passage = dense_ids(hashes[starts])
    newest = np.zeros(len(starts), np.intp)
    newest[passage] = piece[starts]  # the last wins
    is_copied = np.zeros(len(line), bool)
    is_copied[starts[newest[passage] > piece[starts], None] + np.arange(_PASSAGE_ROWS)] = True
    return is_copied


def _best_holders(priority: Reals, key: Ints, holder: Ints, keys: int) -> Ints:
    """The newest of each key's best rows: a row's number in the low bits breaks ties."""
    bids = (priority.astype(np.float32).view(np.int32).astype(np.int64) << 32)[holder] + holder
    best = np.zeros(keys, np.int64)
    np.maximum.at(best, key, bids)
    return (best & 0xFFFFFFFF).astype(np.intp)


_DEFAULT_ROOM = 60_000
_OFFERED_ROOMS = 2  # some spans will not fit, and some are bought by rule already
_EXTRA_SPANS = 50
_REASONS = ("holds lines likely to be written again", "likely to be edited", "holds names in use")
_NO_USE = "nothing in it is likely to be used again"
_LEAST_SCORE = 0.01
_HALF_SCORE_USE = 0.01


@dataclass(frozen=True)
class LocalJudge:
    model: Model | None = None
    """None means the shipped one."""
    unit_weights: Callable[[History], Sequence[float]] | None = None
    """A factor for the value of each unit's passages."""
    warnings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "local"

    def rank(self, history: History, room: int | None) -> Ranking:
        newest = history.newest
        if not newest.calls:
            return Ranking([], {}, self.name)
        features, older = extract(newest), len(history.units) - len(newest.units)
        uses = (self.model or shipped_model()).uses(features)
        weights = self.unit_weights(history)[older:] if self.unit_weights else None
        order = order_rows(newest, features, uses, weights)
        ranking = ranking_of(newest, order, room)
        verdicts = {number + older: verdict for number, verdict in ranking.verdicts.items()}
        spans = shifted(ranking.spans, history)
        why = partial(merits, history, order.credits)
        return Ranking(spans, verdicts, self.name, warnings=self.warnings, merits=why)


def ranking_of(history: History, order: Order, room: int | None) -> Ranking:
    rows, priority = history.rows, order.priority
    is_start = np.concatenate([[True], priority[1:] != priority[:-1]])
    is_start[rows.first_row[:-1]] = True
    starts = np.flatnonzero(is_start)
    ends = np.append(starts[1:], len(rows))
    best = np.argsort(priority[starts], kind="stable")[::-1][: np.count_nonzero(priority[starts])]
    tokens = np.cumsum(np.add.reduceat(rows.weight, starts)[best]) / WEIGHT_PER_TOKEN
    offered = _OFFERED_ROOMS * (_DEFAULT_ROOM if room is None else room)
    best = best[: np.searchsorted(tokens, offered) + _EXTRA_SPANS]

    # A score is the unit's expected share of coming needs, squeezed into 0 to 1.
    total = order.unit_uses.sum(axis=0)
    scores = (total / (total + _HALF_SCORE_USE)).round(3).tolist()
    reasons = [
        _REASONS[kind] if score >= _LEAST_SCORE else _NO_USE
        for kind, score in zip(order.unit_uses.argmax(axis=0).tolist(), scores, strict=True)
    ]
    units = history.unit_of_piece[rows.piece[starts[best]]].tolist()
    spans = list(map(Span, starts[best].tolist(), ends[best].tolist(), (reasons[u] for u in units)))
    verdicts = {u.number: Verdict(scores[u.number], reasons[u.number]) for u in history.calls}
    return Ranking(spans, verdicts, "local")
