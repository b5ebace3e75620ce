"""A judge whose scores a person can check by hand: type, reference heat and time decay."""

from jevfold.judges.rules.judge import RulesJudge

__all__ = ["RulesJudge"]
