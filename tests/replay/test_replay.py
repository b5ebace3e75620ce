import gzip
import json
import os
from xml.etree import ElementTree

import pytest

from jevfold import MemoryArchive, compact
from jevfold.replay import CONTROL, best_fit, cuts, read_stretches, spent
from jevfold.replay.contenders import Contender, Trial
from jevfold.settings import Settings
from rig.judge_server import ModelServer, Scripted
from rig.recordings import CALLS_BEFORE_CUT, CUT_AFTER, calls, rows, save, session, source

pytestmark = pytest.mark.slow

SVG = "{http://www.w3.org/2000/svg}"
POLICIES = ["packed", "newest-first", "clear-results", "head-and-tail"]


@pytest.fixture
def replay(jevfold):
    return lambda *arguments: jevfold("replay", "-j", 1, *CUT_AFTER, *arguments)


@pytest.fixture
def log(tmp_path):
    return session(tmp_path / "logs" / "a.jsonl", needed=(0, 23))


def missed(report, compactor):
    return {s["size"]: s["missed"] for s in report["scores"] if s["compactor"] == compactor}


def compactors(report):
    return list(dict.fromkeys(score["compactor"] for score in report["scores"]))


def test_it_scores_what_was_planted_and_writes_nothing(replay, log, scratch_home):
    report = replay(log, "--sizes", "25,99", "--json").json()
    assert (report["cuts"], report["needs"]) == (1, {"names": 8, "lines": 4, "edits": 2})
    assert compactors(report) == ["local", "rules", *POLICIES]
    assert missed(report, "newest-first")[25] == 50  # the newest call's half, and not the oldest's
    assert missed(report, "local")[25] == 50
    assert not list(scratch_home.iterdir())


@pytest.mark.parametrize("judge", ["local", "rules"])
@pytest.mark.parametrize("budget", [0.1, 0.25, 0.5])
def test_the_quick_search_fills_the_room_as_the_library_does(log, judge, budget):
    (cut,) = cuts(next(read_stretches(log)).messages, min_tool_bytes=30_000)
    ((_, output),) = Trial(cut).outcomes(Contender(Settings(judge=judge)), (budget,))

    def library(history, level):
        target = max(1, round(level * len(json.dumps(history)) / 2))
        return compact(history, target, archive=MemoryArchive(), judge=judge).messages

    allowed = budget * spent(cut.history, cut.history)
    slow = spent(cut.history, best_fit(library, cut.history, budget))
    assert min(slow, 0.97 * allowed) <= spent(cut.history, output) <= allowed


def test_a_miss_is_traced_to_its_call_and_line(replay, log):
    misses = replay(log, "--judge", "rules", "--at", 5, "--json").json()["misses"]
    (miss,) = (need for need in misses["needs"] if need["text"] == source("a", 0)[13])
    assert (misses["compactor"], misses["size"]) == ("rules", 5)
    assert miss == {
        "file": str(log),
        "cut_after_call": CALLS_BEFORE_CUT,
        "kind": "lines",
        "text": source("a", 0)[13],
        "tool": "Read",
        "target": "src/a_0.py",
        "part": "result",
        "call_id": "a_call_0",
        "line": 14,
        "calls_ago": CALLS_BEFORE_CUT,
        "fate": "dropped",
    }
    listing = replay(log, "--judge", "rules", "--at", 5, "--list", "all").out.decode()
    assert "Read result, line 14, 24 calls ago, dropped: src/a_0.py" in listing
    assert listing.count(" ago, ") == len(misses["needs"])


def test_listed_text_cannot_drive_the_terminal(replay, tmp_path):
    path = session(tmp_path / "a.jsonl")
    path.write_text(path.read_text().replace("derive", "derive\\u001b[2J"))
    out = replay(path, "--judge", "rules", "--at", 5, "--list", "all").out
    assert b"\\x1b[2J" in out
    assert b"\x1b" not in out


def test_each_profile_is_compared_with_the_one_in_use(replay, log):
    named = ("--judge", "rules", "--judge", "local", "--profile", "prototype")
    report = replay(log, *named, "--sizes", 25, "--json").json()
    assert compactors(report) == ["rules/prototype", "local/prototype", "rules", "local", *POLICIES]


