"""jevfold itself as a compactor to be measured: a judge with its settings, on the real planner.

It is tried at cuts, and wherever a transcript holds a real built-in summary, beside that summary.
"""

import time
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from jevfold.core.history import PROSE_KINDS, History
from jevfold.core.plan import Plan
from jevfold.core.ranking import Judge, Ranking
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.units import read_history
from jevfold.formats.recognition import view_of
from jevfold.judges import AskedOnce
from jevfold.judges.choice import judge_for
from jevfold.planner.planning import make_plan
from jevfold.replay.history import Stretch
from jevfold.replay.measure import Mark, Outcome, best_fit
from jevfold.replay.needs import MIN_CALLS_AFTER, Cut, used_again
from jevfold.replay.text import Message, calls_in, plain, visible
from jevfold.settings import Settings


@dataclass(frozen=True)
class Contender:
    settings: Settings
    judge_was_named: bool = False
    """Only then may it use the network."""

    @cached_property
    def judge(self) -> Judge:
        return judge_for(self.settings, looks_only=not self.judge_was_named)

    @property
    def name(self) -> str:
        profile = self.settings.profile
        return self.judge.name + ("" if profile == Settings.profile else f"/{profile}")

    @property
    def is_remote(self) -> bool:
        asks = self.settings.judge == "jev" or bool(self.settings.second_opinion.base_url)
        return self.judge_was_named and asks

    def __reduce__(self) -> tuple[type, tuple[Settings, bool]]:
        """Another process builds its own judge."""
        return Contender, (self.settings, self.judge_was_named)


class Trial:
    """One cut, read once for every contender and size. Nothing is archived."""

    def __init__(self, cut: Cut) -> None:
        self.cut = cut
        self.warnings: set[str] = set()
        self._view = view_of(cut.history)
        self._history = read_history(self._view.parts, {})
        units = self._history.units
        self._prose = sum(unit.tokens for unit in units if unit.kind in PROSE_KINDS)
        self._traffic = sum(unit.tokens for unit in units) - self._prose

    def outcomes(
        self, contender: Contender, budgets: tuple[float, ...]
    ) -> list[tuple[Outcome, list[Message]]]:
        """At each budget: the outcome, and the output that had it."""
        found, judge = [], _KeepingProse(contender.judge)
        for budget in budgets:
            if not contender.is_remote:  # a remote judge is paid for, so it is asked only once
                judge = _KeepingProse(contender.judge)
            output = self._fill(contender, judge, budget)
            self.warnings.update(judge.ranking.warnings if judge.ranking else ())
            outcome = Outcome(self.cut, output is not None, self.cut.missed(output or []))
            found.append((outcome, output or []))
        return found

    def by_default(self, contender: Contender) -> tuple[Plan, list[Message]]:
        """What it does with no target."""
        options = replace(contender.settings.options(), target_tokens=None, ceiling_tokens=None)
        plan = make_plan(self._history, contender.judge, options)
        self.warnings.update(plan.stats.warnings)
        return plan, self._view.apply(plan.edits)

    def _fill(self, contender: Contender, judge: Judge, budget: float) -> list[Message] | None:
        options = replace(contender.settings.options(), ceiling_tokens=None, keep_prose=True)

        def at_level(_: list[Message], level: float) -> list[Message]:
            target = max(1, self._prose + round(level * self._traffic))
            plan = make_plan(self._history, judge, replace(options, target_tokens=target))
            return self._view.apply(plan.edits)

        return best_fit(at_level, self.cut.history, budget, proportional=True)


class _KeepingProse(AskedOnce):
    """Ranks once for a whole search. It scores no prose, because equal size means all prose."""

    def rank(self, history: History, room: int | None) -> Ranking:
        return replace(super().rank(history, room), scored_prose=frozenset())


class Replacement(NamedTuple):
    """What stood, or would have stood, in place of a stretch."""

    tokens: int
    seconds: float | None
    mark: Mark
    """It has no kinds if too few calls followed to tell."""


class Summarised(NamedTuple):
    calls: int
    tokens_before: int
    context_tokens: int | None
    trigger: str
    is_timed: bool
    characters: int
    summary: Replacement
    jevfold: Replacement


def summaries_in(
    stretches: list[Stretch], common: Set[str], contender: Contender
) -> Iterator[Summarised]:
    for before, after in pairwise(stretches):
        if not (summary := after.summary):
            continue
        future = after.messages if calls_in(after.messages) >= MIN_CALLS_AFTER else []
        cut = used_again(before.messages, future, common)
        start = time.perf_counter()
        plan, output = Trial(cut).by_default(contender)
        seconds = time.perf_counter() - start
        left = f"{summary.text}\n{summary.preserved}"
        yield Summarised(
            calls_in(before.messages),
            plan.stats.tokens_before,
            summary.context_tokens,
            summary.trigger,
            summary.is_timed,
            len(summary.text),
            Replacement(estimate_tokens(left), summary.seconds, _mark(cut, plain(left))),
            Replacement(plan.stats.tokens_after, seconds, _mark(cut, visible(output))),
        )


def _mark(cut: Cut, text: str) -> Mark:
    """A summary rewords what surrounds a name, so here a name counts wherever it stands."""
    missed = {kind: [n for n in needs if n not in text] for kind, needs in cut.needs.items()}
    return Outcome(cut, True, missed).mark
