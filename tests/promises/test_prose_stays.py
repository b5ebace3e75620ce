"""Prose is untouched while the target can be met otherwise. What a person typed goes last."""

from jevfold import estimate_tokens
from jevfold.core.units import read_history
from jevfold.core.view import Text
from promises.cases import on_random_cases
from promises.reading import sendable

TWO_NOTES = 90


def said_by(parts, *authors):
    return [sendable(p.text) for p in parts if isinstance(p, Text) and p.text.startswith(authors)]


def room_for(texts):
    return sum(estimate_tokens(text) + 2 for text in texts) + TWO_NOTES


@on_random_cases
def test_what_was_said_stays_in_the_least_room_that_holds_it(case):
    for authors in (["typed"], ["typed", "spoken"], ["typed", "spoken", "<task-notification>"]):
        # Prose that an earlier compaction folded comes back, and needs its room too.
        room = room_for(said_by(case.whole, *authors))
        said, stayed = said_by(case.view.parts, *authors), said_by(case.at(room).after, *authors)
        assert [text for text in stayed if text in said] == said


@on_random_cases
def test_nothing_stays_in_place_of_what_outranks_it(case):
    if not (case.options.target_tokens or case.options.ceiling_tokens):
        assert case.plan.stats.texts_cut == 0
    cut = {d.kind for d in case.plan.decisions if d.action != "keep"}
    spared = [] if case.options.target_tokens else read_history(case.view.parts, {}).unread_calls
    unread = {unit.number for unit in spared}
    left = {d.kind for d in case.plan.decisions if d.action != "drop" and d.unit not in unread}
    if "typed" in cut:
        assert not left & {"assistant", "host"}
    if "assistant" in cut:
        assert "host" not in left
    if cut & {"typed", "assistant", "host"} and not case.options.keep:
        assert not left & {"call", "media", "thinking"}
