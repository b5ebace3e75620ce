"""Compaction in the real client: every trigger, and all that must come through it."""

import base64
import json
import re
import sys

import pytest

from rig import scenario
from rig.api_rules import blocks
from rig.client import wait_for
from rig.fake_api import TOO_LONG, Reply, calls, says, thinks
from rig.scenario import module, read_modules
from rig.sessions import (
    IMAGE,
    PNG,
    RECALL,
    chat,
    exchange,
    fill,
    folded_names,
    plugin,
    saved,
    use,
)

REPORT = re.compile(
    r"([\d,]+) → ([\d,]+) tokens; all that was said is kept; calls: \d+ kept, [\d,]+ folded, "
    r"[\d,]+ only named or counted; \d+\.\d s, no summary"
)


def noise(number):
    return f"{number} is waiting on a lock\n" * 1000


def say_hook(text):
    return {"type": "command", "command": f"echo '{text}'"}


def sent_blocks(claude, kind):
    messages = claude.api.requests[-1]["messages"]
    return [block for message in messages for block in blocks(message) if block["type"] == kind]


def test_the_whole_scenario_holds_after_an_install(claude):
    del claude.env["JEVFOLD_PYTHON"]
    claude.run("jevfold", "install")
    holds = scenario.play(claude, [])
    assert len(holds) == 13
    assert [name for name, held in holds.items() if not held] == []


@pytest.mark.parametrize(
    "options", [(), ("--no-session-persistence",)], ids=["with a transcript", "without one"]
)
def test_what_the_client_hides_behind_large_results_comes_through_two_rounds(claude, options):
    claude.write(
        ".claude/skills/house/SKILL.md", "---\nname: house\ndescription: x\n---\nSKILL-BODY"
    )
    claude.write("CLAUDE.md", "ROOT-RULES")
    claude.write("nested/CLAUDE.md", "NESTED-RULES")
    claude.write("mentioned.txt", "MENTIONED-FILE")
    context = {"hookEventName": "PostToolUse", "additionalContext": "HOOK-OUTPUT"}
    hook = say_hook(json.dumps({"hookSpecificOutput": context}))
    hooks = {"PostToolUse": [{"matcher": "Write", "hooks": [hook]}]}
    (claude.config / "settings.json").write_text(json.dumps({"hooks": hooks}))
    large = [claude.write(f"nested/large_{n}.py", noise(n)) for n in range(4)]
    written = str(claude.project / "written.py")
    (claude.project / "shot.png").write_bytes(base64.b64decode(PNG))
    said = ["SKILL-BODY", "ROOT-RULES", "NESTED-RULES", "TYPED-LATE", "WITH-IMAGE", "NARRATION"]

    def check():
        sent = claude.last_sent()
        assert {text: sent.count(text) for text in said} == dict.fromkeys(said, 1)
        assert "MENTIONED-FILE" in sent
        assert len(sent_blocks(claude, "image")) == 2
        assert "WebFetch" in [tool["name"] for tool in claude.api.requests[-1]["tools"]]
        assert [n for n in range(4) if sent.count(f"{n} is waiting") >= 1000] == []
        assert sent.count("4 is waiting") < 12_000  # more than any judge has room for
        assert "Tool result missing" not in sent
        for block in sent_blocks(claude, "text"):
            assert "HOOK-OUTPUT" not in block["text"] or "not the user's words" in block["text"]

    with claude.started(*plugin(), *options):
        claude.say([IMAGE, says("Look at this and @mentioned.txt")])
        parallel = [
            thinks("all at once"),
            says("NARRATION"),
            calls("Read", file_path=large[0]),
            calls("Skill", skill="house"),
            calls("ToolSearch", query="select:WebFetch"),
            calls("Write", file_path=written, content=noise(4) * 12),
            calls("Read", file_path=large[1]),
        ]
        claude.say("And @mentioned.txt", Reply(parallel))
        claude.say("Run.", claude.typing_during(f"cat {large[2]}", "TYPED-LATE"))
        claude.say("Again.", claude.typing_during(f"cat {large[3]}", [IMAGE, says("WITH-IMAGE")]))
        for numbers in (range(8), range(8, 16)):
            fill(claude, numbers)
            claude.say("/compact")
            claude.say("Carry on.")
            check()
            assert "HOOK-OUTPUT" in claude.last_sent() or numbers.start
        assert claude.last_sent().count("jevfold put logs") == 1
    if not options:
        with claude.started(*plugin(), "--resume", claude.conversation_id):
            fill(claude, range(16, 20))
            claude.say("/compact")
            claude.say("Carry on.")
            check()
    assert claude.api.summaries == 0


