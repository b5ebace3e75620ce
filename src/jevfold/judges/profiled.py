"""The local judge under a profile: the profile's numbers scale what the model predicts."""

from dataclasses import dataclass, replace
from functools import partial

from jevfold.core.history import History
from jevfold.core.ranking import Ranking
from jevfold.judges.local import LocalJudge
from jevfold.judges.rules import RulesJudge
from jevfold.judges.rules.judge import decay_at
from jevfold.judges.rules.kinds import Types, groups_of
from jevfold.judges.rules.runs import RunsOfTests


@dataclass(frozen=True)
class ProfiledJudge:
    local: LocalJudge
    profile: RulesJudge
    """Holds the profile's numbers, and scores assistant text, of which the model knows nothing."""

    @property
    def name(self) -> str:
        return self.local.name

    def rank(self, history: History, room: int | None) -> Ranking:
        runs = RunsOfTests(history)
        ranking = replace(self.local, unit_weights=partial(self._scales, runs)).rank(history, room)
        if not self.profile.scores_assistant_text:
            return ranking
        rulings = [r for r in self.profile.rulings(history, runs) if r.unit.kind == "assistant"]
        prose = self.profile.ranking(history, rulings, runs, None)
        return replace(
            ranking,
            spans=[*prose.spans, *ranking.spans],
            verdicts={**ranking.verdicts, **prose.verdicts},
            scored_prose=prose.scored_prose,
        )

    def _scales(self, runs: RunsOfTests, history: History) -> list[float]:
        """The model has its own view of types and age, so only a change from the default counts."""
        profile, default, types = self.profile, RulesJudge(), Types(history, runs)
        scales = [1.0] * len(history.units)
        for group in groups_of(history):
            if group[0].kind == "call":
                distance = history.last_turn - group[0].last_turn
                chosen, usual = (
                    types.of(group, judge.weights, judge.tools).weight
                    * decay_at(distance, judge.rules)
                    for judge in (profile, default)
                )
                scales[group[0].number] = chosen / usual
        return scales
