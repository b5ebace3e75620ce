"""Judges rank what is worth keeping. They share one planner, so the promises hold for each.

Here is what several of them need.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from jevfold.core.history import History
from jevfold.core.ranking import Judge, Ranking, Span


def whole_spans(history: History, pieces: Iterable[int], reason: str) -> Iterator[Span]:
    """A span for each whole piece, for a judge that scores units and not lines."""
    for rows in map(history.rows_of, pieces):
        yield Span(rows.start, rows.stop, reason, exact=True)


def units_of(history: History, spans: Iterable[Span]) -> list[int]:
    """The number of each span's unit."""
    units: list[int] = history.unit_of_piece[history.rows.piece[[s.start for s in spans]]].tolist()
    return units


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
