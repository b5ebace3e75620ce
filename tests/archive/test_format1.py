"""Archives and markers outlive releases. These files are frozen, and must always be readable."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import jevfold
from jevfold import SqliteArchive, files
from jevfold.core.view import Edits, Text
from jevfold.formats.recognition import view_of
from promises.reading import shown
from rig.messages import assistant, code, reads, user

FROZEN = Path(__file__).parent / "format1"
ORIGINALS = json.loads((FROZEN / "originals.json").read_text())


@pytest.fixture
def frozen(tmp_path, wait_days):
    wait_days(1000)
    archive = SqliteArchive(shutil.copy(FROZEN / "archive.sqlite3", tmp_path))
    return {
        "archive": archive,
        "conversation": files.load(FROZEN / "transcript.jsonl").conversation,
    }


def test_every_original_comes_back_by_its_id_and_by_its_words(frozen):
    frozen["archive"].check()
    assert {id: jevfold.recall(id, **frozen) for id in ORIGINALS} == ORIGINALS
    assert "early1_part7 = " in jevfold.recall("early1_part7", **frozen)
    listing = next(id for id, text in ORIGINALS.items() if "\t    shown_part0" in text)
    assert "shown_part5 = " in jevfold.recall(listing, lines="45", **frozen)


@pytest.mark.parametrize(("recorded", "kept"), [(90, True), (30, False)])
def test_only_a_limit_that_the_owner_chose_still_holds(frozen, put, recorded, kept):
    archive = frozen["archive"]
    with closing(sqlite3.connect(archive.path)) as db, db:
        db.execute("UPDATE upkeep SET idle_days = ?", (recorded,))
        db.execute("DELETE FROM transcripts")
    assert archive.limits().idle_days == (None if kept else recorded)
    put(archive, "new", "a write, which cleans")
    assert bool(archive.contents(frozen["conversation"])) == kept


def test_a_read_only_copy_is_searched_as_it_is(frozen):
    path = frozen["archive"].path
    frozen["archive"] = SqliteArchive(path, read_only=True)
    assert "early1_part7 = " in jevfold.recall("early1_part7", **frozen)
    assert path.read_bytes() == (FROZEN / "archive.sqlite3").read_bytes()


def test_it_stays_whole_through_forgetting_and_leaves_no_copy(frozen, put):
    archive = frozen["archive"]
    put(archive, "large", "x" * 2_000_000)
    before = archive.contents(frozen["conversation"])
    put(archive, "other", "xyzzy")
    archive.forget("other")
    assert archive.contents(frozen["conversation"]) == before
    assert {id: jevfold.recall(id, **frozen) for id in ORIGINALS} == ORIGINALS
    assert "early1_part7 = " in jevfold.recall("early1_part7", **frozen)
    archive.forget(frozen["conversation"])
    archive.check()
    assert not re.search(b"xyzzy|early1|shown_?part", archive.path.read_bytes())


def test_a_later_compaction_reads_every_marker_and_brings_the_originals_back(frozen):
    view = files.convert(files.load(FROZEN / "transcript.jsonl"), "anthropic").view
    history = view.apply(Edits())
    assert jevfold.compact(history, **frozen).messages == history

    wanted = ["fee.py", "new.py", "Sync", "cat raw"]
    result = jevfold.compact(history + reads(20), 30_000, keep=wanted, **frozen)
    text = shown(result)
    assert all(f"{name} = " in text for name in ("shown_part59", "shown_written_part39"))
    assert text.count("日本語") == 400
    assert json.dumps([{"n": 1}] * 30) in json.dumps(result.messages)
    assert ": log of " in text
    notes = (part for part in view_of(result.messages).parts if isinstance(part, Text))
    assert not [note for note in notes if "[jevfold" in note.text]
    assert {id: result.recall(id) for id in ORIGINALS} == ORIGINALS


def test_a_history_with_only_notes_left_gets_no_call_of_a_guessed_api(frozen):
    view = files.convert(files.load(FROZEN / "transcript.jsonl"), "anthropic").view
    notes = [part.text for part in view.parts if isinstance(part, Text) and "[jevfold" in part.text]
    history = [m for note in notes for m in (user(note), assistant(code("said", 40)))]
    result = jevfold.compact([*history, user("Go on.")], 1000, **frozen)
    assert result.stats.tokens_after < result.stats.tokens_before
    assert "tool_use" not in str(result.messages) and " call" in shown(result)
