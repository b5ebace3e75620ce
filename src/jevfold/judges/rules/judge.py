"""Score every unit by type, heat and decay, and offer the planner what stays, best first."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from jevfold.core.history import History, Unit
from jevfold.core.options import Options
from jevfold.core.plan import Action
from jevfold.core.ranking import Ranking, Span, Verdict
from jevfold.judges import whole_spans
from jevfold.judges.rules.folds import Folds
from jevfold.judges.rules.heat import References, references_of
from jevfold.judges.rules.kinds import Typed, Types, groups_of
from jevfold.judges.rules.runs import RunsOfTests
from jevfold.settings.schema import RulesSettings, UnitType, Weights

_BANDS = {"keep": "high score", "fold": "middle score", "drop": "low score"}
_DIGITS = 6  # so that 0.35 + 0.15 + 0.2 reaches 0.7, as it does on paper


class Score(NamedTuple):
    value: float
    action: Action
    terms: str


class Ruling(NamedTuple):
    unit: Unit
    score: float
    action: Action | None
    """None where the score has no say."""
    reason: str


@dataclass(frozen=True)
class RulesJudge:
    rules: RulesSettings = field(default_factory=RulesSettings)
    weights: Weights = field(default_factory=Weights)
    tools: Mapping[str, UnitType] = field(default_factory=dict)
    scores_assistant_text: bool = False
    recent_turns: int = Options.recent_turns

    @property
    def name(self) -> str:
        return "rules"

    def rank(self, history: History, room: int | None) -> Ranking:
        runs = RunsOfTests(history)
        return self.ranking(history, self.rulings(history, runs), runs, room)

    def rulings(self, history: History, runs: RunsOfTests) -> list[Ruling]:
        groups, types = groups_of(history), Types(history, runs)
        references = references_of(history, groups, self.rules.heat_identifiers)
        rulings = []
        for group, found in zip(groups, references, strict=True):
            typed = types.of(group, self.weights, self.tools)
            distance = history.last_turn - group[-1].last_turn
            score = score_of(typed, found, distance, self.rules)
            for unit in group:
                action, why = self._action(unit, typed.type, score, distance)
                rulings.append(Ruling(unit, score.value, action, f"{why} {score.terms}"))
        return rulings

    def ranking(
        self, history: History, rulings: list[Ruling], runs: RunsOfTests, room: int | None
    ) -> Ranking:
        """To fill a target, folds of dropped units follow the cut-off, then the units whole."""
        ranked = sorted((r for r in rulings if r.action), key=lambda r: (-r.score, -r.unit.number))
        offered = [r for r in ranked if r.action != "drop" or room is not None]
        folds = Folds(history, (ruling.unit for ruling in offered), runs, self.rules)
        spans: list[Span] = []
        dropped: list[Span] = []
        for unit, _, action, reason in offered:
            whole = [*whole_spans(history, unit.pieces, reason)] if action == "keep" else []
            # What is kept but does not fit a target may still fit as a fold.
            folded = (span for span in folds.spans(unit, reason) if not (whole and span.exact))
            (dropped if action == "drop" else spans).extend((*whole, *folded))
        cutoff = len(spans)
        if room is not None:
            spans += dropped
            for unit, _, action, reason in ranked:
                spans += whole_spans(history, unit.pieces, reason) if action != "keep" else ()
        verdicts = {r.unit.number: Verdict(r.score, r.reason) for r in rulings}
        prose = frozenset(r.unit.number for r in ranked if r.unit.kind == "assistant")
        return Ranking(spans, verdicts, self.name, cutoff, prose)

    def _action(
        self, unit: Unit, type: UnitType, score: Score, distance: int
    ) -> tuple[Action | None, str]:
        if type == "user_instruction":
            return "keep" if unit.kind in ("call", "media") else None, "always kept: score"
        if unit.kind == "call":
            return score.action, _BANDS[score.action]
        if unit.kind == "thinking":
            return None, "stays only before the first edit: score"
        if unit.kind != "assistant" or not self.scores_assistant_text:
            return None, "score"
        # Nothing can have mentioned the newest answer yet, so its score would always be low.
        if distance < self.recent_turns:
            return None, "recent: score"
        return None if score.action == "keep" else score.action, _BANDS[score.action]


def score_of(typed: Typed, references: References, distance: int, rules: RulesSettings) -> Score:
    identifiers, mentions = references
    heat = min(1.0, mentions / (rules.heat_mentions * identifiers)) if identifiers else 0.0
    decay = decay_at(distance, rules)
    value = rules.type_share * typed.weight + rules.heat_share * heat + rules.decay_share * decay
    value = round(value, _DIGITS)
    action: Action = (
        "keep" if value >= rules.keep_from else "drop" if value < rules.drop_below else "fold"
    )
    terms = (
        f"{value:.3g} = {rules.type_share:g} × type {typed.weight:g} ({typed.type})"
        f" + {rules.heat_share:g} × heat {heat:.3g} ({mentions} mention{'s' * (mentions != 1)}"
        f" of {identifiers} identifier{'s' * (identifiers != 1)})"
        f" + {rules.decay_share:g} × decay {decay:.3g} ({distance} back)"
    )
    return Score(value, action, terms)


def decay_at(distance: int, rules: RulesSettings) -> float:
    if distance <= rules.decay_after:
        return rules.decay_from
    if distance > rules.decay_until:
        return rules.decay_floor
    way = (distance - rules.decay_after) / (rules.decay_until - rules.decay_after)
    return rules.decay_from + way * (rules.decay_to - rules.decay_from)
