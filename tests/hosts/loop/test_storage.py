"""What the Compactor stores belongs to its conversation."""

import json
import sqlite3
from contextlib import closing

import pytest

import jevfold
from jevfold.core.markers import MARKER
from rig.work import Loop, id_in, rewrites, user


class FourMethods:
    """An archive of the caller's own, which keeps no plans."""

    def __init__(self):
        inner = jevfold.MemoryArchive()
        self.put, self.get = inner.put, inner.get
        self.search, self.forget = inner.search, inner.forget


@pytest.mark.slow
@pytest.mark.parametrize(
    "remove",
    [
        lambda compactor: compactor.forget("one"),
        lambda compactor: jevfold.forget("one"),
        lambda compactor: compactor.archive.clean(idle_days=0),
    ],
)
def test_plans_leave_with_their_conversation_and_no_request_names_a_lost_original(small, remove):
    loop = Loop(small()).work(8)
    archive = loop.compactor.archive
    assert archive.plan_keys("one")
    remove(loop.compactor)
    with closing(sqlite3.connect(archive.path)) as db:
        assert db.execute("SELECT total(length(body)) FROM plans").fetchall() == [(0,)]
    assert "[jevfold " not in json.dumps(loop.send())
    loop.turn()
    assert "def part0_step_45(" in loop.compactor.recall("part0_step_45", "one")


def test_conversations_are_kept_apart(small):
    loop = Loop(small()).work(8)
    id = id_in(loop.compactor.recall("part0_step_45", "one"))
    assert "Recall failed" in loop.compactor.recall(id, "two")
    assert "def " not in loop.compactor.recall("part0_step_45", "two")
    assert loop.compactor.prepare(loop.history, "two") == loop.history


def test_a_fork_continues_with_the_same_request(small):
    loop = Loop(small()).work(8)
    loop.compactor.archive.continue_from("fork", "one")
    assert loop.compactor.prepare(loop.history, "fork") == loop.send()


def test_a_conversation_that_left_memory_is_found_again(small, compactions):
    loop = Loop(small()).work(8)
    for number in range(70):
        loop.compactor.prepare([user("Hi.")], f"other{number}")
    assert len(rewrites(loop.work(1).requests)) == len(compactions) == 1


def test_with_an_archive_that_keeps_no_plans_they_last_as_long_as_the_object(small, compactions):
    loop = Loop(small(archive=FourMethods())).work(9)
    assert len(rewrites(loop.requests)) == len(compactions) == 1
    loop.compactor.forget("one")
    assert loop.send() == loop.history


def test_nothing_is_compacted_if_the_archive_cannot_be_written(small, tmp_path):
    archive = jevfold.SqliteArchive(tmp_path / "archive", read_only=True)
    with pytest.raises(jevfold.ArchiveError, match="read-only"):
        Loop(small(archive=archive)).work(8)


def test_a_damaged_plan_is_reported(small):
    loop = Loop(small()).work(8)
    with closing(sqlite3.connect(loop.compactor.archive.path)) as db, db:
        db.execute("UPDATE plans SET body = substr(body, 1, 99)")
    with pytest.raises(jevfold.ArchiveError, match="damaged"):
        small().prepare(loop.history, "one")


def test_a_forget_between_the_originals_and_their_plan_leaves_no_dead_marker(small):
    class Forgotten(jevfold.MemoryArchive):
        def put_plan(self, conversation, key, plan):
            if key.startswith(":"):  # the first compaction's
                self.forget(conversation)
            super().put_plan(conversation, key, plan)

    loop = Loop(small(archive=Forgotten())).work(8)
    ids = set(MARKER.findall(json.dumps(loop.send())))
    assert ids and ids == set(loop.compactor.archive.get("one", ids))
