"""What has gone wrong in other compactors."""

import json
import re
import subprocess
import sys

import pytest
from anthropic import types

import jevfold
from promises.reading import ID, shown
from rig.api_rules import blocks, turns
from rig.messages import assistant, call, code, image, numbered, reads, result, step, user

TASK = user("Fix the rounding of invoice totals.")


def test_a_remark_stands_before_its_calls_in_the_log(compact):
    history = [TASK]
    for n in range(30):
        history += [
            assistant(f"Now I check pair {n}."),
            *(assistant(call(f"{side}{n}", "Read", file_path=f"{side}{n}.py")) for side in "ab"),
            *(user(result(f"{side}{n}", code(f"{side}{n}"))) for side in "ab"),
        ]
    _, log, *_ = turns(compact(history, 6000).messages)[1:]
    for n in range(22, 27):
        assert re.search(
            rf"said: Now I check pair {n}\.\n» Read a{n}\.py", log["content"][0]["content"]
        )


def test_a_failing_test_and_the_file_to_fix_outlast_what_is_irrelevant(compact):
    failure = "FAILED tests/test_tax.py::test_half - AssertionError\nsrc/tax.py:40: in round_half"
    history = [
        TASK,
        *step("Bash", f"{code('log', 60)}\n{failure}\n1 failed", failed=True, command="pytest"),
        *step("Read", numbered(code("tax")), file_path="src/tax.py"),
        *reads(3, "unrelated"),
        assistant("I will fix it."),
        user("Go on."),
    ]
    text = shown(compact(history, 2500))
    assert all(line in text for line in failure.split("\n"))
    assert "tax_part39 = " in text


def test_ten_rounds_meet_the_target_keep_a_rule_and_never_nest(compact):
    history, rule = [TASK], "From now on, never touch the migrations folder."
    for round in range(10):
        history += [*reads(6, f"round{round}_"), assistant(code(f"report{round}", 40))]
        history += [user(rule if round == 1 else f"Next is step {round}.")]
        result = compact(history, 5000)
        history = list(result.messages)
        assert result.stats.tokens_after <= 5000
        assert compact(history, 5000).messages == history
        assert "a fold of" not in shown(result)
        assert shown(result).count("» jevfold ") == 1
    assert rule in shown(result)
    assert "round0_0_part7 = " in result.recall("round0_0_part7")


def test_notices_shrink_and_the_last_human_prompt_stays(compact):
    echo = "<command-name>/compact</command-name>\n<command-args></command-args>"
    notices = [f"<task-notification>\n{code(f'job{n}')}\n</task-notification>" for n in range(3)]
    result = compact([TASK, *reads(2), assistant(code("plan", 9)), user(*notices, echo)], 1200)
    assert TASK["content"][0]["text"] in shown(result)
    assert code("plan", 9) in shown(result)
    assert result.stats.tokens_after <= 1200


@pytest.mark.parametrize(("focus", "other"), [("billing", "search"), ("search", "billing")])
def test_the_topic_that_is_named_is_favoured(compact, focus, other):
    history = [TASK, *reads(4, "billing"), *reads(4, "search"), *reads(4), assistant("Ok."), TASK]
    text = shown(compact(history, 5000, focus=f"keep everything about {focus}"))
    assert text.count(focus) > 3 * text.count(other)


def test_parallel_calls_stay_one_group_in_their_order(compact):
    outputs = {"a": "alpha", "b": code("large", 900), "c": "gamma"}
    history = [
        TASK,
        assistant(*(call(id, "Bash", command=f"run {id}") for id in outputs)),
        user(*(result(id, output) for id, output in outputs.items())),
    ]
    _, calls, results = compact(history, 1500).messages
    assert calls is history[1]
    answers = [block for block in results["content"] if block["type"] == "tool_result"]
    assert [block["tool_use_id"] for block in answers] == ["a", "b", "c"]
    assert [answers[0]["content"], answers[2]["content"]] == ["alpha", "gamma"]


@pytest.mark.parametrize("offset", range(4))
def test_no_cut_falls_inside_an_emoji(compact, offset):
    output = "x" * offset + "😀" * 9000 + "\ud83d"
    result = compact([TASK, *step("Bash", output, command="cat faces")], 4000)
    text = json.dumps(result.messages, ensure_ascii=False).encode().decode()
    assert "😀" * 50 in text
    assert re.search(r": \d+ parts of 1 lines\]", text)
    assert text.count("\ufffd") <= 1
    assert result.recall(re.search(ID, text)[1]) == output


def test_of_two_calls_with_one_id_the_protected_one_is_untouched(compact):
    old = step("Read", code("old"), id="twin", file_path="old.py")
    new = step("Read", code("new", 30), id="twin", file_path="new.py")
    result = compact([TASK, *old, *reads(5), *new], 3000)
    assert result.messages[-2:] == new
    assert code("old") not in shown(result)


