"""Predict uses, order the rows by them, and hand the order to the planner as spans."""

import numpy as np

from jevfold.core.history import History
from jevfold.core.ranking import Ranking, Span, Verdict
from jevfold.core.tokens import WEIGHT_PER_TOKEN
from jevfold.judges.local.choosing import Uses, priorities
from jevfold.judges.local.features import Features, extract

_DEFAULT_ROOM = 60_000
_OFFERED_ROOMS = 2
"""Spans are offered for twice the room, as some will not fit and some are bought by rule."""
_REASON = "likely to be used again"


class LocalJudge:
    name = "local"

    def uses(self, features: Features) -> Uses:
        prior = (1e-3 / (3 + features.pieces.age[self._h.rows.piece[features.rows]])).astype(np.float32)
        return Uses(prior, prior, np.full(len(features.names), 1e-5, np.float32))

    def rank(self, history: History, room: int | None) -> Ranking:
        if not history.calls:
            return Ranking([], {}, self.name)
        self._h = history
        features = extract(history)
        return self.ranking(history, features, self.uses(features), room)

    def ranking(self, history: History, features: Features, uses: Uses, room: int | None) -> Ranking:
        priority, use = priorities(history, features, uses)
        rows = history.rows
        is_start = np.concatenate([[True], priority[1:] != priority[:-1]])
        is_start[rows.first_row[:-1]] = True
        starts = np.flatnonzero(is_start)
        ends = np.append(starts[1:], len(rows))
        order = np.lexsort((-starts, -priority[starts].astype(np.float32)))
        order = order[priority[starts[order]] > 0]
        tokens = np.cumsum(np.add.reduceat(rows.weight, starts)[order]) / WEIGHT_PER_TOKEN
        order = order[: np.searchsorted(tokens, _OFFERED_ROOMS * (room or _DEFAULT_ROOM)) + 50]
        spans = [Span(a, b, _REASON) for a, b in zip(starts[order].tolist(), ends[order].tolist(), strict=True)]
        unit_use = np.bincount(history.unit_of_piece[rows.piece], use, len(history.units))
        verdicts = {u.number: Verdict(float(unit_use[u.number]), "") for u in history.calls}
        return Ranking(spans, verdicts, self.name)
