"""Score settings on cuts, and tell a gain from chance."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from statistics import fmean, stdev
from typing import NamedTuple

from jevfold.replay.contenders import Contender, Trial
from jevfold.replay.measure import Mark, Score, summarise
from jevfold.replay.needs import Cut
from jevfold.replay.workers import Workers
from jevfold.settings import Settings

BUDGETS = (0.10, 0.25)


class Record(NamedTuple):
    """How one set of settings did."""

    marks: list[list[Mark]]
    """For each cut, at each budget."""
    default_size: float
    """The percentage of tool traffic that it leaves when there is no target."""

    @property
    def scores(self) -> list[Score]:
        return [summarise(at_budget) for at_budget in zip(*self.marks, strict=True)]

    @property
    def missed(self) -> float:
        return fmean(score.missed or 0 for score in self.scores)


class Gain(NamedTuple):
    """In points of needs missed."""

    points: float
    standard_error: float

    @property
    def is_clear(self) -> bool:
        return self.points > self.standard_error


def records(
    candidates: Sequence[Settings],
    cuts: Sequence[Cut],
    workers: Workers,
    doing: str,
    budgets: tuple[float, ...] = BUDGETS,
) -> list[Record]:
    work = partial(_try_all, tuple(map(Contender, candidates)), budgets)
    by_cut = list(workers.map(work, cuts, doing))
    return [
        Record([marks for marks, _ in tried], fmean(size for _, size in tried))
        for tried in zip(*by_cut, strict=True)
    ]


def gain(default: Record, tuned: Record) -> Gain:
    """Paired cut by cut. The cuts' parts add up to the difference in `missed`."""
    cuts_with = Counter(kind for marks in default.marks for kind in marks[0].kept)
    parts = [
        fmean(
            sum((new.kept[kind] - old.kept[kind]) / cuts_with[kind] for kind in old.kept)
            for old, new in zip(olds, news, strict=True)
        )
        / len(cuts_with)
        for olds, news in zip(default.marks, tuned.marks, strict=True)
    ]
    return Gain(sum(parts), stdev(parts) * len(parts) ** 0.5)


def _try_all(
    contenders: tuple[Contender, ...], budgets: tuple[float, ...], cut: Cut
) -> list[tuple[list[Mark], float]]:
    trial, found = Trial(cut), []
    for contender in contenders:
        stats = trial.by_default(contender)[0].stats
        marks = [outcome.mark for outcome, _ in trial.outcomes(contender, budgets)]
        found.append((marks, 100 * stats.tool_tokens_after / max(stats.tool_tokens_before, 1)))
    return found
