import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.talk import (
    assistant,
    bash,
    call,
    calls,
    compact,
    filler,
    first_call,
    later,
    read,
    text,
    user,
)

BODY = text(*filler(60))
TWO_NAMES = text("refresh_token sessionStore", BODY)
PASSED = text(*filler(40), "== 40 passed in 0.31s ==")
FAILED = text(*filler(40), "FAILED test_it - assert 1 == 2", "== 1 failed in 0.31s ==")


def type_of(decision):
    return re.search(r"type [\d.]+ \((\w+)\)", decision.reason)[1]


@pytest.mark.parametrize(
    ("unit", "after", "sum_by_hand", "action"),
    [
        (read("a.py", BODY), later(10), 0.5 * 0.5 + 0 + 0.2 * 1, "fold"),
        (read("a.py", BODY), later(20), 0.5 * 0.5 + 0 + 0.2 * 0.75, "fold"),
        (read("a.py", BODY), later(30), 0.5 * 0.5 + 0 + 0.2 * 0.5, "fold"),
        (read("a.py", BODY), later(31), 0.5 * 0.5 + 0 + 0.2 * 0.2, "drop"),
        (read("a.py", TWO_NAMES), later(31, "refresh_token"), 0.25 + 0.3 / 6 + 0.04, "fold"),
        (read("a.py", TWO_NAMES), later(8, "sessionStore " * 5), 0.25 + 0.3 * 5 / 6 + 0.2, "keep"),
        (read("a.py", TWO_NAMES), later(8, "sessionStore " * 99), 0.25 + 0.3 + 0.2, "keep"),
        (bash("make", TWO_NAMES), later(8, "sessionStore " * 3), 0.35 + 0.15 + 0.2, "keep"),
        (bash("make", BODY), later(40), 0.5 * 0.7 + 0 + 0.04, "fold"),
        (read("a.d.ts", BODY), later(8), 0.5 * 0.85 + 0 + 0.2, "fold"),
        (call("Write", "Done", file_path="a.py", content=BODY), later(8), 0.45 + 0.2, "fold"),
        (bash("pytest -q", PASSED), later(8), 0.5 * 0.1 + 0 + 0.2, "drop"),
    ],
)
def test_worked_examples(unit, after, sum_by_hand, action):
    decision = first_call(unit, after)
    assert (decision.score, decision.action) == (pytest.approx(sum_by_hand), action)


def test_each_decision_shows_its_three_terms():
    result = compact(read("a.py", TWO_NAMES), later(20, "sessionStore and refresh_token"))
    assert calls(result)[0].reason == (
        "middle score 0.5 = 0.5 × type 0.5 (tool_result)"
        " + 0.3 × heat 0.333 (2 mentions of 2 identifiers) + 0.2 × decay 0.75 (20 back)"
    )
    assert all(re.search("type .* heat .* decay ", d.reason) for d in result.decisions)


@pytest.mark.parametrize(
    ("unit", "type"),
    [
        (call("Edit", "ok", file_path="a.ts", new_string="interface A {}"), "file_write"),
        (read("C:\\src\\types.ts", BODY), "type_declaration"),
        (read("a.rs", text("pub struct Token {", BODY)), "type_declaration"),
        (read("a.py", text("def refresh():", BODY)), "tool_result"),
        (read("README.md", BODY), "tool_result"),
        (call("Grep", BODY, pattern="x"), "tool_result"),
        (bash("psql -c 'select 1'", BODY), "tool_call"),
        (bash("touch pytest.ini", BODY), "tool_call"),
        (bash("pip install pytest", BODY), "tool_call"),
        (bash("cd app && npm run test", BODY), "test_noise"),
        (bash("CI=1 .venv/bin/python -m pytest", BODY), "test_noise"),
        (call("shell", BODY, command=["bash", "-lc", "cargo test"]), "test_noise"),
        (bash("cat > check.sh <<EOF\npytest\nEOF", ""), "file_write"),
        (bash("./check", PASSED), "test_noise"),
        (bash("pytest -v", text("test_Error: x PASSED", PASSED)), "test_noise"),
        (bash("pytest | tail", FAILED), "tool_call"),
        (bash("pytest", BODY, failed=True), "tool_call"),
    ],
)
def test_types(unit, type):
    assert type_of(first_call(unit, later(8))) == type


