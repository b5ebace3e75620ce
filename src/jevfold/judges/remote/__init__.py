"""The judges that use the network. Nothing here runs unless the user chose it."""

from jevfold.judges.remote.jev import JevJudge
from jevfold.judges.remote.second_opinion import SecondOpinion
from jevfold.judges.remote.sending import JudgeRequest, Show

__all__ = ["JevJudge", "JudgeRequest", "SecondOpinion", "Show"]
