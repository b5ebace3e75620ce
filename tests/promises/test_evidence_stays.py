"""A call never vanishes without a trace, and a failed attempt stays recognisable as failed."""

import re

from jevfold.core.view import Call, Result, Text
from promises.cases import on_random_cases
from promises.reading import ID


def calls_noted(parts):
    """How many calls, and how many failed ones, a reader counts in the notes."""
    calls = failed = 0
    notes = "\n".join(part.text for part in parts if isinstance(part, Text))
    for _, wording in re.findall(rf"(?m)^{ID}: (.*)\]$", notes):
        if counts := re.match(r"(\d+) calls \((\d+) failed\)", wording):
            calls, failed = calls + int(counts[1]), failed + int(counts[2])
        elif not re.match(r"\d+ ", wording):
            for entry in wording.split("; "):
                name, has_failed, times = re.fullmatch(
                    r"(.*?)( failed)?(?: x(\d+))?", entry
                ).groups()
                if not name.endswith(" folded"):
                    calls += int(times or 1)
                    failed += int(times or 1) * bool(has_failed)
    return calls, failed


def calls_shown(parts):
    failed = {part.call_id for part in parts if isinstance(part, Result) and part.failed}
    return sum(isinstance(part, Call) for part in parts), len(failed)


@on_random_cases
def test_every_call_and_every_failure_can_be_counted_in_the_output(case):
    shown, noted = calls_shown(case.after), calls_noted(case.after)
    assert (shown[0] + noted[0], shown[1] + noted[1]) == calls_shown(case.whole)
