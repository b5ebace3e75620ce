"""The judges that use the network. Nothing here runs unless the user chose it."""

from jevfold.remote.jev import JevJudge
from jevfold.remote.second_opinion import SecondOpinion
from jevfold.remote.sending import Request, Show

__all__ = ["JevJudge", "Request", "SecondOpinion", "Show"]