def test_a_profile_that_scores_prose_is_measured_with_all_of_it(replay, tmp_path):
    records = rows("a", calls("a"))
    for number, record in enumerate(records[1::2]):
        record["message"]["content"].insert(0, {"type": "text", "text": f"Now step {number}." * 9})
    path = save(tmp_path / "a.jsonl", records)
    report = replay(path, "--judge", "rules", "--profile", "prototype", "--sizes", 25, "--json")
    assert [score["misfits"] for score in report.json()["scores"]] == [0] * 6


def test_the_chart_draws_the_scores(replay, log, tmp_path):
    report = replay(log, "--svg", "chart.svg", "--json").json()
    chart = ElementTree.parse(tmp_path / "chart.svg")
    level = {e.text: float(e.get("y")) - 4 for e in chart.iter(f"{SVG}text") if e.get("x") == "44"}
    floor = min(float(label[:-1]) for label in level)
    drawn = {}
    for group in chart.iter(f"{SVG}g"):
        drops = (float(dot.get("cy")) - level["100%"] for dot in group.iter(f"{SVG}circle"))
        scale = (100 - floor) / (max(level.values()) - level["100%"])
        drawn[group.find(f"{SVG}text").text] = [drop * scale for drop in drops]
    for label, name in (("jevfold local", "local"), ("packed (control)", "packed")):
        assert drawn[label] == pytest.approx(list(missed(report, name).values()), abs=0.1)
    assert len(drawn) == 6
    assert b"A local  B rules  + packed" in replay(log).out


def test_it_reads_your_own_by_default_and_names_what_it_passes_over(replay, scratch_home):
    assert replay().code == 4
    project = scratch_home / ".claude" / "projects" / "shop"
    os.utime(session(project / "old.jsonl", "a"), (1, 1))
    session(project / "new.jsonl", "b")
    assert replay("--newest", 1, "--json").json()["cuts"] == 1
    (project / "torn.jsonl").write_text("no conversation")
    outcome = replay("--json")
    assert (outcome.code, outcome.json()["cuts"]) == (0, 2)
    assert "torn.jsonl" in outcome.err


def test_processes_do_not_change_the_result(replay, log):
    session(log.with_name("b.jsonl"), "b", needed=(6,))
    alone = replay(log.parent, "--json")
    assert alone.json()["cuts"] == 2
    assert replay(log.parent, log, "--json", "-j", 2) == alone


@pytest.mark.parametrize(
    ("metadata", "seconds", "is_timed"),
    [
        ({"trigger": "manual", "durationMs": 61_500}, 61.5, True),
        ({"trigger": "auto"}, 90, False),
        ({"trigger": "manual"}, None, False),
    ],
)
def test_a_built_in_summary_shows_its_size_time_and_what_it_kept(
    replay, tmp_path, metadata, seconds, is_timed
):
    steps = list(calls("a", needed=(0, 6, 12, 23)))
    before = rows("a", steps[:CALLS_BEFORE_CUT])
    before[-1]["timestamp"] = "2026-01-01T10:00:00Z"
    facts = {"preTokens": 20_000, "preservedMessages": {"uuids": [before[-2]["uuid"]]}} | metadata
    boundary = {"subtype": "compact_boundary", "timestamp": "2026-01-01T10:01:30Z"}
    # What it has to read again counts too, or a summary could not miss anything.
    after = rows("b", [steps[6], *steps[CALLS_BEFORE_CUT:]])
    text = "Summary:\n" + "\n".join(source("a", 0)[12:14])
    after[0] |= {"isCompactSummary": True, "message": {"role": "user", "content": text}}
    path = save(tmp_path / "a.jsonl", [*before, boundary | {"compactMetadata": facts}, *after])
    (found,) = replay(path, "--json").json()["summaries"]
    assert (found["summary"]["seconds"], found["is_timed"]) == (seconds, is_timed)
    assert (found["characters"], found["context_tokens"]) == (len(text), 20_000)
    assert found["summary"]["kept"]["edits"] == found["summary"]["kept"]["lines"] == 50
    assert found["summary"]["tokens"] < found["jevfold"]["tokens"] < found["tokens_before"]
    assert b"Real built-in summaries: 1" in replay(path).out


