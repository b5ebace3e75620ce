import copy
import json

import pytest
from openai.types.chat import ChatCompletionMessage

import jevfold
from jevfold.core.markers import MARKER
from jevfold.core.view import Edits, Result
from jevfold.formats.recognition import format_of, view_of
from rig.openai_messages import PICTURE, answer, chat_call, chat_work, user
from rig.openai_rules import chat_violations
from rig.openai_schemas import assert_valid_chat
from rig.transcripts import listing

SYSTEM = {"role": "system", "content": "You fix bugs."}
END = [{"role": "assistant", "content": "Done."}, user("Thanks. Go on.")]


def history(*middle, rounds=12):
    return [SYSTEM, user("Fix the totals."), *middle, *chat_work(rounds), *END]


def calling(*calls, **fields):
    return {"role": "assistant", "content": None, "tool_calls": list(calls), **fields}


@pytest.mark.parametrize("target", [None, 20_000, 3000, 400, 150])
def test_the_output_is_valid_fits_and_is_stable(target):
    messages = history()
    before = copy.deepcopy(messages)
    result = jevfold.compact(messages, target)
    assert messages == before
    assert_valid_chat(result.messages)
    assert result.messages[0] is SYSTEM and result.messages[-1] is END[-1]
    assert result.stats.tokens_after <= (target or result.stats.tokens_before / 3)
    again = jevfold.compact(result.messages, target, conversation=result.conversation)
    assert (again.messages, again.stats.tokens_before) == (
        result.messages,
        result.stats.tokens_after,
    )


def test_a_folded_result_recalls_exactly():
    result = jevfold.compact(history(), 8000)
    logged = [decision for decision in result.decisions if decision.note]
    assert logged
    for decision in logged:
        assert any(
            decision.note in message["content"]
            for message in result.messages
            if message["role"] == "tool"
        )
        if decision.tool:
            assert result.recall(MARKER.findall(decision.note)[-1]) == listing(decision.call_id)


@pytest.mark.parametrize("nested", [False, True])
def test_the_sdks_objects_give_what_dicts_give(nested):
    def as_object(message):
        made = ChatCompletionMessage.model_validate(message)
        return message | {"tool_calls": made.tool_calls} if nested else made

    write = chat_call("w", "write_file", path="a.py", content=listing("w"))
    messages = history(calling(write, chat_call("x", command="ls")), *map(answer, "wx", "12"))
    objects = [as_object(m) if "tool_calls" in m else m for m in messages]
    dumped = json.dumps(
        jevfold.compact(objects, 9000).messages, default=lambda o: o.model_dump(exclude_unset=True)
    )
    assert json.loads(dumped) == jevfold.compact(messages, 9000).messages


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("<returncode>2</returncode>\n<output>", True),
        ("<returncode>0</returncode>\nError: in the output", False),
        ("Chunk ID: a1\nWall time: 0.1 seconds\nProcess exited with code 1\nOutput:\n", True),
        (
            "Command: zsh -lc 'a\nb'\nChunk ID: a1\nProcess exited with code 1",
            True,
        ),
        ("Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\nExit code: 1", False),
        ('{"output":"no","metadata":{"exit_code":1,"duration_seconds":0.0}}', True),
        ('{"output":"\\"exit_code\\":1","metadata":{"exit_code":0}}', False),
        ("apply_patch verification failed: no such lines", True),
        ("Error: no such file", True),
        ("ErrorBoundary.tsx\nindex.ts", False),
    ],
)
def test_a_failure_is_read_from_the_text(text, failed):
    assert view_of([answer("a", text)]).parts[0].failed is failed


def test_a_fold_that_leaves_the_status_out_still_says_that_it_failed():
    view = view_of([calling(chat_call("a", command="make")), answer("a", "Exit code: 2\nlog")])
    fold = "[jevfold 0123456789: 0 of 2 lines]"
    folded = view.apply(Edits(texts={1: fold}))
    assert folded[1]["content"] == f"{fold}\n[jevfold: this call failed]"
    assert view_of(folded).parts[1] == Result(1, "a", fold, failed=True)


def test_an_argv_list_stays_a_list_and_its_script_recalls():
    script = f"cat > src/new.py <<'EOF'\n{listing('new')}\nEOF"
    messages = history(calling(chat_call("a", "shell", command=["bash", "-lc", script])))
    messages.insert(3, answer("a", ""))
    view = view_of(messages)
    at = next(at for at, part in enumerate(view.parts) if hasattr(part, "arguments"))
    edited = view.apply(Edits(arguments={at: view.parts[at].arguments | {"command": "[m]"}}))
    arguments = edited[2]["tool_calls"][0]["function"]["arguments"]
    assert json.loads(arguments) == {"command": ["bash", "-lc", "[m]"]}
    result = jevfold.compact(messages, 4000)
    decision = next(d for d in result.decisions if d.call_id == "a")
    assert decision.target == "src/new.py"
    assert result.recall(next(e.id for e in decision.excerpts if e.id)) == script


