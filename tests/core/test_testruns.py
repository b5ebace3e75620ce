"""The floor and the rules judge read a test run alike, even where a pipe hides its exit code."""

import pytest

import jevfold
from jevfold.core.text.rows import Rows
from jevfold.core.text.testruns import failure_rows, reports_failed_tests
from promises.reading import shown
from rig.messages import code, reads, step, user

FAILED = [
    "==== 1 failed, 40 passed in 2.10s ====",
    "==== 2 errors in 0.31s ====",
    "40 passed, 1 error in 2.10s",
    "[ERROR] Tests run: 12, Failures: 1, Errors: 0, Skipped: 0",
    "Tests run: 12, Failures: 0, Errors: 2, Skipped: 0",
    "12 examples, 1 failure",
    "Failed!  - Failed:     1, Passed:    11, Skipped:     0",
    "--- FAIL: TestRounding (0.00s)",
    "not ok 3 rounds once",
]
PASSED = [
    "==== 41 passed in 2.10s ====",
    "[INFO] Tests run: 12, Failures: 0, Errors: 0, Skipped: 0",
    "12 examples, 0 failures",
    "Passed!  - Failed:     0, Passed:    12, Skipped:     0",
    "tests/test_io.py::test_raises_ValueError: PASSED",
]


@pytest.mark.parametrize("verdict", FAILED + PASSED)
def test_both_readings_agree(verdict):
    rows, failed = Rows([f"collecting\n{verdict}"], [False]), verdict in FAILED
    assert reports_failed_tests(rows, range(2)) == failed
    assert failure_rows(rows, range(2)) == ([1] if failed else [])


@pytest.mark.parametrize("verdict", FAILED)
def test_the_error_of_a_piped_run_stays(verdict):
    error = "ImportError: cannot import name 'prorate'"
    output = "\n".join([code("before", 60), error, code("after", 60), verdict])
    history = [user("Fix it."), *step("Bash", output, command="./check | tail -200"), *reads(30)]
    assert error in shown(jevfold.compact(history, 2000))
