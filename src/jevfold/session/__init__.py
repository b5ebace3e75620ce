"""One conversation: when to compact, how far, the guard and automatic recall."""

from jevfold.session.proposal import Proposal
from jevfold.session.session import Session
from jevfold.session.triggers import Usage

__all__ = ["Proposal", "Session", "Usage"]