@pytest.mark.parametrize("target", [700, 2000, 5000])
def test_a_call_whose_arguments_do_not_fit_goes_into_a_log(compact, target):
    long = {"content": code("written", 300), "command": code("script", 300)}
    history = [
        TASK,
        *step("Write", "Created.", file_path="a.py", content=long["content"]),
        *step("Bash", "done", command=long["command"]),
    ]
    output = compact(history, target).messages
    made = [b for m in output for b in m["content"] if b["type"] == "tool_use"]
    assert {block["name"] for block in made} == {"recall"}
    assert "» Write a.py [jevfold " in str(output)


def test_a_large_recall_is_not_folded_before_it_is_read(compact):
    recalled = step("mcp__jevfold__recall", code("wanted", 150), query="k3f9x2a1qd")
    assert (
        compact([TASK, *reads(9), *recalled], 4500).messages[-1]["content"][0]
        == recalled[1]["content"][0]
    )


def test_another_process_recalls_the_exact_bytes(tmp_path):
    output = code("kept").replace("\n", "\r\n") + "\x00\x1b[0m é\ud83d \n"
    history = [TASK, *step("Bash", output, command="make")]
    result = jevfold.compact(history, 400, conversation="c", archive=tmp_path)
    script = (
        "import sys, jevfold; print(ascii(jevfold.recall(sys.argv[1], 'c', archive=sys.argv[2])))"
    )
    command = [sys.executable, "-c", script, re.search(ID, shown(result))[1], tmp_path]
    assert subprocess.check_output(command, text=True).strip() == ascii(output)


def test_server_tools_unknown_blocks_and_early_thinking_pass_through(compact):
    early = assistant(
        {"type": "thinking", "thinking": "First, search.", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "ZGF0YQ=="},
        {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {"query": "tax"}},
        {"type": "web_search_tool_result", "tool_use_id": "srv", "content": []},
        "Found nothing.",
    )
    unknown = {"type": "hologram", "depth": [1, 2]}
    late = assistant(
        {"type": "thinking", "thinking": "So late.", "signature": "c2ln"}, unknown, "Ok."
    )
    history = [TASK, early, user("Read on."), *reads(9), late | {"extra": 1}, user("Go on.")]
    result = compact(history, 3000)
    assert result.messages[1] is early
    assert result.messages[-2] == assistant(unknown, "Ok.") | {"extra": 1}
    assert result.stats.thinking_removed == 1
    assert "So late." in result.recall("so late")


def test_a_loaded_tool_a_skill_and_the_approved_plan_stay_usable(compact):
    loaded = [{"type": "tool_reference", "tool_name": "mcp__shop__refund"}]
    skill = f"Base directory for this skill: /skills/release\n{code('skill', 30)}"
    history = [
        TASK,
        *step("ToolSearch", loaded, query="select:refund"),
        *step("Skill", "Launching skill: release", skill="release"),
        user(skill),
        *step("ExitPlanMode", "The user approved the plan.", plan=code("plan", 30)),
        *reads(200, lines=12),
    ]
    result = compact(history, 4000)
    assert loaded in [block.get("content") for m in result.messages for block in m["content"]]
    assert skill in shown(result)
    assert code("plan", 30) in shown(result)


def test_lower_case_tool_names_mean_the_same(compact):
    plan = step("exitplanmode", "approved", plan=code("plan", 30))
    read = step("read", numbered(code("file")), file_path="file.py")
    text = shown(compact([TASK, *plan, *read], 1500))
    assert code("plan", 30) in text
    assert "[1-" in text
    assert "\t" not in text  # known as a listing, it has lost its gutter


def test_the_sdks_objects_compact_like_their_dicts():
    history = [
        TASK,
        *reads(4),
        *step("Write", [image()], said="Now.", content=code("new")),
        *reads(2, "more"),
    ]
    kinds = {"text": types.TextBlock, "tool_use": types.ToolUseBlock}

    def as_response(message):
        content = [kinds[block["type"]](**block) for block in message["content"]]
        return types.Message.model_construct(id="msg", role="assistant", content=content)

    objects = [as_response(m) if m["role"] == "assistant" else m for m in history]
    options = {"target_tokens": 5000, "archive": jevfold.MemoryArchive()}
    output = jevfold.compact(objects, **options).messages
    assert output[-2] is objects[-2]
    dumped = json.loads(
        json.dumps(output, default=lambda item: item.model_dump(exclude_unset=True))
    )
    expected = jevfold.compact(history, **options).messages
    assert list(map(blocks, dumped)) == list(map(blocks, expected))
