"""What the guard refuses, under any host, when a file's reading is only in the archive."""

import sys

import pytest

from jevfold import MemoryArchive, Original
from jevfold.core.original import id_of
from jevfold.session.guard import marker_refusal, overwrite_refusal

BODY = "\n".join(f"line {number} of {number}_words" for number in range(400))


def archive_of(*results):
    archive = MemoryArchive()
    archive.put("c", [Original(id_of(text), "result", source, text) for source, text in results])
    return archive


def refuses_to_write(archive, path):
    arguments = {"file_path": str(path), "content": "new"}
    return overwrite_refusal(archive, "c", "Write", arguments, [], path.parent) is not None


def test_many_other_mentions_of_its_name_do_not_hide_that_a_file_was_folded(tmp_path):
    path = tmp_path / "a.c"
    path.write_text(BODY)
    mentions = [("Bash make", f"cc a.c\na.c:{number}: warning") for number in range(200)]
    assert not refuses_to_write(archive_of(*mentions), path)
    assert refuses_to_write(archive_of((f"Read {path}", BODY), *mentions), path)


@pytest.mark.skipif(sys.platform == "win32", reason="making a link needs a privilege")
def test_a_file_is_known_by_the_link_through_which_it_was_read(tmp_path):
    (tmp_path / "AGENTS.txt").write_text(BODY)
    link = tmp_path / "CLAUDE.md"
    link.symlink_to("AGENTS.txt")
    assert refuses_to_write(archive_of((f"Read {link}", BODY)), link)


@pytest.mark.parametrize("key", ["old_string", "old_str", "oldString"])
def test_an_edit_may_remove_a_marker_but_not_insert_one(key):
    archive, marker = archive_of(("Read a.c", BODY)), f"[jevfold {id_of(BODY)}]"
    assert marker_refusal(archive, "c", "edit", {key: marker, "new": "real"}) is None
    assert marker_refusal(archive, "c", "edit", {key: "real", "new": marker})
