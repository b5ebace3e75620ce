"""What is kept by rule, even under a judge that wants something else."""

import re

import pytest

import jevfold
from jevfold.core.ranking import Ranking, Span
from promises.reading import shown
from rig.messages import assistant, code, image, numbered, reads, step, user

TASK = user("Fix the rounding of invoice totals.")
SIGNATURE = [
    "export interface LedgerEntry<T extends Money>",
    "  extends Auditable, Timestamped<T> {",
]


class NewestFirst:
    name = "newest first"

    def rank(self, history, room):
        rows = reversed(range(len(history.rows)))
        return Ranking([Span(row, row + 1, "new") for row in rows], {}, self.name)


@pytest.fixture(params=["local", "rules", NewestFirst()], ids=["local", "rules", "newest first"])
def left_of(request):
    """What is shown of some early steps after much other work."""

    def left_of(*steps, target=4000):
        history = [TASK, *(message for pair in steps for message in pair), *reads(30, lines=40)]
        return shown(jevfold.compact(history, target, judge=request.param))

    return left_of


def buried(*lines):
    return "\n".join([code("before", 80), *lines, code("after", 80)])


def test_an_interface_untouched_for_150_turns_keeps_its_extends_line(compact):
    history = [TASK, *step("Read", numbered(buried(*SIGNATURE, "}")), file_path="types.ts")]
    for turn in range(150):
        said = "This builds a LedgerEntry." if turn % 25 == 24 else None
        history += step("Read", code(f"other{turn}", 40), said=said, file_path=f"f{turn}.ts")
        if turn % 50 == 49:
            history = compact(history, 6000).messages
    assert "\n".join(SIGNATURE) in shown(compact(history, 6000))


def test_a_function_in_use_keeps_its_whole_signature(left_of):
    signature = "def settle_invoice(\n    invoice: Invoice,\n    strict: bool,\n) -> Receipt:"
    read = step("Read", numbered(buried(signature)), file_path="settle.py")
    assert signature in left_of(read, [assistant("I will call settle_invoice."), user("Do.")])


@pytest.mark.parametrize(
    "definition",
    [
        "def settle_invoice(total):\n    rounded = total\n\n    return rounded",
        "export function settle_invoice(total) {\n  const rounded = total;\n  return rounded;\n}",
    ],
)
@pytest.mark.parametrize("judge", ["rules", NewestFirst()], ids=["rules", "newest first"])
def test_a_function_that_the_new_prompt_names_stays_whole(definition, judge):
    read = step(
        "Read", numbered(buried(definition, "unrelated = " + "1 + " * 40)), file_path="settle.py"
    )
    history = [TASK, *read, *reads(30, lines=40), assistant("Done.")]

    def left_after(prompt):
        return shown(jevfold.compact([*history, user(prompt)], 4000, judge=judge))

    assert definition in left_after("Now change settle_invoice.")
    assert "unrelated" not in left_after("Now change settle_invoice.")
    assert definition not in left_after("Now change the tax.")


def test_the_newest_unresolved_error_stays_with_its_location(left_of):
    error = ['  File "app/tax.py", line 88, in rate', "KeyError: 'reduced'"]
    text = left_of(step("Bash", buried(*error), failed=True, command="python app"))
    assert all(line in text for line in error)


def test_an_error_that_was_resolved_has_no_floor():
    failed = step("Bash", buried("KeyError: 'reduced'"), failed=True, command="python app")
    history = [TASK, *failed, *step("Bash", "fine", command="python app"), *reads(10, lines=40)]
    text = shown(jevfold.compact(history, 4000, judge=NewestFirst()))
    assert re.findall(r".*KeyError.*", text) == ["=> KeyError: 'reduced'"]  # its entry alone
    assert "» Bash python app — failed" in text


