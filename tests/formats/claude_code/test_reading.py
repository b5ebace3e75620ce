import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevfold import InputError, files
from jevfold.core.view import Edits, Text, Voice
from rig.api_rules import violations
from rig.transcripts import SESSION, Log, outline, sent


@pytest.fixture
def log():
    log = Log()
    log.user("go")
    return log


def voices(log):
    parts = files.parse(log.data()).view.parts
    return [(part.voice, part.text) for part in parts if isinstance(part, Text)]


def test_output_that_only_the_user_was_shown_is_not_given_to_the_model(log):
    log.row("system", subtype="local_command", content="for the model")
    log.row("system", subtype="local_command", content="for the screen", isDisplayOnly=True)
    assert [text for _, text in voices(log)] == ["go", "for the model"]


def test_a_rewound_branch_is_not_read(log):
    fork = log.says("ready")
    log.user("wrong turn")
    log.call("a")
    log.result("a")
    log.attach("queued_command", prompt="abandoned words")
    log.user("right turn", parent=fork)
    assert outline(log.data()) == ["go", "ready", "right turn"]


def test_parallel_results_and_their_riders_are_found_off_the_parent_chain(log):
    calls = [log.call(id, "msg_1") for id in "abc"]
    log.result("b", parent=calls[1])
    log.user("skill body", isMeta=True)
    log.result("c", parent=calls[2])
    log.result("a", parent=calls[0])
    log.says("read")
    assert outline(log.data()) == ["go", ">a", ">b", ">c", "<b", "<c", "<a", "skill body", "read"]


def test_a_result_logged_inside_its_response_follows_the_whole_response(log):
    log.call("a", "msg_1")
    log.result("a")
    log.call("b", "msg_1")
    log.result("b")
    assert outline(log.data()) == ["go", ">a", ">b", "<a", "<b"]


def test_a_retry_notice_logged_late_does_not_hide_its_turn(log):
    start = log.leaf
    log.call("a")
    log.result("a")
    log.says("done")
    log.row("system", start, subtype="api_error")
    log.user("next")
    assert outline(log.data()) == ["go", ">a", "<a", "done", "next"]


def test_rows_that_a_hook_appended_again_are_read_once(log):
    for text in ("the original", "the fold"):
        log.call("a", "msg_1")
        log.result("a", text)
        if text == "the original":
            log.boundary()
            log.user("go")
    assert outline(log.data()) == ["go", ">a", "<a"]
    assert sent(log.data())[-1]["content"][0]["content"] == "the fold"


@pytest.mark.parametrize("form", ["preservedSegment", "preservedMessages"])
@pytest.mark.parametrize("later", [[], ["next"]])
def test_rows_preserved_by_a_summary_follow_it(log, form, later):
    head, tail = log.call("a"), log.result("a")
    anchor = f"row-{len(log.records) + 1}"
    ends = {"headUuid": head, "tailUuid": tail} if "Segment" in form else {"uuids": [head, tail]}
    log.boundary(**{form: {"anchorUuid": anchor, **ends}})
    log.user("summary", isCompactSummary=True)
    for text in later:
        log.user(text)
    assert outline(log.data()) == ["summary", ">a", "<a", *later]


def test_repeated_rows_and_a_subagents_rows_are_passed_over(log):
    leaf = log.says("once")
    log.records += log.records[:1]
    log.user("again", parent=leaf)
    log.user("a subagent's task", parent=None, isSidechain=True)
    assert outline(log.data()) == ["go", "once", "again"]


@pytest.mark.parametrize("parent", ["lost", "row-2"])
def test_a_missing_or_circular_parent_loses_no_history(log, parent):
    log.says("one")
    log.user("two", parent=parent)
    assert outline(log.data()) == ["go", "one", "two"]
    assert "missing parent" in files.parse(log.data()).warnings[0]


def test_unanswered_calls_and_orphan_results_are_repaired_and_reported(log):
    log.call("unanswered")
    log.result("orphan")
    log.user("go on")
    assert outline(log.data()) == ["go", ">unanswered", "<unanswered", "go on"]
    assert files.parse(log.data()).warnings == (
        "calls without a result, answered with a note: 1",
        "results without a call, left out: 1",
    )


def test_a_first_row_of_progress_and_a_line_separator_in_text():
    log = Log()
    log.row("progress", data={"type": "hook_progress"})
    log.user("one\u2028two")
    data = "\n".join(json.dumps(record, ensure_ascii=False) for record in log.records).encode()
    assert outline(data) == ["one\u2028two"]
    assert files.parse(data).conversation == SESSION


