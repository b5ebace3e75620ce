"""What was said stays while there is room, and short typed words go last of all."""

from dataclasses import replace

from jevfold import estimate_tokens
from jevfold.core.view import Text
from promises.cases import on_random_cases
from promises.reading import said_in, sendable

TWO_NOTES = 90
LOG = 75


def said_by(parts, *authors):
    return [sendable(text) for text in said_in(parts) if text.startswith(authors)]


def room_for(parts, *authors):
    texts = (p.text for p in parts if isinstance(p, Text) and p.text.startswith(authors))
    return sum(estimate_tokens(text) + 2 for text in texts) + TWO_NOTES


@on_random_cases
def test_with_no_limit_all_that_the_user_and_the_assistant_wrote_stays(case):
    case = replace(case, options=replace(case.options, target_tokens=None, ceiling_tokens=None))
    said = said_by(case.view.parts, "typed", "spoken")
    assert [text for text in said_by(case.after, "typed", "spoken") if text in said] == said


@on_random_cases
def test_keep_prose_keeps_what_was_said_in_the_least_room_that_holds_it(case):
    case = replace(case, options=replace(case.options, keep_prose=True, recall_tool="recall"))
    for authors in (["typed"], ["typed", "spoken"], ["typed", "spoken", "<task-notification>"]):
        # Prose that an earlier compaction folded comes back, and needs its room too. So does a
        # log that holds remarks by now.
        room = room_for(case.whole, *authors) + LOG * str(case.given).count("» said: ")
        said, stayed = said_by(case.view.parts, *authors), said_by(case.at(room).after, *authors)
        assert [text for text in stayed if text in said] == said


@on_random_cases
def test_with_keep_prose_nothing_stays_in_place_of_what_outranks_it(case):
    case = replace(case, options=replace(case.options, keep_prose=True)).at(case.size // 9 + 1)
    cut = {d.kind for d in case.plan.decisions if d.action != "keep"}
    left = {d.kind for d in case.plan.decisions if d.action != "drop"}
    if "typed" in cut:
        assert not left & {"assistant", "host"}
    if "assistant" in cut:
        assert "host" not in left
    if cut & {"typed", "assistant", "host"}:
        assert not left & {"call", "media", "thinking"}


@on_random_cases
def test_short_typed_words_stay_in_a_room_that_holds_little_else(case):
    said = said_by(case.view.parts, "typed")
    room = room_for(case.whole, "typed")
    if room < 1500:
        stayed = said_by(case.at(room + 4 * LOG).after, "typed")
        assert [text for text in stayed if text in said] == said