def test_what_a_hook_added_before_the_first_prompt_is_neither_lost_nor_repeated(claude):
    hooks = {"SessionStart": [{"matcher": "startup", "hooks": [say_hook("AT-THE-START")]}]}
    (claude.config / "settings.json").write_text(json.dumps({"hooks": hooks}))
    with claude.started(*plugin()):
        full = Reply([calls("Bash", command="cat src/module_0.py")], context_tokens=370_000)
        claude.say("Work.", *read_modules(claude, range(12)), full)
    assert claude.last_sent().count("AT-THE-START") == 1
    assert "no summary" in claude.notices()[-1]


def test_a_history_of_more_than_4096_rows_keeps_its_oldest_hidden_words(claude):
    rows = [{"role": "user", "content": "FIRST-PROMPT"}]
    for number in range(2200):
        output = noise(0) * 9 if number == 0 else f"run {number}: " + "all is well. " * 10
        rows += exchange(calls("Bash", command=f"check {number}"), output)
        if number == 0:
            rows.append({"type": "queued_command", "prompt": "TYPED-LATE", "commandMode": "prompt"})
    session = saved(claude, [*rows, {"role": "assistant", "content": [says("Done.")]}])
    with claude.started(*plugin(), "--resume", session):
        foreseen = claude.say("/jevfold preview")[-1]["result"]
        claude.say("/compact")
        claude.say("Carry on.")
    assert sum(map(int, re.findall(r"(\d+) (?:kept|fol|only)", foreseen.replace(",", "")))) == 2200
    sent = claude.last_sent()
    assert "FIRST-PROMPT" in sent
    assert sent.count("TYPED-LATE") == 1
    assert sent.count("0 is waiting") < 9000
    assert len(sent) < len(json.dumps(rows)) / 2
    assert claude.api.summaries == 0


def test_the_focus_is_favoured_and_one_line_reports_the_clients_own_figures(claude):
    with claude.started(*plugin()):
        claude.say("Hello.")
        nothing = claude.say("/compact")[-1]["result"]
        assert "Nothing is worth folding" in nothing
        assert "compact_boundary" not in claude.transcript().read_text()
        fill(claude)
        counted = claude.events[-1]["usage"]["input_tokens"]
        claude.say("/compact step_0_217")
        left = claude.say("Carry on.")[-1]["usage"]["input_tokens"]
    assert "def step_0_217(" in claude.last_sent()
    assert claude.last_sent().count("_217(") < 6
    (line,) = claude.notices()
    before, after = (int(size.replace(",", "")) for size in REPORT.fullmatch(line).groups())
    assert before == pytest.approx(counted, rel=0.05)
    assert after == pytest.approx(left, rel=0.25)


def test_a_mid_turn_compaction_survives_a_kill_a_fork_and_a_resume(claude):
    def kill(_):
        wait_until_saved()
        claude.process.kill()
        return Reply([says("never heard")])

    def wait_until_saved():
        wait_for(
            lambda: any(b"AFTERWARDS" in p.read_bytes() for p in claude.config.rglob("*.jsonl"))
        )

    full = Reply([calls("Bash", command="echo newest")], context_tokens=370_000)
    then = Reply([calls("Bash", command="echo AFTERWARDS")])
    with claude.started(*plugin()):
        claude.say("Hello.")
        with pytest.raises(RuntimeError, match="exited early"):
            claude.say("Work.", *read_modules(claude, range(12)), full, then, kill)
    killed, name = claude.conversation_id, folded_names(claude)[0]
    for how in (("--resume", killed, "--fork-session"), ("--resume", killed)):
        with claude.started(*plugin(), *how):
            claude.say("Back.")
            assert name not in claude.last_sent()
            assert f"def {name}(order)" in use(claude, RECALL, query=name)["content"]
    with claude.started(*plugin(), "--resume", killed):
        claude.say("/clear")
        assert "Nothing has been folded" in use(claude, RECALL, query=name)["content"]
    assert claude.api.summaries == 0


