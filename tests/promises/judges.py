"""Every judge, and one that means harm."""

import random

from jevfold.core.ranking import Ranking, Span, Verdict


class HostileJudge:
    """Spans that overlap, run backwards, cross pieces or lie outside; a claim on all prose."""

    name = "hostile"

    def rank(self, history, room):
        rows = len(history.rows)
        chance = random.Random(rows)
        starts = [chance.randint(-2, rows + 2) for _ in range(chance.choice([0, 20, 400]))]
        spans = [
            Span(start, start + chance.choice([-1, 0, 1, 1, 3, 30]), "why", chance.random() < 0.1)
            for start in starts
        ]
        verdicts = {chance.randint(-1, len(history.units)): Verdict(-1.0, "why") for _ in range(9)}
        cutoff = chance.choice([None, None, -3, 0, 15, 10**9])
        not_its_own = frozenset(u.number for u in history.units if u.kind != "assistant")
        return Ranking(spans, verdicts, self.name, cutoff, not_its_own)


JUDGES = ["local", "rules", "jev", "hostile"]
