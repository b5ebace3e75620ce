"""Results that come as JSON, or as text in the user's role."""

import json
import re

import pytest

import jevfold
from promises.reading import shown
from rig.messages import assistant, code, reads, step, user

TASK = user("Guard every total, and leave the tariff tables alone.")
PAUSE = [assistant("Shall I go on?"), user("Yes.")] * 4
LOG = "\n".join([code("before", 200), "E   AssertionError: Brücke", code("after", 200), "1 failed"])


@pytest.mark.parametrize(
    "wrapped",
    [
        {"output": LOG, "exit_code": 1, "error": None},
        {"returncode": 2, "stdout": LOG},
        {"output": LOG, "metadata": {"exit_code": 1}},
        {"status": "failed", "error": LOG, "id": 3},
        {"content": [{"type": "text", "text": json.dumps({"exit_code": 1, "output": LOG})}]},
        {"isError": True, "content": [{"type": "text", "text": LOG}]},
    ],
)
def test_a_failure_in_json_keeps_its_error_and_recalls_exactly(compact, wrapped):
    output = json.dumps(wrapped)
    result = compact([TASK, *step("terminal", output, command="pytest"), *reads(20), *PAUSE], 6000)
    decision = result.decisions[1]
    first, line = re.search(r"\[(\d+)[-\d]*\]\n(.*)", decision.note).groups()
    assert decision.failed and "\nE   AssertionError: Brücke" in decision.note
    assert result.recall(decision.excerpts[-1].id) == output
    assert result.recall(decision.excerpts[-1].id, first) == line


def test_the_pages_of_a_long_result_in_json_add_up_to_it():
    output = json.dumps({"output": code("row", 3000)})
    compactor = jevfold.Compactor(window_tokens=20_000)
    compactor.prepare([TASK, *step("terminal", output, command="make"), *PAUSE], "c")
    id, lines, pages = re.search(r"id (\w{10})", compactor.recall("row_part7", "c"))[1], None, []
    while (page := compactor.recall(id, "c", lines)).startswith("Part of"):
        heading, _, text = page.partition("\n")
        lines = json.loads(heading[heading.index("{") :])["lines"]
        pages.append(text)
    assert pages and "".join([*pages, page]) == output


def test_a_record_that_the_prompt_names_stays_whole():
    history = [TASK]
    for store in range(9):
        orders = [
            {"id": f"ORD-{store}{n:03}", "status": f"state_{n % 7}", "total": n} for n in range(120)
        ]
        history += step("list_orders", json.dumps({"orders": orders}), store=store)
    text = shown(
        jevfold.compact([*history, *PAUSE, assistant("Yes?"), user("And ORD-5100?")], 4000)
    )
    assert '{"id": "ORD-5100", "status": "state_2", "total": 100}' in text


def cline(number, output):
    said = f"Reading {number}.\n<read_file><path>m{number}.py</path></read_file>"
    return [assistant(said), user(f"[read_file for 'm{number}.py'] Result:", output)]


def swe_agent(number, output):
    return [assistant(f"Reading {number}.\n```\ncat m{number}.py\n```"), user(f"{output}\nbash-$")]


@pytest.mark.parametrize("exchange", [cline, swe_agent])
@pytest.mark.parametrize("target", [None, 9000])
def test_output_in_the_users_role_is_folded_in_place(compact, exchange, target):
    history = [TASK, *(m for n in range(30) for m in exchange(n, code(f"m{n}")))]
    result = compact(history, target)
    assert result.stats.tokens_after < 0.7 * result.stats.tokens_before
    assert (result.stats.typed_cut, result.stats.assistant_cut) == (0, 0)
    assert [message["role"] for message in result.messages] == [m["role"] for m in history]
    assert "m3_part50 = " in result.recall("m3_part50")
    more = [m for n in range(30, 40) for m in exchange(n, code(f"m{n}"))]
    again = compact([*result.messages, *more], target)
    assert "a fold of" not in shown(again) and again.stats.typed_cut == 0


def test_a_paste_that_answers_a_block_of_code_is_still_the_users():
    turns = [m for n in range(9) for m in (assistant("```\nmake\n```"), user(code(f"paste{n}")))]
    history = [TASK, *turns]
    assert jevfold.compact(history).messages == history


RULES = "\n".join(f"Rule {n}: never touch the table of staging_{n}." for n in range(12))


@pytest.mark.parametrize(
    "words",
    [
        f"Observation: the totals are off.\n{RULES}",
        f"[execute_command for 'make'] Result:\n{code('log', 9)}\n<feedback>\n{RULES}\n</feedback>",
    ],
)
def test_a_persons_words_that_look_like_output_stay(words):
    work = [m for n in range(12) for m in cline(n, code(f"m{n}"))]
    assert words in shown(jevfold.compact([TASK, assistant("Yes?"), user(words), *work]))


def test_a_file_of_json_keeps_its_own_lines():
    lines = [json.dumps({"n": n, "text": code(f"record{n}", 30)}) for n in range(30)]
    read = step("Read", "\n".join(lines), file_path="data.jsonl")
    result = jevfold.compact([TASK, *read, *PAUSE], 3000)
    assert " of 30 lines]" in shown(result)
    assert result.recall(result.decisions[1].excerpts[-1].id, "11") == lines[10]
