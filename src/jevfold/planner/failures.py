"""The newest unresolved error and failing test run, and the code that they point at."""

import re
from collections.abc import Iterator
from itertools import product

from jevfold.core.agents.tools import ToolKind
from jevfold.core.history import History, Unit
from jevfold.core.ranking import Span
from jevfold.core.text.testruns import reports_failed_tests, reports_pass

_ERROR = re.compile(
    rb"(?:Error|Exception|ERROR|error)\b|\bpanic|FAIL|[Ff]ail(?:ed|ing)|fatal|[Aa]ssert"
    rb"|Traceback|[Ee]xpected|Received|(?<=\n)[E>] |not ok |\xe2\x9c[\x95\x97\x98] "
)
_LOCATION = re.compile(rb"([\w-]{1,80}\.[a-z]{1,5})(?::|\(|\", line )(\d{1,7})")
_RUNNER = re.compile(r"[|;>]| 2>")
_SEARCHED_COMMANDS = 25
_SEARCHED_ROWS = 3000
_MAX_ROWS = 24
_SHORT_OUTPUT_ROWS = 8
_ROWS_AROUND_PLACE = (2, 8)  # the narrow passages first, in case the wide ones do not fit


def failure_spans(history: History) -> tuple[list[Span], list[Span]]:
    """The rows that state the failures, and the rows of files at their locations."""
    errors: list[Span] = []
    places: list[Span] = []
    for unit, reason in _unresolved(history):
        rows = [
            row
            for piece in history.pieces_of(unit, "result")
            for row in _telling_rows(history, history.rows_of(piece)[-_SEARCHED_ROWS:])
        ]
        errors += [Span(row, row + 1, reason) for row in rows]
        places += _places(history, rows[-_MAX_ROWS:])
    return errors, places


def _unresolved(history: History) -> Iterator[tuple[Unit, str]]:
    """A failure is resolved once the same thing has been done again."""
    wanted = {"the newest unresolved error", "failing tests"}
    done_later: set[tuple[ToolKind, str]] = set()
    commands = 0
    for unit in reversed(history.calls):
        is_command = unit.tool_kind in (ToolKind.SHELL, ToolKind.OTHER)
        commands += is_command
        action = unit.tool_kind, _RUNNER.split(unit.target or unit.tool, maxsplit=1)[0].strip()
        if action in done_later:
            continue
        done_later.add(action)
        is_searched = is_command and (unit.failed or commands <= _SEARCHED_COMMANDS)
        if "failing tests" in wanted and is_searched and _has_failing_tests(unit, history):
            reason = "failing tests"
        elif unit.failed:
            reason = "the newest unresolved error"
        else:
            continue
        if reason in wanted:
            wanted.remove(reason)
            yield unit, reason
        if not wanted:
            return


def _has_failing_tests(unit: Unit, history: History) -> bool:
    return any(
        reports_failed_tests(history.rows, history.rows_of(piece)[-_SEARCHED_ROWS:])
        for piece in history.pieces_of(unit, "result")
    )


def _telling_rows(history: History, output: range) -> list[int]:
    """The first and the last complaints, each with the nearest location."""
    rows = history.rows
    if len(output) <= _SHORT_OUTPUT_ROWS:
        return list(output)
    complaints = [
        row for row in rows.matching(_ERROR, output) if not reports_pass(rows.text(row, row + 1))
    ]
    if not complaints:
        return [output.start, *output[-_SHORT_OUTPUT_ROWS:]]
    if len(complaints) > _MAX_ROWS // 2:
        complaints = complaints[: _MAX_ROWS // 4] + complaints[-_MAX_ROWS // 4 :]
    telling: dict[int, None] = {}
    for row in complaints:
        telling[row] = None
        near = range(max(output.start, row - 4), min(output.stop, row + 8))
        located = sorted(rows.matching(_LOCATION, near), key=lambda other: abs(other - row))
        telling |= dict.fromkeys(located[:1])
    return list(telling)


def _places(history: History, error_rows: list[int]) -> Iterator[Span]:
    rows = history.rows
    locations = {
        (name.decode(), int(line)): None
        for row in error_rows
        for name, line in _LOCATION.findall(rows.data, rows.start[row], rows.end[row])
    }
    if not locations:
        return
    # A shell may have shown any part of a file, and does not say which.
    newest_read = {
        re.split(r"[/\\]", unit.path)[-1]: unit
        for unit in history.calls
        if unit.tool_kind is ToolKind.READ and not unit.failed and not unit.script
    }
    for around, (name, line) in product(_ROWS_AROUND_PLACE, locations):
        for piece in history.pieces_of(newest_read[name], "result") if name in newest_read else ():
            listing = history.rows_of(piece)
            lines = rows.line[listing.start : listing.stop]
            bounds = line - around, line + around + 1
            start, end = (lines.searchsorted(bounds) + listing.start).tolist()
            if start < end:
                yield Span(start, end, f"an unresolved failure points at {name}:{line}")
