"""What leaves is archived before the output is handed over, and comes back byte for byte."""

import json
from dataclasses import replace

import pytest

from jevfold import ArchiveError, MemoryArchive
from jevfold.core.original import id_of
from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.view import Call, Media, Result, Text, Thinking
from jevfold.recalling import recall
from promises.cases import CONVERSATION, on_random_cases
from promises.reading import listed_in, reachable, sendable, split_folds


@on_random_cases
def test_everything_is_in_view_or_behind_an_id_in_view(case):
    held = reachable(case.after, case.archive, CONVERSATION)
    assert all(recall(case.archive, CONVERSATION, id) == held[id].text for id in held)
    texts = {sendable(original.text) for original in held.values()}
    texts |= {split_folds(p.text)[1] for p in case.after if isinstance(p, Text | Result | Thinking)}
    listed = {
        entry["id"]: entry["input"]
        for original in held.values()
        if original.kind == "ledger"
        for entry in listed_in(original)
        if "tool" in entry
    }
    inputs = listed | {part.id: part.arguments for part in case.after if isinstance(part, Call)}
    media = [part.block for part in case.after if isinstance(part, Media)]
    media += [json.loads(original.text) for original in held.values() if original.kind == "media"]

    for part in case.whole:
        if isinstance(part, Call):
            for key, value in without_surrogates(dict(part.arguments)).items():
                if without_surrogates(shown := inputs[part.id][key]) != value:
                    text = sendable(recall(case.archive, CONVERSATION, shown))
                    assert value == (text if isinstance(value, str) else json.loads(text))
        elif isinstance(part, Media):
            assert part.block in media
        elif isinstance(part, Thinking):  # no marker names it, but a search finds it
            ids = [id_of(part.text), id_of(sendable(part.text))]
            assert sendable(part.text) in texts or case.archive.get(CONVERSATION, ids)
        elif isinstance(part, Text | Result):
            assert not part.text or sendable(part.text) in texts


class Full(MemoryArchive):
    def put(self, conversation, originals):
        raise ArchiveError("the disk is full")


@on_random_cases
def test_nothing_is_handed_over_if_the_archive_cannot_be_written(case):
    case = replace(case.at(case.size // 2), archive=Full())
    if any(decision.action != "keep" for decision in case.plan.decisions):
        with pytest.raises(ArchiveError):
            _ = case.output
