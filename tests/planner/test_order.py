"""What leaves, in order, and how much."""

import random

import pytest

import jevfold
from promises.reading import action_on, shown
from rig.messages import (
    RandomConversation,
    assistant,
    code,
    image,
    numbered,
    reads,
    step,
    user,
)

TASK = user("Fix the rounding of invoice totals.")
PAUSE = [assistant("Shall I go on?"), user("Yes.")] * 4


def size_of(history):
    return jevfold.compact(history, 10**9).stats.tokens_before


@pytest.mark.slow
def test_with_keep_prose_things_leave_by_whose_they_are(compact):
    texts = {
        name: code(name, 20)
        for name in ("old", "unread", "notice", "early", "late", "skill", "typed")
    }
    paste = code("paste", 160)
    history = [
        user(texts["typed"], f"Base directory for this skill: /a\n{texts['skill']}"),
        assistant(texts["early"]),
        user(paste, f"<task-notification>\n{texts['notice']}\n</task-notification>"),
        *step("Bash", texts["old"], command="make old"),
        *PAUSE,
        *step("Bash", texts["unread"], said=texts["late"], command="make new"),
    ]
    texts["paste"], cut_at = paste, {}
    for target in range(size_of(history), 100, -100):
        text = shown(compact(history, target, keep_prose=True))
        cut_at = {name: target for name in texts if texts[name] not in text} | cut_at
    order = ["old", "unread", "notice", "early", "late", "skill", "paste", "typed"]
    assert [cut_at[name] for name in order] == sorted(set(cut_at.values()), reverse=True)


def test_a_repeat_and_an_old_image_leave_before_anything_that_is_said_once(compact):
    same = numbered(code("same"))
    history = [
        TASK,
        *step("Read", numbered(code("once")), id="once", file_path="once.py"),
        *step("Read", same, id="stale", file_path="same.py"),
        *step("Screenshot", [image(1900)], id="image"),
        *step("Read", same, id="fresh", file_path="same.py"),
        *PAUSE,
    ]
    result = compact(history, size_of(history[:3] + history[7:]) + 300)
    text = shown(result)
    assert all(
        text.count(f"{name}_part{n} =") >= 1 for name in ("once", "same") for n in range(100)
    )
    assert "keep" not in (action_on(result, "image"), action_on(result, "stale"))


def test_a_long_paste_loses_its_middle_before_an_older_prompt_goes(compact):
    history = [TASK, assistant("Send the log."), user(code("paste", 400))]
    text = shown(compact(history, 900))
    assert all(words in text for words in ("Fix the rounding", "paste_part0 ", "paste_part399 "))
    assert "paste_part200 " not in text


def test_an_attached_document_goes_before_any_text_and_its_room_is_used(compact):
    source = {"type": "text", "media_type": "text/plain", "data": code("manual", 900)}
    history = [user("Read this.", {"type": "document", "source": source}), *reads(5), *PAUSE]
    result = compact(history, 6000)
    assert result.stats.texts_cut == 0
    assert 5400 < result.stats.tokens_after <= 6000


def test_words_typed_while_a_tool_ran_go_last(compact):
    typed = "<system-reminder>\nThe user sent a new message:\nUse UTC.\n</system-reminder>"
    history = [TASK, *step("Bash", f"{code('log')}\n{typed}", said=code("talk"), command="make")]
    text = shown(compact([*history, *reads(3)], 330))
    assert typed in text
    assert "talk_part50 " not in text


@pytest.mark.parametrize(("calls", "size"), [(12, 12_000), (70, None), (220, 60_000)])
def test_by_default_a_fifth_of_the_tool_traffic_stays_within_12k_and_60k(calls, size):
    stats = jevfold.compact([TASK, *reads(calls)]).stats
    size = size or stats.tool_tokens_before / 5
    assert 0.9 * size < stats.tool_tokens_after <= size


def test_by_default_a_small_history_is_left_alone():
    history = [TASK, *reads(3)]
    assert jevfold.compact(history).messages == history


def test_the_default_size_counts_what_has_already_left():
    first = jevfold.compact([TASK, *reads(70)])
    more = reads(10, "more")
    second = jevfold.compact(first.messages + more, conversation=first.conversation)
    assert second.stats.tool_tokens_after > first.stats.tool_tokens_after


