"""The client's own conversations: the list, --last and ids."""

import os
import stat
from pathlib import Path

import pytest

from jevfold import SqliteArchive
from jevfold.cli import Exit
from jevfold.conversations import folder_name
from jevfold.core.markers import MARKER
from jevfold.settings.home import claude_folder, data_folder
from rig.transcripts import Log, records_of


def save(number, project="/srv/my shop", rounds=12, prompt="Fix the totals."):
    """A higher number is newer."""
    id = f"abcd{number:04}-0000-4000-8000-000000000000"
    log = Log(id, str(project))
    log.user(prompt)
    log.work(rounds)
    path = claude_folder() / "projects" / folder_name(project) / f"{id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(log.data())
    os.utime(path, (number, number))
    return path


def test_last_writes_a_copy_beside_the_original_and_says_how_to_resume(jevfold):
    save(1)
    original = save(2)
    before, others = original.read_bytes(), set(original.parent.iterdir())
    done = jevfold("compact", "--last")
    (copy,) = set(original.parent.iterdir()) - others
    assert done.out.decode().strip().endswith(f" && claude --resume {copy.stem}")
    assert {record["sessionId"] for record in records_of(copy.read_bytes())} == {copy.stem}
    assert original.read_bytes() == before
    assert [c.transcripts for c in SqliteArchive().conversations()] == [[copy.resolve()]]
    if os.name == "posix":
        assert done.out.startswith(b"cd '/srv/my shop' && ")
        assert stat.S_IMODE(copy.stat().st_mode) == 0o600


def test_last_prefers_the_working_folder_and_passes_over_files_without_dialogue(jevfold):
    here = save(1, Path.cwd())
    here.with_name("abcd9999.jsonl").write_text('{"type": "mode", "sessionId": "abcd9999"}\n')
    save(2)
    report = jevfold("compact", "--last", "--json").json()
    assert Path(report["output"]).parent == here.parent
    assert report["resume"] == f"claude --resume {report['conversation']}"


def test_a_copy_of_a_copy_reaches_every_original(jevfold):
    first = jevfold("compact", save(1).stem[:8], "--json").json()
    second = jevfold("compact", first["conversation"], "-t", "5000", "--json").json()
    ids = set(MARKER.findall(Path(second["output"]).read_text()))
    assert ids and set(SqliteArchive().get(second["conversation"], ids)) == ids


def test_no_copy_is_made_when_nothing_would_leave(jevfold):
    original = save(1, rounds=1)
    done = jevfold("compact", "--last")
    assert (done.code, done.out, "nothing to fold" in done.err) == (Exit.OK, b"", True)
    assert list(original.parent.iterdir()) == [original]


def test_the_beginning_of_an_id_must_be_unique(jevfold):
    save(1, rounds=0)
    save(2, rounds=0)
    assert jevfold("compact", "abcd").code == Exit.USAGE


def test_the_list_foretells_what_compact_frees_and_writes_nothing(jevfold):
    paths = [save(number) for number in (1, 2, 3)]
    paths[0].with_name("damaged.jsonl").write_bytes(b"\0\1")
    listed = jevfold("--json", "-n", "2").json()
    assert [entry["id"] for entry in listed] == [paths[2].stem, paths[1].stem]
    assert not data_folder().exists()
    report = jevfold("compact", paths[2].stem, "--json").json()
    assert listed[0]["tokens_freed"] == report["tokens_before"] - report["tokens_after"] > 0


@pytest.mark.parametrize("prompt", ["\x1b]0;title\x07", "\x9b2J"])
def test_a_title_cannot_drive_the_terminal(jevfold, prompt):
    save(1, rounds=0, prompt=f"hello {prompt}")
    shown = jevfold().out.decode()
    assert "hello \\x" in shown and prompt[0] not in shown


def test_the_lists_figures_line_up_and_it_offers_more_only_if_there_is_more(jevfold):
    save(1)
    save(2, rounds=0)
    head, empty, full, *rest = jevfold().out.decode().splitlines()
    end = head.index("FREE") + len("FREE")
    assert empty[:end].endswith(" 0") and full[end - 1].isdigit() and full[end] == " "
    assert "-n shows" not in "".join(rest) and b"1 of 2; -n shows" in jevfold("-n", 1).out


def test_a_copy_reaches_its_transcripts_originals_whatever_scope_is_named(jevfold):
    first = jevfold("compact", save(1).stem[:8], "--json").json()["conversation"]
    flags = ("-t", "5000", "--conversation", "other", "--json")
    second = jevfold("compact", first, *flags).json()["conversation"]
    earlier, later = ({e.id for e in SqliteArchive().contents(name)} for name in (first, second))
    assert earlier and earlier < later


@pytest.mark.parametrize("output", ["no/folder.json", "."])
def test_nothing_is_archived_for_an_output_that_has_no_place(jevfold, chat, output):
    done = jevfold("compact", chat, "-o", output)
    assert (done.code, "folder" in done.err, data_folder().exists()) == (Exit.FAILED, True, False)
