"""Measure a compactor in hindsight: how much of what the agent later used is still in view?"""

from jevfold.hindsight.baselines import BASELINES, CONTROL
from jevfold.hindsight.history import Stretch, read_stretches
from jevfold.hindsight.measure import (
    Compactor,
    Outcome,
    Score,
    best_fit,
    outcome,
    score,
    spent,
    summarise,
)
from jevfold.hindsight.needs import KINDS, Cut, common_strings, cuts

__all__ = [
    "BASELINES",
    "CONTROL",
    "KINDS",
    "Compactor",
    "Cut",
    "Outcome",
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
