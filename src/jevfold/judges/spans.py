"""Some judges rule on whole units, and the planner buys spans."""

from collections.abc import Iterable, Iterator

from jevfold.core.history import History
from jevfold.core.ranking import Span


def whole_spans(history: History, pieces: Iterable[int], reason: str) -> Iterator[Span]:
    for rows in map(history.rows_of, pieces):
        yield Span(rows.start, rows.stop, reason, exact=True)


def units_of(history: History, spans: Iterable[Span]) -> list[int]:
    """The number of each span's unit."""
    units: list[int] = history.unit_of_piece[history.rows.piece[[s.start for s in spans]]].tolist()
    return units