def test_prose_leaves_only_for_a_ceiling(compact):
    history = [TASK, *reads(20), assistant(code("essay", 900)), user("Go on.")]
    assert compact(history).stats.texts_cut == 0
    assert compact(history, ceiling_tokens=10**6).stats.texts_cut == 0
    stats = compact(history, ceiling_tokens=8000).stats
    assert (stats.texts_cut, stats.shortfall) == (1, None)
    assert stats.tokens_after <= 8000


@pytest.mark.parametrize("seed", range(4))
def test_a_target_is_filled_above_nine_tenths(compact, seed):
    history = RandomConversation(random.Random(seed)).messages(40)
    for share in (0.08, 0.2, 0.5, 0.8):
        result = compact(history, target := int(size_of(history) * share))
        assert 0.9 * target < result.stats.tokens_after <= target


@pytest.mark.parametrize("name", ["wanted", "Inspect", "deep/*.py", "one.py"])
def test_a_call_can_be_kept_by_its_id_its_tool_or_its_path(compact, name):
    wanted = step("Inspect", code("wanted"), id="wanted", path="src\\deep\\one.py")
    result = compact([TASK, *wanted, *reads(9)], 2600, keep=[name])
    assert action_on(result, "wanted") == "keep"
    assert result.stats.tokens_after <= 2600


def test_what_is_kept_on_request_does_not_crowd_out_the_newest_result():
    newest = step("Bash", code("newest", 20), id="newest", command="make")
    result = jevfold.compact(
        [TASK, *reads(12), *step("Bash", code("x", 900)), *newest], keep=["Read"]
    )
    assert action_on(result, "newest") == "keep"


def test_a_target_that_cannot_be_met_is_explained_and_costs_no_typed_word(compact):
    history = [TASK, *reads(4), *PAUSE]
    result = compact(history, 500, keep=["filler1.py"])
    assert "cannot leave" in result.stats.shortfall
    assert shown(result).count("Yes.") == 4
    again = compact(result.messages, 500, keep=["filler1.py"])
    assert (again.messages, bool(again.stats.shortfall)) == (result.messages, True)


def test_unknown_fields_stay_on_a_fold_and_are_archived_with_a_dropped_call(compact):
    asked, answered = step("Bash", code("log", 300), id="tagged", command="make")
    asked["content"][0]["caller"] = answered["content"][0]["trace"] = {"type": "direct"}
    history = [TASK, asked, answered]
    folded, dropped = compact(history, 1500), compact(history, 70)
    assert (action_on(folded, "tagged"), action_on(dropped, "tagged")) == ("fold", "drop")
    assert (str(folded.messages).count("direct"), str(dropped.messages).count("direct")) == (2, 0)
    assert '"id": "tagged", "caller": {"type": "direct"}' in dropped.recall("caller")
    assert '"tool_use_id": "tagged", "trace": {"type": "direct"}' in dropped.recall("trace")


@pytest.mark.parametrize(
    "exchange",
    [
        lambda call, result: [
            {"role": "assistant", "tool_calls": [{"id": "c", "function": call, "vendor": "x1"}]},
            {"role": "tool", "tool_call_id": "c", "content": result, "name": "x2"},
        ],
        lambda call, result: [
            {"type": "function_call", "call_id": "c", **call, "vendor": "x1"},
            {"type": "function_call_output", "call_id": "c", "output": result, "name": "x2"},
        ],
    ],
    ids=["chat", "responses"],
)
def test_unknown_fields_of_dropped_openai_messages_are_archived(compact, exchange):
    task = {"role": "user", "content": "Build it."}
    result = compact([task, *exchange({"name": "run", "arguments": "{}"}, code("log", 300))], 50)
    assert "x1" not in str(result.messages)
    assert '"vendor": "x1"' in result.recall("vendor")
    assert '"name": "x2"' in result.recall("x2")


def test_a_compaction_never_makes_a_history_larger(compact):
    history = [user("Hi."), assistant("Hello."), user("Bye.")]
    assert compact(history, 5).messages == history
