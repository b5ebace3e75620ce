"""The default judge: a small fitted model predicts which passages will be used again."""

from jevfold.judges.local.judge import LocalJudge

__all__ = ["LocalJudge"]
