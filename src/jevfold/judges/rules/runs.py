"""Find the test runs in a history: the lines that state failures, and the runs that add nothing."""

import re

from jevfold.core.agents.tools import ToolKind
from jevfold.core.history import History, Unit
from jevfold.core.text.testruns import ends_in_summary, failure_rows, runs_tests

_DURATION = re.compile(r"\d{1,9}(?:\.\d{1,9})? ?m?s\b")


class RunsOfTests:
    def __init__(self, history: History) -> None:
        self.failures: dict[int, list[int]] = {}
        """For each piece of test output, the rows that state a failure."""
        self.noise: set[int] = set()
        """The units that passed, or whose output comes again later but for its timings."""
        seen: set[str] = set()
        for unit in reversed(history.calls):
            if not _is_test_run(unit, history):
                continue
            results = history.pieces_of(unit, "result")
            self.failures |= {
                piece: failure_rows(history.rows, history.rows_of(piece)) for piece in results
            }
            if unit.failed or any(self.failures[piece] for piece in results):
                output = _DURATION.sub("", "\n".join(history.pieces[p].text for p in results))
                if output not in seen:
                    seen.add(output)
                    continue
            self.noise.add(unit.number)


def _is_test_run(unit: Unit, history: History) -> bool:
    if runs_tests(unit.script):
        return True
    return unit.tool_kind in (ToolKind.SHELL, ToolKind.OTHER) and any(
        ends_in_summary(history.pieces[piece].text) for piece in history.pieces_of(unit, "result")
    )
