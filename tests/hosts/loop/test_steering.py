"""Pins and undo in a Compactor."""

import json

import pytest

from jevfold import UsageError
from rig.api_rules import violations
from rig.work import Loop, source


def shows_whole(request, name):
    return json.dumps(source(name)) in json.dumps(request)


def test_a_pin_keeps_a_file_whole_in_its_own_conversation_until_it_is_dropped(small):
    assert "Nothing is pinned" in small().keep("", "one")
    assert "rates.py" in small().keep('"rates.py"', "one")
    pinned, other = Loop(small()), Loop(small(), "other")
    for loop in (pinned, other):
        loop.turn("rates")
        loop.work(12)
    assert shows_whole(pinned.send(), "rates")
    assert not shows_whole(other.send(), "rates")
    assert "Nothing is pinned" in small().keep("--drop rates.py", "one")
    assert not shows_whole(pinned.work(8).send(), "rates")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--drop a.py", "not pinned"),
        ("12", "no file"),
        ("--list", "no file"),
        ("a" * 1001, "limit"),
    ],
)
def test_a_pin_that_makes_no_sense_is_refused(small, words, cause):
    with pytest.raises(UsageError, match=cause):
        small().keep(words, "one")
    assert "Nothing is pinned" in small().keep("", "one")


def test_undo_takes_compactions_back_one_by_one_and_keeps_the_work_since(small, compactions):
    def roomy():
        return small(window_tokens=200_000, trigger_tokens=100_000)

    loop = Loop(roomy())
    assert not loop.compactor.undo(loop.work(1).history, "one")
    for name in ("first", "second"):
        loop.turn(name)
        loop.work(12).send(force=True)
    loop.turn("last")
    seen = []
    for _ in range(3):
        request = roomy().prepare(loop.history, "one")  # as after a restart
        assert violations(request) == []
        seen.append([shows_whole(request, name) for name in ("first", "second", "last")])
        assert roomy().undo(loop.history, "one") == (len(seen) < 3)
    assert seen == [[False, False, True], [False, True, True], [True, True, True]]
    assert len(compactions) == 2


def test_an_undone_history_that_does_not_fit_is_compacted_anew_with_the_pins(small):
    loop = Loop(small())
    loop.turn("rates")
    assert not shows_whole(loop.work(12).send(), "rates")
    while loop.compactor.undo(loop.history, "one"):
        pass
    loop.compactor.keep("rates.py", "one")
    assert shows_whole(loop.send(), "rates")
    assert len(json.dumps(loop.send())) < len(json.dumps(loop.history)) / 2
