"""A fold's labels recall the lines that it shows, and a marker that leads nowhere is reported."""

import json
import re

import pytest

import jevfold
from jevfold import MemoryArchive, Original
from jevfold.core.markers import MARKER
from jevfold.core.original import id_of
from jevfold.formats.recognition import view_of
from jevfold.session.engine import archive_whole
from rig.messages import reads, user

LISTING = "\n".join(f"{n}\tdef step_{n}(order): return order.total * {n}" for n in range(101, 500))


def exchange(tool, **arguments):
    call = {"type": "tool_use", "id": f"call_{tool}", "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": LISTING}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


def compacted(history, archive):
    return jevfold.compact(history, 4000, "step_200", conversation="c", archive=archive)


def assert_labels_recall_their_lines(result):
    excerpts = [e for d in result.decisions for e in d.excerpts if e.id == id_of(LISTING)]
    passages = [p for e in excerpts for p in re.findall(r"(?m)^\[(\d+)[-\d]*\]\n(.*)", e.shown)]
    assert passages
    for first, line in passages:
        assert line in result.recall(id_of(LISTING), first)


@pytest.mark.parametrize("order", [("Read", "recall"), ("Bash", "Read")])
def test_a_text_has_one_numbering_whichever_tool_shows_it(order):
    archive = MemoryArchive()
    for tool in order:
        history = [user("Go."), *exchange(tool, file_path="big.py"), *reads(6), user("step_200?")]
        assert_labels_recall_their_lines(compacted(history, archive))


def test_a_text_that_was_archived_whole_is_numbered_as_it_shows():
    archive = MemoryArchive()
    archive_whole(view_of([user("Go."), *exchange("Read", file_path="big.py")]), archive, "c")
    assert jevfold.recall(id_of(LISTING), "c", "300", archive).startswith("300\tdef step_300(")


def test_folding_again_keeps_the_numbering_that_an_earlier_release_stored():
    archive, history = MemoryArchive(), [user("Go."), *exchange("Bash", command="sed big.py")]
    archive.put("c", [Original(id_of(LISTING), "result", "Bash", LISTING, 1)])
    history[-1]["content"][0]["content"] = f"[jevfold {id_of(LISTING)}: 0 of 399 lines]"
    assert_labels_recall_their_lines(compacted([*history, *reads(6), user("step_200?")], archive))


def test_markers_whose_originals_are_gone_get_a_warning():
    archive = MemoryArchive()
    first = compacted([user("Go."), *reads(9)], archive)
    assert MARKER.search(json.dumps(first.messages))
    assert not compacted(first.messages, archive).stats.warnings
    archive.forget("c")
    (warning,) = compacted(first.messages, archive).stats.warnings
    assert "cannot be recalled" in warning
