"""Predict uses, order the rows by them, and hand the order to the planner as spans."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from jevfold.core.history import History
from jevfold.core.ranking import Ranking, Span, Verdict
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN
from jevfold.judges.local.choosing import Order, order_rows
from jevfold.judges.local.features import extract
from jevfold.judges.local.model import Model, shipped_model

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

    @property
    def name(self) -> str:
        return "local"

    def rank(self, history: History, room: int | None) -> Ranking:
        if not history.calls:
            return Ranking([], {}, self.name)
        features = extract(history)
        uses = (self.model or shipped_model()).uses(features)
        weights = self.unit_weights(history) if self.unit_weights else None
        return ranking_of(history, order_rows(history, features, uses, weights), room)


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
