"""Archives and markers outlive releases. These files are frozen, and must always be readable."""

import json
import shutil
from pathlib import Path

import pytest

import jevfold
from jevfold import SqliteArchive, files
from jevfold.core.view import Edits
from promises.reading import shown
from rig.messages import reads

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
    assert [d.kind for d in result.decisions if d.kind in ("note", "host")] == ["note"] * 3
    assert {id: result.recall(id) for id in ORIGINALS} == ORIGINALS
