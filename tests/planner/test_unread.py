"""Calls that the model has yet to read, when prose has to be cut."""

import pytest

import jevfold
from promises.reading import action_on, shown
from rig.messages import assistant, call, code, reads, result, step, user

TASK = user("Fix the rounding of invoice totals.")


def talk(speaker, lines):
    said = (code(f"talk{n}", lines // 10) for n in range(10))
    if speaker == "assistant":
        return [message for text in said for message in (assistant(text), user("Go on."))]
    return [message for text in said for message in (assistant("Go on."), user(text))]


def unread(*sizes):
    calls = [call(f"new{n}", "Bash", command=f"make {n}") for n in range(len(sizes))]
    results = [result(f"new{n}", code(f"out{n}", lines)) for n, lines in enumerate(sizes)]
    return [assistant(*calls), user(*results)]


@pytest.mark.parametrize("speaker", ["assistant", "user"])
@pytest.mark.parametrize(
    ("ceiling", "sizes", "actions"),
    [
        (4000, [40], ["keep"]),
        (4000, [400], ["fold"]),
        (4000, [400, 20, 20], ["fold", "keep", "keep"]),
        (40_000, [900], ["keep"]),
    ],
)
def test_under_a_ceiling_they_stay_and_a_repeat_changes_nothing(
    compact, speaker, ceiling, sizes, actions
):
    history = [TASK, *reads(3), *talk(speaker, ceiling // 10), *unread(*sizes)]
    done = compact(history, ceiling_tokens=ceiling)
    assert [action_on(done, f"new{n}") for n in range(len(sizes))] == actions
    assert done.stats.texts_cut
    assert done.stats.tokens_after <= ceiling
    assert compact(done.messages, ceiling_tokens=ceiling).messages == done.messages
    assert action_on(compact(history, ceiling), "new0") != "drop"
    assert action_on(compact(history, ceiling, keep_prose=True), "new0") == "drop"


def test_their_text_displaces_no_typed_word_that_would_fit(compact):
    typed = [TASK, *talk("user", 200)]
    ceiling = jevfold.compact(typed, 10**9).stats.tokens_before + 600
    history = [*typed, *talk("assistant", 400), *unread(70)]
    done = compact(history, ceiling_tokens=ceiling, keep_prose=True)
    assert action_on(done, "new0") == "fold"
    assert all(d.action == "keep" for d in done.decisions if d.kind == "typed")
    assert "out0_part0 " in shown(done)


def test_they_give_way_to_a_ceiling_that_cannot_hold_them(compact):
    done = compact([TASK, *talk("assistant", 100), *unread(*[5] * 20)], ceiling_tokens=300)
    assert done.stats.shortfall is None
    assert done.stats.tokens_after <= 300


def test_the_compactor_keeps_them():
    compactor = jevfold.Compactor(window_tokens=12_000, archive=jevfold.MemoryArchive())
    newest = step("Bash", code("newest", 40), command="make")
    sent = compactor.prepare([TASK, *talk("assistant", 1200), *newest], "one")
    assert "talk0_part50 " not in str(sent)
    assert sent[-2:] == newest
