"""What the guard refuses, under any host, when a file's reading is only in the archive."""

import json
import sys

import pytest

from jevfold import Compactor, MemoryArchive, Original
from jevfold.core.original import id_of
from jevfold.session.guard import marker_refusal, overwrite_refusal
from rig.messages import assistant, code, numbered, reads, step, user

BODY = "\n".join(f"line {number} of {number}_words" for number in range(400))


def archive_of(*results):
    archive = MemoryArchive()
    archive.put("c", [Original(id_of(text), "result", source, text) for source, text in results])
    return archive


def refuses_to_write(archive, path):
    arguments = {"file_path": str(path), "content": "new"}
    return overwrite_refusal(archive, "c", "Write", arguments, list, path.parent) is not None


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


def patch(*lines):
    return "\n".join(["*** Begin Patch", "*** Update File: a.c", "@@", *lines, "*** End Patch"])


@pytest.mark.parametrize(
    "call",
    [
        lambda old, new: ("apply_patch", {"input": patch(f" {old}", f"-{old}", f"+{new}")}),
        lambda old, new: (
            "Bash",
            {"command": f"apply_patch <<E\n{patch('-' + old, '+' + new)}\nE"},
        ),
        lambda old, new: ("edit", {"path": "a.c", "edits": [{"oldText": old, "newText": new}]}),
        lambda old, new: ("mend", {"path": "a.c", "search": old, "replace": new}),
        lambda old, new: (
            "replace_in_file",
            {"path": "a.c", "diff": f"------- SEARCH\n{old}\n=======\n{new}\n+++++++ REPLACE"},
        ),
        lambda old, new: ("Bash", {"command": f"sed -i 's/\\{old}/{new}/' a.c"}),
    ],
)
def test_so_may_every_other_kind_of_edit(call):
    archive, marker = archive_of(("Read a.c", BODY)), f"[jevfold {id_of(BODY)}]"
    assert marker_refusal(archive, "c", *call(marker, "real")) is None
    assert marker_refusal(archive, "c", *call("real", marker))


FIRST, SECOND = code("first", 300), code("second", 300)
REWRITE = ("Write", {"file_path": "second.py", "content": "x = 1\n"}, "c")
ADDING = "".join(
    f"*** Add File: {name}.py\n" + "".join(f"+{line}\n" for line in text.split("\n"))
    for name, text in (("first", FIRST), ("second", SECOND))
)
WAYS_INTO_VIEW = {
    "a read": ("Read", numbered(SECOND), {"file_path": "second.py"}),
    "another gutter": (
        "Bash",
        "\n".join(f"{n} | {line}" for n, line in enumerate(SECOND.split("\n"), 1)),
        {"command": "show"},
    ),
    "a glob": ("Bash", f"{FIRST}\n{SECOND}", {"command": "cat *.py"}),
    "JSON": ("terminal", json.dumps({"output": SECOND, "exit_code": 0}), {"command": "cat s*"}),
    "a script": (
        "Bash",
        "",
        {"command": f"cat >first.py <<E\n{FIRST}\nE\ncat >second.py <<E\n{SECOND}\nE"},
    ),
    "a patch": ("apply_patch", "Done", {"input": f"*** Begin Patch\n{ADDING}*** End Patch"}),
    "its old name": ("Read", numbered(SECOND), {"file_path": "before.py"}),
}


@pytest.fixture
def compactor(tmp_path):
    """Makes a new one each time, as another process would."""
    (tmp_path / "second.py").write_text(SECOND)
    return lambda **options: Compactor(
        workspace=tmp_path, archive=tmp_path / "archive", target_tokens=1500, **options
    )


def folded(compactor, way="a read"):
    tool, output, arguments = WAYS_INTO_VIEW[way]
    history = [user("Work."), *step(tool, output, **arguments), *reads(8, lines=40)]
    history += [assistant("Done."), user("Go on.")]
    compactor.prepare(history, "c", force=True)
    return history


@pytest.mark.parametrize("way", WAYS_INTO_VIEW)
def test_a_file_is_guarded_however_its_lines_came_and_until_they_are_back(compactor, way):
    one = compactor()
    history = folded(one, way)
    assert "not in view" in one.refusal(*REWRITE)
    tool, output, arguments = WAYS_INTO_VIEW[way]
    one.prepare([*history, *step(tool, output, **arguments)], "c")
    assert one.refusal(*REWRITE) is None


def test_any_process_knows_what_the_last_request_showed(compactor):
    first = compactor()
    history = folded(first)
    assert compactor().refusal(*REWRITE)
    compactor().prepare([*history, *step("Bash", SECOND, command="cat second.py")], "c")
    assert compactor().refusal(*REWRITE) is None
    assert first.refusal(*REWRITE) is None
    first.prepare(history, "c")  # the user has gone back
    assert compactor().refusal(*REWRITE)


def test_a_read_that_was_cut_short_is_no_whole_copy(compactor):
    start = numbered(SECOND[: len(SECOND) // 3])
    compactor().prepare([*folded(compactor()), *step("Read", start, file_path="second.py")], "c")
    assert compactor().refusal(*REWRITE)


def test_a_formatter_neither_lifts_a_refusal_nor_brings_one(compactor, tmp_path):
    history = folded(compactor())
    (tmp_path / "second.py").write_text(SECOND.replace("(", "(\n").upper())
    assert compactor().refusal(*REWRITE)
    compactor().prepare([*history, *step("Read", numbered(SECOND), file_path="second.py")], "c")
    assert compactor().refusal(*REWRITE) is None


def test_a_write_that_loses_no_folded_line_passes(compactor, tmp_path):
    folded(compactor())
    whole = {"file_path": "second.py", "content": f"{SECOND}\nx = 1"}
    assert compactor().refusal("Write", whole, "c") is None
    (tmp_path / "unread.py").write_text(code("unread", 50))
    assert compactor().refusal("Write", {"file_path": "unread.py", "content": ""}, "c") is None


def test_the_models_own_rewrite_may_not_be_moved_over_the_file_but_a_backup_may(
    compactor, tmp_path
):
    (tmp_path / "next.py").write_text("x = 1\n")
    (tmp_path / "backup.py").write_text("x = 0\n")
    written = step("Write", "ok", file_path="next.py", content="x = 1\n")
    compactor().prepare([*folded(compactor()), *written], "c")
    assert compactor().refusal("Bash", {"command": "mv next.py second.py"}, "c")
    assert compactor().refusal("Bash", {"command": "cp backup.py second.py"}, "c") is None


def test_a_setting_names_a_tool_whose_shape_does_not_tell(compactor):
    folded(compactor())
    call = ("mcp__disk__stow", {"file": "second.py", "what": "x = 1"}, "c")
    assert compactor().refusal(*call) is None
    assert compactor(settings={"tool_kinds": {"stow": "write"}}).refusal(*call)
