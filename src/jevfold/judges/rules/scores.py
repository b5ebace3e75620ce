"""A unit's three terms, their sum, and what follows from it."""

from typing import NamedTuple

from jevfold.core.plan import Action
from jevfold.judges.rules.heat import References
from jevfold.judges.rules.kinds import Typed
from jevfold.settings.scoring import RulesSettings

_DIGITS = 6  # so that 0.35 + 0.15 + 0.2 reaches 0.7, as it does on paper


class Score(NamedTuple):
    value: float
    action: Action
    terms: str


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