def test_a_failing_run_is_noise_only_if_the_same_output_comes_again():
    slower, other = FAILED.replace("0.31s", "2.5s"), FAILED.replace("1 == 2", "1 == 3")
    runs = (bash("pytest", output, failed=True) for output in (other, FAILED, slower))
    types = [type_of(decision) for decision in calls(compact(*runs, later(8)))]
    assert types == ["tool_call", "test_noise", "tool_call"]


@pytest.mark.parametrize(
    ("held", "said", "counted"),
    [
        ("get_user", "get_user_id forget_user get_users Get_user", "0 mentions of 1 "),
        ("getUser", "getUser.id, `getUser` x-getUser 修改getUser函数", "4 mentions of 1 "),
        ("the session is open", "the session is open", "0 mentions of 0 "),
        ("export async function refresh() {", "refresh it", "1 mention of 1 "),
        ("class Session:", "Session.get or session", "1 mention of 1 "),
        ("sha256 x1 1_000 9lives", "sha256 x1 1_000 9lives", "1 mention of 1 "),
    ],
)
def test_mentions_are_whole_identifiers(held, said, counted):
    assert f"({counted}" in first_call(read("a", held), later(8, said)).reason


def test_earlier_mentions_and_rare_identifiers_do_not_count():
    common = " ".join(f"name_{n}" for n in range(50))
    unit = read("a", text("rare_one", common, common))
    decision = first_call(later(2, "name_1"), unit, later(8, "rare_one name_2"))
    assert "(1 mention of 50 identifiers)" in decision.reason


_NAMES = ["a_b", "a_bc", "userId", "user", "x9y", "a_very_long_name_" * 3, "a_very_long_name_" * 2]


@given(st.lists(st.lists(st.sampled_from(_NAMES), max_size=8), min_size=1, max_size=6))
def test_the_index_agrees_with_counting_by_hand(texts):
    units = (read("a", " ".join(words)) for words in texts)
    result = compact(*units, later(2), settings={"rules.heat_identifiers": 3})
    for at, decision in enumerate(calls(result)):
        names = dict(Counter(word for word in texts[at] if word != "user").most_common(3))
        mentions = sum(word in names for words in texts[at + 1 :] for word in words)
        assert re.search(rf"\({mentions} mentions? of {len(names)} ident", decision.reason)


def test_neighbouring_assistant_messages_are_one_unit_up_to_a_change_of_role():
    code = assistant("```\nfirst_half()\n```", "```\nsecond_half()\n```")
    result = compact(code, user("Why second_half?"), assistant("```\nthird_part()\n```"))
    one, two, three = (d.reason for d in result.decisions if d.kind == "assistant")
    assert one == two and "1 mention of 2 identifiers" in one
    assert "0 mentions of 1 identifier" in three


def test_the_user_always_stays_and_the_assistant_unless_a_setting_allows():
    talk = assistant(BODY), user(BODY + "!"), later(40)
    assert compact(*talk).stats.texts_cut == 0
    allowed = {"score_assistant_text": True, "weights.user_instruction": 0}
    result = compact(*talk, settings=allowed)
    assert [d.action for d in result.decisions[:3]] == ["keep", "drop", "keep"]
    assert {d.action for d in result.decisions if d.kind == "typed"} == {"keep"}


def test_the_newest_answer_stays_whatever_it_scores():
    assert compact(assistant(BODY), profile="prototype").stats.texts_cut == 0


@pytest.mark.parametrize(
    ("change", "score"),
    [
        ({}, 0.25 + 0.1 + 0.15),
        ({"type_share": 0.2}, 0.1 + 0.1 + 0.15),
        ({"heat_share": 0.6}, 0.25 + 0.2 + 0.15),
        ({"decay_share": 0.4}, 0.25 + 0.1 + 0.3),
        ({"heat_mentions": 1}, 0.25 + 0.3 + 0.15),
        ({"heat_identifiers": 1}, 0.25 + 0.2 + 0.15),
        ({"decay_after": 20}, 0.25 + 0.1 + 0.2),
        ({"decay_until": 20}, 0.25 + 0.1 + 0.1),
        ({"decay_until": 10, "decay_floor": 0.1}, 0.25 + 0.1 + 0.02),
        ({"decay_from": 0.5}, 0.25 + 0.1 + 0.1),
        ({"decay_to": 0}, 0.25 + 0.1 + 0.1),
    ],
)
def test_every_number_is_a_setting(change, score):
    talk = read("a.py", TWO_NAMES), later(20, "refresh_token refresh_token")
    assert first_call(*talk, settings={"rules": change}).score == pytest.approx(score)
