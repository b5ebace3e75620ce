"""A call never vanishes without a trace, and a failed attempt stays recognisable as failed."""

import re

from jevfold.core.view import Call, Result
from promises.cases import on_random_cases
from promises.reading import ID, is_note, logs_in, real_calls, said_in


def counted_in(wording):
    counts = re.match(r"(\d+) calls?(?: \((\d+) failed\))?", wording)
    return (int(counts[1]), int(counts[2] or 0)) if counts else (0, 0)


@on_random_cases
def test_every_call_and_every_failure_can_be_counted_in_the_output(case):
    def failures(parts):
        return len({part.call_id for part in parts if isinstance(part, Result) and part.failed})

    found = [(len(real_calls(case.after)), failures(case.after))]
    for log in logs_in(case.after):
        heads = [
            entry.partition("\n")[0] for entry in log.entries if not entry.startswith("said: ")
        ]
        hidden = counted_in(log.not_shown)
        assert log.calls == len(heads) + hidden[0]
        found += [hidden, (len(heads), sum(bool(re.search(" — failed", h)) for h in heads))]
    notes = (re.fullmatch(ID + r": (.*)\]", text) for text in said_in(case.after) if is_note(text))
    found += [counted_in(note[2]) for note in notes]
    calls = sum(isinstance(part, Call) for part in case.whole)
    assert tuple(map(sum, zip(*found, strict=True))) == (calls, failures(case.whole))
