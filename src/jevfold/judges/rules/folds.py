"""What a fold keeps of each text: its first and last lines, its structure, and test failures."""

from collections.abc import Iterable, Iterator

import numpy as np

from jevfold.core.history import History, Unit
from jevfold.core.ranking import Span
from jevfold.judges.rules.runs import RunsOfTests
from jevfold.judges.rules.structure import structural_rows
from jevfold.judges.spans import whole_spans
from jevfold.settings.scoring import RulesSettings


class Folds:
    """The folds of the given units. A stretch of a huge line counts as a line."""

    def __init__(
        self, history: History, units: Iterable[Unit], runs: RunsOfTests, rules: RulesSettings
    ) -> None:
        self._history, rows = history, history.rows
        first, stop = rows.first_row[:-1], rows.first_row[1:]
        stop = stop - (rows.end[stop - 1] == rows.start[stop - 1])  # a last newline adds no line
        is_long = stop - first > rules.whole_lines
        self._is_long: list[bool] = is_long.tolist()
        is_cut = np.zeros(len(first), bool)
        is_cut[[p for unit in units for p in unit.pieces if history.pieces[p].divisible]] = True
        wanted = (is_cut & is_long)[rows.piece]

        row = np.arange(len(rows))
        kept = structural_rows(history, wanted)
        kept |= row - first[rows.piece] < rules.head_lines
        kept |= stop[rows.piece] - row <= rules.tail_lines
        for piece, failures in runs.failures.items():
            for at in failures:
                kept[at : min(at + 1 + rules.failure_lines, stop[piece])] = True
        kept &= wanted

        joins_next = np.append(kept[:-1] & kept[1:] & (rows.piece[:-1] == rows.piece[1:]), False)
        starts = np.flatnonzero(kept & ~np.roll(joins_next, 1))
        self._starts: list[int] = starts.tolist()
        self._ends: list[int] = (np.flatnonzero(kept & ~joins_next) + 1).tolist()
        self._first_run: list[int] = np.searchsorted(starts, rows.first_row).tolist()

    def spans(self, unit: Unit, reason: str) -> Iterator[Span]:
        """An image leaves, and so does a long argument that is no text and cannot be cut."""
        for number in unit.pieces:
            piece = self._history.pieces[number]
            if self._is_long[number] and not piece.refolds:
                for run in range(self._first_run[number], self._first_run[number + 1]):
                    yield Span(self._starts[run], self._ends[run], reason)
            elif piece.kind != "media":
                yield from whole_spans(self._history, [number], reason)
