"""`jevfold preview` and `--keep`."""

import json
import os
import re

import pytest

from jevfold.cli import Exit
from rig.stories import hostile, listing, reads, story, strings


def files_under(*folders):
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_it_lists_every_unit_with_its_sizes_and_reason(jevfold, chat):
    report, shown = (
        jevfold("preview", chat, "-t", "3000", "--json").json(),
        jevfold("preview", chat, "-t", "3000").out.decode(),
    )
    assert {d["action"] for d in report["decisions"]} == {"keep", "fold", "drop"}
    for decision, row in zip(report["decisions"], shown.split("\n")[1:], strict=False):
        sizes = [f"{decision[size]:,}" for size in ("tokens_before", "tokens_after")]
        assert row.split()[:4] == [str(decision["unit"]), decision["action"], *sizes]
        assert row.endswith(" ".join(decision["why_cut"]) or "; ".join(decision["why_kept"]))
    assert f"{report['tokens_before']:,} -> {report['tokens_after']:,} tokens" in shown
    for size in ("tokens_before", "tokens_after"):
        assert sum(kind[size] for kind in report["kinds"]) == report[size]


def test_largest_lists_only_those(jevfold, chat):
    sizes = [d["tokens_before"] for d in jevfold("preview", chat, "--json").json()["decisions"]]
    shown = jevfold("preview", chat, "--largest", 3).out.decode()
    listed = map(int, re.findall(r"^ +(\d+)  (?:keep|fold|drop)", shown, re.MULTILINE))
    assert sorted(sizes[unit] for unit in listed) == sorted(sizes)[-3:]


def test_it_writes_nothing_not_even_an_empty_archive(jevfold, chat, scratch_home, tmp_path):
    before = files_under(scratch_home, tmp_path)
    assert jevfold("preview", chat).code == Exit.OK
    assert files_under(scratch_home, tmp_path) == before


def test_a_second_round_is_foreseen_from_an_archive_that_stays_untouched(
    jevfold, chat, scratch_home, tmp_path
):
    jevfold("compact", chat, "-o", "once.json")
    before = files_under(scratch_home, tmp_path)
    foreseen = jevfold("preview", "once.json", "-t", "5k", "--json").json()
    assert files_under(scratch_home, tmp_path) == before
    done = jevfold("compact", "once.json", "-t", "5k", "-o", "twice.json", "--json").json()
    assert foreseen["tokens_after"] == done["tokens_after"] < done["tokens_before"]
    id = next(e["id"] for d in foreseen["decisions"] for e in d["excerpts"] if e["kept"])
    original = jevfold("recall", id, "--conversation", done["conversation"]).out.decode()
    assert original in strings(json.loads(chat.read_bytes()))


@pytest.mark.slow
@pytest.mark.parametrize("size", [[], ["-t", "3k"], ["-t", "400"]])
def test_what_the_model_sees_is_what_compact_writes(jevfold, chat, size):
    written = strings(jevfold("compact", chat, *size).json())
    for decision in jevfold("preview", chat, *size, "--json").json()["decisions"]:
        unit = jevfold("preview", chat, *size, "--unit", decision["unit"], "--json").json()
        assert {field["text"] for field in unit["seen"]} <= written
        assert all(any(line in text for text in written) for line in unit["note"].split("\n"))
        assert bool(unit["seen"]) == (not unit["log"])
        assert unit["seen"] or unit["note"]


def test_the_whole_output_is_what_compact_writes(jevfold, chat):
    written = jevfold("compact", chat, "-t", "3k").json()
    contents = (block for message in written for block in message["content"])
    texts = [b.get("text", b.get("content")) for b in contents if b["type"] != "tool_use"]
    blocks = jevfold("preview", chat, "-t", "3k", "--whole", "--json").json()["blocks"]
    assert [b["text"] for b in blocks if not b["heading"].startswith("Assistant calls")] == texts
    shown = jevfold("preview", chat, "-t", "3k", "--whole").out.decode()
    assert shown == "".join(f"── {block['heading']}\n{block['text']}\n\n" for block in blocks)


def test_an_unknown_unit_is_not_found(jevfold, chat):
    outcome = jevfold("preview", chat, "--unit", -1)
    assert outcome.code == Exit.NOT_FOUND and "no unit -1" in outcome.err