def test_failing_tests_stay_and_passing_ones_do_not(left_of):
    passing = [f"tests/test_api.py::test_error_{n} PASSED" for n in range(200)]
    failing = "FAILED tests/test_tax.py::test_half - assert 3 == 2"
    output = "\n".join([*passing[:100], failing, *passing[100:], "1 failed, 200 passed"])
    text = left_of(step("Bash", output, command="pytest -v | cat"))
    assert failing in text
    assert text.count("PASSED") < 50


@pytest.mark.parametrize("report", [buried("## Conclusion", "{}"), code("notes") + "\n{}"])
def test_a_subagents_conclusion_stays(left_of, report):
    finding = "The rate is rounded twice, once too early."
    assert finding in left_of(
        step("Agent", report.format(finding), description="Find it"), target=8000
    )


def test_the_users_answers_stay(left_of):
    answer = 'User has answered your questions: "Round how?"="Half to even, per line".'
    refusal = "The user doesn't want to proceed with this tool use. the user said:\nNot on main."
    text = left_of(
        step("AskUserQuestion", answer, questions=[{"question": "Round how?"}]),
        step("Bash", refusal, failed=True, command="git push"),
        target=450,
    )
    assert answer in text
    assert refusal in text


def test_the_current_todo_list_and_plan_stay_and_earlier_ones_do_not():
    def todo(word):
        return step("TodoWrite", "ok", todos=[{"content": f"{word} {n}"} for n in range(9)])

    def plan(word):
        return step("ExitPlanMode", "approved", plan=code(word, 20))

    history = [TASK, *plan("first"), *todo("stale"), *plan("second"), *todo("open"), *reads(30)]
    text = str(jevfold.compact(history, 4000, judge=NewestFirst()).messages)
    assert [word in text for word in ("open 8", "second_part19")] == [True, True]
    assert [word in text for word in ("stale 8", "first_part19")] == [False, False]


def test_open_tasks_stay_named_and_the_newest_pasted_image_stays(compact):
    created = [
        step("TaskCreate", f"Task #{n} created", subject=f"Chore number {n}") for n in range(40)
    ]
    done = [step("TaskUpdate", "ok", taskId=str(n), status="completed") for n in range(1, 40)]
    steps = [message for pair in created + done for message in pair]
    result = compact([user("Like this.", image(300)), *steps, *reads(30)], 5000)
    assert "Chore number 0" in shown(result)
    assert image(300) in result.messages[0]["content"]


def test_a_passage_returns_when_it_matters_again(compact):
    line = "Refunds are prorated by the day."
    history = [TASK, *step("Bash", buried(line), command="man billing"), *reads(2)]
    first = compact([*history, assistant("Done."), user("Thanks.")], 2500, focus="man")
    more = [*reads(2, "more"), assistant("And now?"), user("Go on.")]
    second = compact(first.messages + more, 2500, focus="prorated refunds")
    assert (line in shown(first), line in shown(second)) == (False, True)


def test_a_fold_whose_original_is_out_of_reach_keeps_its_id(compact):
    first = compact([TASK, *step("Bash", code("log"), id="it", command="make")], 1000)
    id = first.decisions[-1].excerpts[-1].id
    second = compact(first.messages, 400, conversation="another")
    assert id in shown(second)
    assert second.stats.tokens_after <= 400


def test_of_a_plan_too_long_to_stay_the_goal_and_the_step_in_hand_do():
    def section(n):
        return f"## Step {n}\n" + "\n".join(f"- chore {n}.{k} of this step" for k in range(12))

    class StepInHand(NewestFirst):
        def rank(self, history, room):
            rows = history.rows
            row = next(r for r in range(len(rows)) if "chore 31.0 " in rows.text(r, r + 1))
            return Ranking([Span(row, row + 1, "in hand")], {}, self.name)

    plan = "\n".join(["Goal: one rounding for each invoice.", *map(section, range(40))])
    history = [user("Follow plan.md"), *step("Read", plan, file_path="plan.md"), *reads(30)]
    text = str(jevfold.compact(history, 4000, judge=StepInHand()).messages)
    assert "Goal: one rounding" in text
    assert all(f"chore 31.{k} " in text for k in range(12))
    assert "chore 30.0 " not in text
