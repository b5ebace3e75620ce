"""Measure a compactor in hindsight: how much of what the agent later used is still in view?"""

from jevfold.replay.baselines import BASELINES, CONTROL
from jevfold.replay.history import Stretch, read_stretches
from jevfold.replay.measure import (
    Outcome,
    Policy,
    Score,
    best_fit,
    outcome,
    score,
    spent,
    summarise,
)
from jevfold.replay.needs import KINDS, Cut, common_strings, cuts

__all__ = [
    "BASELINES",
    "CONTROL",
    "KINDS",
    "Cut",
    "Outcome",
    "Policy",
    "Score",
    "Stretch",
    "best_fit",
    "common_strings",
    "cuts",
    "outcome",
    "read_stretches",
    "score",
    "spent",
    "summarise",
]