@pytest.mark.parametrize("more", [[], ["--unit", 0], ["--unit", 1], ["--whole"]])
def test_escapes_never_reach_the_terminal(jevfold, saved, more):
    shown = jevfold("preview", saved(hostile()), *more).out.decode()
    assert "</script>" in shown and not re.search("[\x00\x07\x1b\u202e]", shown)


def test_an_empty_conversation_has_nothing_to_fold(jevfold, saved):
    assert b"nothing to fold" in jevfold("preview", saved([])).out


def test_a_target_that_cannot_be_met_is_foreseen(jevfold, chat):
    outcome = jevfold("preview", chat, "-t", 1)
    assert outcome.code == Exit.OVER_TARGET and "over the target" in outcome.err


def test_a_remote_judge_in_the_settings_is_not_asked(jevfold, chat, monkeypatch):
    monkeypatch.setenv("JEVFOLD_JUDGE", "jev")
    report = jevfold("preview", chat, "--json").json()
    assert (report["judge"], report["warnings"]) == ("local", [])
    assert jevfold("preview", chat, "--judge", "rules", "--json").json()["judge"] == "rules"


PATHS = (
    "/w/src/a.py",
    "/w/src/deep/b.py",
    "/w/app/[id]/page.tsx",
    "C:\\w\\lib\\c.py",
    "/w/3/data.py",
)


@pytest.mark.parametrize(
    ("pin", "units"),
    [
        ("3", {3}),
        ("call_0", {1}),
        ("read", {1, 2, 3, 4, 5}),
        ("Re*", {1, 2, 3, 4, 5}),
        ("a.py", {1}),
        ("./src/a.py", {1}),
        ("/w/src/a.py", {1}),
        ("src/", {1, 2}),
        ("src/**/*.py", {1, 2}),
        ("*.tsx", {3}),
        ("app/[id]/page.tsx", {3}),
        ("lib\\c.py", {4}),
        ("lib/*.py", {4}),
    ],
)
def test_keep_pins_a_unit_a_tool_or_a_path_pattern(jevfold, saved, pin, units):
    arguments = (saved(reads(*PATHS)), "-t", 1000, "--keep", pin)
    decisions = jevfold("preview", *arguments, "--json").json()["decisions"]
    assert {d["unit"] for d in decisions if d["tool"] and d["action"] == "keep"} == units
    written = strings(jevfold("compact", *arguments).json())
    assert {listing(f"file{unit - 1}") for unit in units} <= written


@pytest.mark.parametrize("command", ["preview", "compact"])
def test_a_pin_that_names_nothing_is_pointed_out(jevfold, chat, command):
    err = jevfold(command, chat, "--keep", "Raed", "--keep", "Grep").err
    assert "--keep Raed names nothing" in err and "Grep" not in err


@pytest.mark.parametrize("pin", ["a.py", "1"])
def test_a_pin_brings_back_what_an_earlier_compaction_folded(jevfold, saved, pin):
    jevfold("compact", saved(reads("a.py", "b.py", "c.py")), "-t", "6k", "-o", "once.json")
    outcome = jevfold("compact", "once.json", "-t", "5500", "--keep", pin)
    assert any(listing("file0") in text for text in strings(outcome.json()))
    assert "names nothing" not in outcome.err


def test_a_path_pins_the_shell_command_that_reads_it(jevfold, saved):
    path = saved(story(("Bash", {"command": "cat src/a.py | head -400"}, listing("a"))))
    outcome = jevfold("compact", path, "-t", 200, "--keep", "src/a.py")
    assert listing("a") in strings(outcome.json()) and "names nothing" not in outcome.err


def test_the_report_is_its_owners_alone_and_all_that_is_written(
    jevfold, chat, scratch_home, tmp_path
):
    page = tmp_path / "report.html"
    page.touch(0o666)
    assert page.as_uri() in jevfold("preview", chat, "--html", page.name).err
    assert set(files_under(scratch_home, tmp_path)) == {chat, page}
    assert os.name != "posix" or page.stat().st_mode & 0o777 == 0o600
    assert jevfold("preview", chat, "--html", "-").out == page.read_bytes()


def test_the_report_never_replaces_the_input(jevfold, saved):
    path = saved(story())
    assert jevfold("preview", path, "--html", path).code == Exit.USAGE
    assert json.loads(path.read_bytes()) == story()