def through_a_shell(key):
    """The same work as an agent does it that has only a shell and a patch tool."""
    for number, (tool, arguments, result) in enumerate(calls(key)):
        path, name = arguments.get("file_path"), "exec_command"
        if tool == "Edit":
            hunk = "".join(f"-{line}\n" for line in arguments["old_string"].split("\n"))
            patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n{hunk}+pass\n*** End Patch"
            name, arguments = "apply_patch", {"input": patch}
        else:
            result = arguments.get("content", result)
            arguments = {"cmd": f"cat {path}" if path else "true"}
        yield f"{key}_{number}", name, json.dumps(arguments), result


def test_a_codex_rollout_is_cut_in_every_stretch(replay, tmp_path):
    prompt = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Go"}]}

    def stretch(key):
        for id, name, arguments, result in through_a_shell(key):
            call = {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
            for item in (call, {"type": "function_call_output", "call_id": id, "output": result}):
                yield {"type": "response_item", "payload": item}

    records = [
        {"type": "session_meta", "payload": {"id": "1", "cwd": "/srv/shop"}},
        {"type": "response_item", "payload": prompt},
        *stretch("a"),
        {"type": "compacted", "payload": {"message": "", "replacement_history": [prompt]}},
        *stretch("b"),
    ]
    path = save(tmp_path / "rollout.jsonl", records)
    report = replay(path, "--sizes", 99, "--json").json()
    assert (report["cuts"], report["needs"]["edits"]) == (2, 2)
    assert {stretch.owner for stretch in read_stretches(path)} == {"/srv/shop"}


def test_openai_messages_are_found_in_a_folder_and_shell_reads_stay_long(replay, tmp_path):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go"}]
    for id, name, arguments, result in through_a_shell("a"):
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        chat.append({"role": "assistant", "content": None, "tool_calls": [call]})
        chat.append({"role": "tool", "tool_call_id": id, "content": result})
    (tmp_path / "chat.json.gz").write_bytes(gzip.compress(json.dumps(chat, indent=1).encode()))
    report = replay(tmp_path, "--json").json()
    assert (report["cuts"], report["needs"]["edits"]) == (1, 1)
    history = next(read_stretches(tmp_path)).messages
    assert source("a", 0)[-1] in str(CONTROL["packed"](history, 1.0))


def test_a_remote_judge_is_asked_only_if_named_and_once_a_cut(replay, log, monkeypatch):
    server = ModelServer()
    try:
        monkeypatch.delenv("TYPESAFE_API_KEY", raising=False)
        monkeypatch.setenv("TYPESAFE_BASE_URL", server.url)
        monkeypatch.setenv("JEVFOLD_JEV_BASE_URL", server.url)
        monkeypatch.setenv("JEVFOLD_JUDGE", "jev")
        assert compactors(replay(log, "--json").json())[:2] == ["local", "rules"]
        assert not server.seen
        assert compactors(replay(log, "--judge", "jev", "--sizes", 25, "--json").json())[0] == "jev"
        for_one_size = len(server.seen)
        replay(log, "--judge", "jev")
        assert len(server.seen) == 2 * for_one_size > 0
        server.respond = lambda body: Scripted(401, {})
        assert "At 1 cut: " in replay(log, "--judge", "jev").err
    finally:
        server.close()


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["absent.jsonl"], 3, "absent.jsonl"),
        (["logs", "--cut-after", "1m"], 4, "1,000,000 bytes of tool traffic"),
        (["logs", "--svg", "logs/a.jsonl"], 2, "ends in .svg"),
        (["logs", "--svg", "nowhere/a.svg"], 1, "no folder nowhere"),
        (["logs", "--svg", "a.svg", "--sizes", "25"], 2, "two sizes"),
        (["logs", "--profile", "nope"], 2, "no profile nope"),
        (["logs", "--newest", "1"], 2, "--newest"),
    ],
)
def test_what_cannot_be_done_is_named(replay, log, arguments, code, cause):
    outcome = replay(*arguments)
    assert (outcome.code, cause in outcome.err) == (code, True)


@pytest.mark.parametrize(
    "content",
    [[7], [{"text": "untyped"}], [{"type": "tool_result"}], [{"type": "text", "text": 7}]],
)
def test_a_malformed_transcript_is_named(replay, tmp_path, content):
    records = rows("a", calls("a"))
    records[2]["message"]["content"] = content
    outcome = replay(save(tmp_path / "odd.jsonl", records))
    assert (outcome.code, "odd.jsonl" in outcome.err) == (3, True)