@pytest.mark.parametrize("arguments", ['{"path": "a.py", "cont' + "x " * 900, "[" * 5000, "", "7"])
def test_broken_arguments_are_no_error(arguments):
    broken = chat_call("a")
    broken["function"]["arguments"] = arguments
    for target in (9000, 500):
        result = jevfold.compact(history(calling(broken), answer("a", "Error: bad JSON")), target)
        assert_valid_chat(result.messages)
        assert result.stats.tokens_after <= target


@pytest.mark.parametrize("target", [9000, 600])
def test_the_rarer_shapes_stay_valid(target):
    custom = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": listing("c")}}
    image = {"type": "image_url", "image_url": {"url": PICTURE}}
    refusal = {"role": "assistant", "content": None, "refusal": "No."}
    messages = history(
        user([{"type": "text", "text": "See these."}, image, image, image]),
        calling(custom),
        answer("c", [{"type": "text", "text": listing("d")}, {"type": "text", "text": "end"}]),
        {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": "{}"}},
        {"role": "function", "name": "f", "content": listing("f")},
        {"role": "developer", "content": "Be brief."},
        refusal,
    )
    result = jevfold.compact(messages, target)
    assert_valid_chat(result.messages)
    assert result.stats.tokens_after <= target
    assert refusal in result.messages


def test_claudes_thinking_in_chat_form_leaves_and_is_archived():
    signed = [{"type": "thinking", "thinking": "Rounding is suspect.", "signature": "s"}]
    last = calling(chat_call("z"), reasoning_content="Rounding is suspect.", thinking_blocks=signed)
    result = jevfold.compact([*history(), last, answer("z", "ok")])
    assert result.messages[-2] == calling(chat_call("z"))
    assert "Rounding is suspect." in result.recall("rounding suspect")


def test_what_swe_agents_save_is_read():
    saved = {"role": "tool", "content": listing("s"), "tool_call_ids": ["s"], "agent": "main"}
    end = {"role": "exit", "content": "diff --git", "extra": {}}
    result = jevfold.compact([*history(calling(chat_call("s")), saved), end], 1000)
    assert chat_violations(result.messages) == []
    assert result.messages[-1] is end and saved not in result.messages


@pytest.mark.parametrize(
    ("messages", "format"),
    [
        ([user("a"), {"role": "assistant", "content": "b"}], "plain"),
        ([SYSTEM, user("a")], "chat"),
        ([user([{"type": "image_url", "image_url": {"url": "http://a"}}])], "chat"),
        ([user([{"type": "text", "text": "a"}])], "anthropic"),
        ([user("a"), SYSTEM], "anthropic"),
        ([SYSTEM, user([{"type": "tool_result", "tool_use_id": "a"}])], "anthropic"),
        ([SYSTEM, user([{"type": "input_text", "text": "a"}])], "responses"),
        ([SYSTEM, user("a"), {"type": "new_kind"}], "responses"),
        ([{"type": "function_call_output", "call_id": "a", "output": ""}], "responses"),
    ],
)
def test_recognition(messages, format):
    assert format_of(messages) == format


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([{"role": "tool", "content": "a"}], "message 0 needs a tool_call_id"),
        ([user("a"), {"role": "assistant", "tool_calls": "f"}], "tool_calls of message 1"),
        ([{"type": "human", "data": {"content": "a"}}], "LangChain"),
        ([user("a"), {"type": "ai", "content": "b"}, answer("a", "b")], "LangChain"),
        ([calling(chat_call("a")), user([{"type": "tool_result"}])], "message 1.*Anthropic"),
        ([SYSTEM, {"role": "human", "content": "a"}], "unknown role 'human'"),
        (
            [SYSTEM, {"role": "user", "parts": [{"text": "a"}]}],
            "message 0 has the unknown role 'system'",
        ),
        ([{"type": "reasoning"}, calling(chat_call("a"))], "item 1 is a chat message"),
    ],
)
def test_what_is_not_of_the_format_is_refused_with_its_place(messages, cause):
    with pytest.raises(jevfold.InputError, match=cause):
        jevfold.compact(messages)


@pytest.mark.parametrize(
    "messages",
    [[answer("a", "")], [calling(chat_call("a")), user("x"), answer("a", "")], [calling()]],
)
def test_the_rules_refuse_what_the_api_refuses(messages):
    assert chat_violations(messages)
