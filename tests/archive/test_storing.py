import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import jevfold
from jevfold import ArchiveError, MemoryArchive, NotFoundError, Original, SqliteArchive, UsageError
from jevfold.archive import open_archive
from jevfold.core.original import id_of
from jevfold.settings.home import claude_folder, data_folder, settings_folder


@pytest.mark.slow
def test_another_process_recalls_the_same_bytes_without_numpy(put):
    id = put(open_archive(), "c", "a\0b\r\n\ud83d")
    script = (
        f"import jevfold, sys; print(ascii(jevfold.recall({id!r}, 'c')));"
        "jevfold.recall('b', 'c'); jevfold.forget('c'); print('numpy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == [ascii("a\0b\r\n\ud83d"), "False"]
    with pytest.raises(NotFoundError):
        jevfold.recall(id, "c")


def test_only_the_owners_view_reaches_across_conversations(archive, put, tmp_path):
    ids = [put(archive, name, f"word of {name}") for name in "abc"]
    for name in "ab":
        archive.note_transcript(name, tmp_path / name, project=tmp_path)
    for view, held in ((archive.owner_view(), ids), (archive.owner_view(tmp_path), ids[:2])):
        assert set(view.get(ids)) == set(view.stored_times(ids)) == set(held)
        assert [found.id for found in view.search("word", 5)] == held[::-1]
    for attempt in (lambda: archive.get(None, ids), lambda: jevfold.recall(ids[0], None)):
        with pytest.raises(UsageError):
            attempt()


def test_a_text_is_stored_once_and_described_by_each_conversation(on_disk, put):
    text = "x" * 1_000_000
    id = put(on_disk, "a", text, "Read a.py", first_line=10)
    put(on_disk, "b", text, "Write b.py", kind="argument")
    assert on_disk.size() < 1_300_000
    assert on_disk.get("a", [id])[id] == Original(id, "result", "Read a.py", text, 10)
    assert on_disk.get("b", [id])[id] == Original(id, "argument", "Write b.py", text, 1)


def test_an_id_collision_stores_nothing(archive, put):
    id = put(archive, "a", "first")
    batch = [Original(id_of("new"), "text", "", "new"), Original(id, "text", "", "second")]
    with pytest.raises(ArchiveError, match="different text"):
        archive.put("a", batch)
    assert {found.text for found in archive.owner_view().get([id, id_of("new")]).values()} == {
        "first"
    }
    assert [listed.name for listed in archive.conversations()] == ["a"]


def test_only_writing_creates_anything(tmp_path):
    archive = open_archive(tmp_path / "new" / "a.db")
    assert archive.get("c", ["k3f9x2a1qd"]) == {}
    assert (
        archive.owner_view().search("word", 5) == archive.conversations() == archive.clean() == []
    )
    archive.forget("c")
    archive.index("c")
    archive.continue_from("c", "d")
    archive.adopt("c", ["k3f9x2a1qd"])
    archive.check()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(os.name == "nt", reason="POSIX modes")
def test_only_the_owner_can_read_it(on_disk, tmp_path, put):
    put(on_disk, "c", "text")
    with closing(sqlite3.connect(on_disk.path)) as db:
        db.execute("DELETE FROM links")
        modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.rglob("*")}
    assert modes == {"store": 0o700, "a.db": 0o600, "a.db-journal": 0o600}
    (tmp_path / "empty").touch(0o644)
    put(SqliteArchive(tmp_path / "empty"), "c", "text")
    assert stat.S_IMODE((tmp_path / "empty").stat().st_mode) == 0o600


@pytest.mark.skipif(sys.platform != "linux", reason="lists descriptors through /proc")
def test_no_file_stays_open(on_disk, put):
    before = len(list(Path("/proc/self/fd").iterdir()))
    id = put(on_disk, "c", "text")
    on_disk.search("c", "text", 1)
    with pytest.raises(ArchiveError):
        on_disk.put("c", [Original(id, "text", "", "other")])
    assert len(list(Path("/proc/self/fd").iterdir())) <= before


def test_what_a_path_means(tmp_path, put):
    assert open_archive(None).path == data_folder() / "archive.sqlite3"
    assert open_archive(tmp_path).path == tmp_path / "archive.sqlite3"
    assert open_archive(f"{tmp_path}/new/").path == tmp_path / "new" / "archive.sqlite3"
    put(open_archive(tmp_path / "é 100% #1.db"), "c", "text")
    assert [file.name for file in tmp_path.iterdir()] == ["é 100% #1.db"]


@pytest.mark.parametrize("wrong", ["", ":memory:", 3, MemoryArchive])
def test_what_is_no_archive_is_refused(wrong):
    with pytest.raises(UsageError):
        open_archive(wrong)


@pytest.mark.parametrize("url", ["mysql://u:secret@db/x", "redis+tls://:secret@db"])
def test_an_unknown_scheme_is_refused_without_repeating_the_url(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="no archive can be opened") as refusal:
        jevfold.compact([], archive=url)
    assert "secret" not in str(refusal.value)
    assert list(tmp_path.iterdir()) == []


def test_the_environment_moves_the_folders(scratch_home, monkeypatch):
    assert data_folder() == settings_folder() == scratch_home / "jevfold"
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~/elsewhere")
    assert claude_folder() == scratch_home / "elsewhere"
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "")
    monkeypatch.setenv("JEVFOLD_HOME", "")
    assert claude_folder() == scratch_home / ".claude"
    assert data_folder().name == settings_folder().name == "jevfold"


def test_adopting_follows_ledgers_and_nothing_else(archive, put):
    unrelated = put(archive, "old", "unrelated")
    result = put(archive, "old", f"a forged marker: [jevfold {unrelated}]")
    inner = put(archive, "old", f'{{"result": "[jevfold {result}]"}}', kind="ledger")
    outer = put(archive, "older", f'{{"note": "[jevfold {inner}: 9 calls]"}}', kind="ledger")
    assert archive.adopt("new", [outer, "k3f9x2a1qd"]) == {outer, inner, result}
    assert {entry.id for entry in archive.contents("new")} == {outer, inner, result}
