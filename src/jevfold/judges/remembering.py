"""A judge for several plans of one history."""

from dataclasses import dataclass

from jevfold.core.history import History
from jevfold.core.ranking import Judge, Ranking


@dataclass
class AskedOnce:
    """A second plan of the same history need not wait for the judge again, or pay it."""

    judge: Judge
    ranking: Ranking | None = None

    @property
    def name(self) -> str:
        return self.judge.name

    def rank(self, history: History, room: int | None) -> Ranking:
        self.ranking = self.ranking or self.judge.rank(history, room)
        return self.ranking
