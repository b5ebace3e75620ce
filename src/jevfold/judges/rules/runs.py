"""Tell the output of a test run, whether it passed, and which of its lines state failures."""

import re

from jevfold.core.agents.tools import ToolKind
from jevfold.core.history import History, Unit

_RUNNER = re.compile(
    r"(?:^|[;&|(\n]|-m |\b(?:run|exec|npx|bunx|uvx|time|timeout \w+) )\s*(?:\w+=\S* )*(?:\S*/)?"
    r"(?:pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|pest|ctest|bats"
    r"|(?:npm|pnpm|yarn|bun|deno|go|cargo|dotnet|mvnw?|gradlew?|make|just|mix|swift|flutter|rake"
    r"|playwright|node)(?: run)? (?:--)?(?:test|nextest)s?)(?![\w./-])"
)
_SUMMARY = re.compile(
    r"^[=\s]*(?:Tests?:? +)?\d+ (?:passed|failed|passing|failing)\b"
    r"|^Ran \d+ tests? |^test result: ",
    re.MULTILINE,
)
_FAILURE = re.compile(
    rb"FAIL|ERROR|Traceback|panic|not ok |\(fail\)|\xe2\x9c[\x95\x96\x97\x98] |\xe2\x97\x8f "
    rb"|Error[:\r\n]|Exception[:\r\n]|error[:\[]|error TS|Failure|\nE  |\n___+ |\n> +assert"
    rb"|[1-9]\d{0,5} (?:fail(?:ed|ing|ures?)?|errors?)\b|Failed [A-Z]|Failed: +[1-9]"
)
_NO_FAILURE = re.compile(r"\bPASS(?:ED)?\b|\bXFAIL\b|^\s*(?:ok\b|[✓✔√])|\.\.\. ok\s*$|Failures: 0")
_DURATION = re.compile(r"\d{1,9}(?:\.\d{1,9})? ?m?s\b")
_SUMMARY_CHARS = 600
COMMAND_CHARS = 600
"""How much of a command is looked at."""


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
            self.failures |= {piece: _failure_rows(history, piece) for piece in results}
            if unit.failed or any(self.failures[piece] for piece in results):
                output = _DURATION.sub("", "\n".join(history.pieces[p].text for p in results))
                if output not in seen:
                    seen.add(output)
                    continue
            self.noise.add(unit.number)


def _is_test_run(unit: Unit, history: History) -> bool:
    if _RUNNER.search(unit.script[:COMMAND_CHARS]):
        return True
    return unit.tool_kind in (ToolKind.SHELL, ToolKind.OTHER) and any(
        _SUMMARY.search(history.pieces[piece].text[-_SUMMARY_CHARS:])
        for piece in history.pieces_of(unit, "result")
    )


def _failure_rows(history: History, piece: int) -> list[int]:
    rows, output = history.rows, history.rows_of(piece)
    start, end = max(rows.start[output.start] - 1, 0), rows.next[output.stop - 1]
    # The second byte of a match is on the right line even where the first is a newline.
    positions = [found.start() + 1 for found in _FAILURE.finditer(rows.data, start, end)]
    found = sorted(set((rows.start.searchsorted(positions, "right") - 1).tolist()))
    return [row for row in found if not _NO_FAILURE.search(rows.text(row, row + 1))]
