"""Recognise a test run, and read from its output whether it failed and which lines say so.

The patterns for output work on UTF-8 bytes, as `Rows` holds them. A pattern that begins with a
newline matches at the start of a line.
"""

import re

from jevfold.core.text.rows import Rows

_COMMAND_CHARS = 600
_SUMMARY_CHARS = 600
_RUNNER = re.compile(
    r"(?:^|[;&|(\n]|-m |\b(?:run|exec|npx|bunx|uvx|time|timeout \w+) )\s*(?:\w+=\S* )*(?:\S*/)?"
    r"(?:pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|pest|ctest|bats"
    r"|(?:npm|pnpm|yarn|bun|deno|go|cargo|dotnet|mvnw?|gradlew?|make|just|mix|swift|flutter|rake"
    r"|playwright|node)(?: run)? (?:--)?(?:test|nextest)s?)(?![\w./-])"
)
_SUMMARY = re.compile(
    r"^[=\s]*(?:Tests?:? +)?\d+ (?:passed|failed|passing|failing)\b"
    r"|^Ran \d+ tests? |^test result: |^(?:\[\w+\] )?Tests run: \d",
    re.MULTILINE,
)
# A runner's own word that a test failed. It is safe to look for in any command's output.
_FAILED_TEST = re.compile(
    rb"\n[ \t]{0,12}(?:FAILED |FAIL\b|--- FAIL|not ok |\(fail\)|\xe2\x9c[\x95\x97\x98] "
    rb"|[^\n]{0,80}?\b(?:[1-9]\d{0,5} (?:failed|failing|fail|errors? in \d[\d.]*s"
    rb"|failures?(?=, \d|\r?\n))\b|Failures: (?:[1-9]|0, Errors: [1-9])|Failed: +[1-9]\d*,))"
)
# Any line that complains. It means a failure only in output that is known to be a test run's.
_COMPLAINT = re.compile(
    rb"FAIL|ERROR|Traceback|panic|not ok |\(fail\)|\xe2\x9c[\x95\x96\x97\x98] |\xe2\x97\x8f "
    rb"|Error[:\r\n]|Exception[:\r\n]|error[:\[]|error TS|Failure|\nE  |\n___+ |\n> +assert"
    rb"|[1-9]\d{0,5} (?:fail(?:ed|ing|ures?)?|errors?)\b|Failed [A-Z]|Failed: +[1-9]"
)
_PASS = re.compile(
    r"\bPASS(?:ED)?\b|\bXFAIL\b|^\s*(?:ok\b|[✓✔√])|\.\.\. ok\s*$|Failures: 0(?!, Errors: [1-9])"
)


def runs_tests(script: str) -> bool:
    return _RUNNER.search(script, 0, _COMMAND_CHARS) is not None


def ends_in_summary(output: str) -> bool:
    """Whether it closes as a test run does, such as with `3 passed in 0.2s`."""
    return _SUMMARY.search(output[-_SUMMARY_CHARS:]) is not None


def reports_failed_tests(rows: Rows, output: range) -> bool:
    """For the output of any command. A pipe hides the exit code, so the text must tell."""
    return _FAILED_TEST.search(rows.data, *_bounds(rows, output)) is not None


def failure_rows(rows: Rows, output: range) -> list[int]:
    """The rows of a test run's output that state a failure."""
    # The second byte of a match is on the right line even where the first is a newline.
    positions = [m.start() + 1 for m in _COMPLAINT.finditer(rows.data, *_bounds(rows, output))]
    found = sorted(set((rows.start.searchsorted(positions, "right") - 1).tolist()))
    return [row for row in found if not reports_pass(rows.text(row, row + 1))]


def reports_pass(line: str) -> bool:
    """Such a line is no complaint, even if the test's name holds a word like `error`."""
    return _PASS.search(line) is not None


def _bounds(rows: Rows, output: range) -> tuple[int, int]:
    """With the newlines before and after."""
    return max(rows.start[output.start] - 1, 0), rows.next[output.stop - 1]