def test_a_prompt_that_is_too_long_and_a_full_subagent_are_folded(claude):
    with claude.started(*plugin()):
        fill(claude)
        before = len(claude.last_sent())
        assert (
            claude.say("More.", TOO_LONG, Reply([says("Recovered.")]))[-1]["result"] == "Recovered."
        )
        assert len(claude.last_sent()) < before / 2

        claude.write("deep/CLAUDE.md", "NESTED-RULES")
        inside = []
        claude.say(
            "Delegate.",
            Reply([calls("Agent", description="read", prompt="SUBTASK", run_in_background=False)]),
            Reply([calls("Read", file_path=claude.write("deep/large.py", noise(0)))]),
            *read_modules(claude, range(20, 32)),
            Reply([calls("Bash", command="echo newest")], context_tokens=370_000),
            lambda _: (
                inside.append(claude.last_sent()) or Reply([calls(RECALL, query="step_20_150")])
            ),
            lambda _: inside.append(claude.last_result()["content"]) or Reply([says("Finished.")]),
        )
    folded, recalled = inside
    assert "SUBTASK" in folded
    assert folded.count("NESTED-RULES") == 1
    assert folded.count("0 is waiting") < 1000
    assert len(folded) < before / 2
    assert "def step_20_150(order)" in recalled
    assert claude.notices()[-1].startswith("In a subagent: ")
    assert claude.api.summaries == 0


def test_the_context_ends_below_half_the_threshold_even_if_prose_must_leave(claude):
    essays = [row for n in range(12) for row in chat(f"QUESTION-{n}", module(n))]
    session = saved(claude, essays)
    with claude.started(*plugin(), "--autocompact", "200000", "--resume", session):
        claude.say("Go on.")
        claude.say("/compact")
        left = claude.say("Carry on.")[-1]["usage"]["input_tokens"]
    assert left < (200_000 - 33_000) / 2
    assert all(f"QUESTION-{n}" in claude.last_sent() for n in range(12))
    assert "texts of the assistant's" in claude.notices()[-1]
    assert claude.api.summaries == 0


@pytest.mark.parametrize("place", ["option", "user's file", "project's file", "environment"])
def test_compacting_early_happens_once_past_its_percentage(claude, place):
    setting, options = "[plugin]\ncompact_at_percent = 30", {}
    if place == "option":
        options = {"compact_at_percent": 30}
    elif place == "environment":
        claude.env["JEVFOLD_PLUGIN_COMPACT_AT_PERCENT"] = "30"
    elif place == "project's file":
        (claude.project / ".jevfold.toml").write_text(setting, encoding="utf-16")
    else:  # in its usual place, which the shim must know too
        del claude.env["JEVFOLD_HOME"]
        where = "from jevfold.settings.loading import user_file; print(user_file())"
        claude.write(claude.run(sys.executable, "-c", where).strip(), setting)
    with claude.started(*plugin(**options)):
        claude.say("Hello.")
        assert claude.notices() == []
        claude.say("Read.", *read_modules(claude, range(12)), Reply([says("Read.")], 150_000))
        claude.finish_turn()
        claude.say("Carry on.")
        claude.say("And on.")
    (line,) = claude.notices()
    assert REPORT.fullmatch(line)
    assert folded_names(claude)


def test_the_copy_that_the_command_line_writes_resumes_with_recall(claude):
    with claude.started():
        fill(claude)
    copy = re.search(r"--resume (\S+)", claude.run("jevfold", "compact", "--last"))[1]
    for how in ((), ("--fork-session",)):
        with claude.started(*plugin(), "--resume", copy, *how):
            claude.say("Back.")
            name = folded_names(claude)[0]
            assert f"def {name}(order)" in use(claude, RECALL, query=name)["content"]


@pytest.mark.parametrize("modules", [1, 5], ids=["one", "more than can stay whole"])
def test_prose_past_the_ceiling_does_not_crowd_out_results_the_model_has_yet_to_read(
    claude, modules
):
    session = saved(claude, [row for n in range(12) for row in chat(module(n))])
    texts = [module(50 + n) for n in range(modules)]
    reads = [calls("Read", file_path=claude.write(f"{n}.py", t)) for n, t in enumerate(texts)]
    with claude.started(*plugin(), "--autocompact", "200000", "--resume", session):
        claude.say("Go on.")
        claude.say("Read.", Reply(reads, context_tokens=170_000))
        left = claude.say("Carry on.")[-1]["usage"]
    assert "messages that you typed" in claude.notices()[-1]
    results = sent_blocks(claude, "tool_result")
    assert {result["tool_use_id"] for result in results} == {read["id"] for read in reads}
    assert any(
        result["content"].count("def step_") == texts[0].count("def step_") for result in results
    )
    assert left["input_tokens"] < (200_000 - 33_000) / 2
    assert claude.api.summaries == 0