def test_a_last_line_torn_inside_a_character_is_reported(log):
    torn = log.data() + '{"type":"user","message":{"content":"日本'.encode()[:-1]
    assert outline(torn) == ["go"]
    assert files.parse(torn).warnings == ("not JSON, and left out: line 2",)


def test_each_hidden_row_speaks_with_its_own_voice(log):
    log.attach("queued_command", prompt="use UTC", commandMode="prompt")
    log.attach("queued_command", prompt="task 7 ended", commandMode="task-notification")
    log.attach("nested_memory", content={"path": "src/CLAUDE.md", "content": "No globals."})
    log.user("Review the diff as follows.", isMeta=True)
    log.attach("hook_success", hookEvent="Stop", content="never sent")
    log.row("attachment", attachment={"type": "novel"}, rendered=[{"content": "as it was sent"}])
    expected = [
        (Voice.TYPED, "go"),
        (Voice.TYPED, "use UTC"),
        (Voice.HOST, "task 7 ended"),
        (Voice.INSTRUCTIONS, "No globals."),
        (Voice.INSTRUCTIONS, "Review the diff"),
        (Voice.HOST, "as it was sent"),
    ]
    for (voice, text), (expected_voice, words) in zip(voices(log), expected, strict=True):
        assert (voice, words in text) == (expected_voice, True)


STEPS = st.sampled_from(["user", "says", "call", "result", "thinks", "attach", "empty", "boundary"])


@given(st.lists(st.tuples(STEPS, st.integers(0, 3), st.integers(-9, 20)), max_size=20))
def test_any_tree_reads_as_a_valid_request_and_is_written_as_the_same_one(steps):
    log, ids = Log(), ["none"]
    log.user("go")
    for step, choice, parent in steps:
        log.leaf = log.leaf if parent < 8 else f"row-{parent - 8}"
        ids += [f"call_{len(log.records)}"] if step == "call" else []
        action, *arguments = {
            "user": (log.user, "words"),
            "says": (log.says, f"text {len(log.records)}", f"msg_{choice}"),
            "call": (log.call, ids[-1], f"msg_{choice}"),
            "result": (log.result, ids[-1 - choice % len(ids)]),
            "thinks": (log.block, {"type": "thinking", "thinking": "hm"}, f"msg_{choice}"),
            "attach": (log.attach, "date"),
            "empty": (log.says, " "),
            "boundary": (log.boundary,),
        }[step]
        action(*arguments)
    assert violations(sent(log.data())) == []
    document = files.parse(log.data())
    written = document.render(document.view.apply(Edits()))
    assert sent(written) == sent(log.data())
    assert files.parse(written).warnings == ()


JUNK = st.sampled_from([None, 7, True, "", "x", [], [1], [{}], {}, {"type": []}, {"content": 1}])


@given(st.data())
def test_a_field_of_the_wrong_type_never_crashes(data):
    log = Log()
    log.boundary(preservedMessages={"anchorUuid": "row-1", "uuids": ["row-2"]})
    log.user("go")
    log.call("a")
    log.result("a")
    log.attach("queued_command", prompt="words", origin={"kind": "human"})
    holders, places = list(log.records), []
    for holder in holders:
        keys = list(holder) if isinstance(holder, dict) else range(len(holder))
        places += [(holder, key) for key in keys]
        holders += [holder[key] for key in keys if isinstance(holder[key], dict | list)]
    for holder, key in data.draw(st.lists(st.sampled_from(places), min_size=1, max_size=4)):
        holder[key] = data.draw(JUNK)
    try:
        document = files.parse(log.data())
    except InputError:
        return
    assert (
        files.parse(document.render(document.view.apply(Edits()))).view.parts == document.view.parts
    )


def test_only_an_explicit_rewind_moves_the_leaf(log):
    earlier = log.says("one")
    log.user("two")
    log.records.append({"type": "last-prompt", "leafUuid": earlier})
    assert outline(log.data()) == ["go", "one", "two"]
    log.records[-1]["explicit"] = True
    assert outline(log.data()) == ["go", "one"]


def test_the_title_is_the_given_one_or_else_the_first_words():
    log = Log()
    log.user(
        "<command-message>review</command-message>\n<command-name>/review</command-name>\n"
        "<command-args>the parser</command-args>"
    )
    assert files.parse(log.data()).view.title.split() == ["/review", "the", "parser"]
    log.records += [{"customTitle": "Mine"}, {"aiTitle": "Guessed"}]
    assert files.parse(log.data()).view.title == "Mine"
