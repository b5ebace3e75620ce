"""One budget for prose and tool traffic."""

import pytest

import jevfold
from promises.reading import shown
from rig.messages import assistant, code, reads, step, user

TASK = user("Fix the rounding of invoice totals.")


def diagnostics(number):
    return f"<system-reminder>\n<new-diagnostics>\n{code(f'lint{number}', 40)}\n</system-reminder>"


def with_diagnostics(count):
    history = [TASK]
    for number in range(count):
        asked, answered = step("Bash", code(f"run{number}", 20), command=f"make {number}")
        history += [asked, user(*answered["content"], diagnostics(number))]
    return history


def test_a_notice_that_a_later_one_replaces_leaves_even_with_no_limit():
    result = jevfold.compact(with_diagnostics(30))
    assert [n for n in range(30) if f"lint{n}_" in shown(result)] == [29]
    assert (result.stats.notices_removed, result.stats.texts_cut) == (29, 0)
    assert "lint3_part7 = " in result.recall("lint3_part7")


def test_keep_prose_keeps_them():
    result = jevfold.compact(with_diagnostics(30), keep_prose=True)
    assert all(diagnostics(number) in shown(result) for number in range(30))


def test_events_are_not_taken_for_repeats():
    events = [f"<task-notification>\nJob {n} has ended.\n</task-notification>" for n in range(3)]
    text = shown(jevfold.compact([TASK, *reads(20), assistant("Waiting."), user(*events)]))
    assert all(event in text for event in events)


@pytest.mark.parametrize("limit", [{"target": 6000}, {"ceiling_tokens": 6000}])
def test_the_work_in_hand_gets_a_third_however_much_was_said(compact, limit):
    history = [TASK]
    for number in range(6):
        history += [assistant(code(f"essay{number}")), user(code(f"paste{number}", 300))]
    failure = step("Bash", "FAILED test_rollover\n1 failed", failed=True, command="pytest")
    question = "Drop the table, or add a column?"
    history += [*failure, *reads(15), assistant(question), user("The second.")]
    result = compact(history, **limit)
    text = shown(result)
    assert all(said in text for said in ("Fix the rounding", question, "The second.", "rollover"))
    assert all(f"» Read src/filler{number}.py" in text for number in range(12))
    assert result.stats.tool_tokens_after >= 0.3 * 6000
    assert result.stats.typed_cut == 6
    assert result.stats.what_left().startswith("cut 6 messages that you typed")


def test_as_the_target_shrinks_texts_leave_in_the_stated_order(compact):
    names = ["notice", "remark", "old skill", "answer", "typed"]
    texts = {name: code(name.replace(" ", "_"), 40) for name in names}
    skill = "Base directory for this skill: /a\n"
    history = [
        user(texts["typed"], skill + texts["old skill"]),
        *step("Bash", "ok", said=texts["remark"], command="make"),
        assistant(texts["answer"]),
        user("Go on.", skill + "Be brief.", f"<bash-stdout>{texts['notice']}</bash-stdout>"),
        *reads(25, lines=20),
        assistant("Done."),
        user("Good."),
    ]
    cut_at = {}
    for target in range(9000, 600, -300):
        text = shown(compact(history, target))
        cut_at = {name: target for name in names if texts[name].strip() not in text} | cut_at
    assert [cut_at[name] for name in names] == sorted(set(cut_at.values()), reverse=True)


def test_an_answer_that_left_is_named_and_leaves_no_marker_in_the_assistants_voice(compact):
    history = []
    for number in range(8):
        work = step("Bash", "ok", command=f"make {number}")
        history += [user(f"Task {number}."), *work, assistant(code(f"answer{number}", 40))]
    result = compact([*history, user("Next.")], 3000)
    said = [
        b["text"]
        for m in result.messages
        if m["role"] == "assistant"
        for b in m["content"]
        if "text" in b
    ]
    assert 0 < len(said) < 8 and not any("[jevfold" in text for text in said)
    assert "» answered [jevfold " in shown(result)


def test_typed_words_past_their_share_outlast_a_skill_from_an_earlier_turn(compact):
    prompts = [code(f"wish{number}", 12) for number in range(16)]
    history = []
    for prompt in prompts:
        history += [user(prompt), assistant("Noted.")]
    skill = "Base directory for this skill: /a\n" + code("skill", 200)
    history += [user("Review.", skill), *reads(25, lines=60), assistant("Done."), user("Good.")]
    typed = sum(d.tokens_before for d in compact(history, 10**6).decisions if d.kind == "typed")
    text = shown(compact(history, int(typed / 0.45)))
    assert all(prompt.strip() in text for prompt in prompts) and skill.strip() not in text


@pytest.mark.parametrize(
    "heading, kind",
    [
        ("Contents of /my work/CLAUDE.md (project instructions):", "instructions"),
        ("Contents of /app/.claude/rules/api.md:", "instructions"),
        ("You can use the following context:\n# claudeMd", "instructions"),
        ("Note: /app/CLAUDE.md was modified by a linter.", "host"),
        ("Here are the existing tasks:\n#1. [pending] Update CLAUDE.md", "host"),
    ],
)
def test_a_notice_that_only_mentions_the_rules_file_is_not_taken_for_it(compact, heading, kind):
    notice = f"<system-reminder>\n{heading}\nUse tabs.\n</system-reminder>"
    result = compact([user("Start.", notice), assistant("Done.")], 10**6)
    assert [d.kind for d in result.decisions] == ["typed", kind, "assistant"]
