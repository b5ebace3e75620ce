"""The Compactor's recall tool, automatic recall and guard."""

import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import jevfold
from jevfold.hosts.loop import outgoing
from jevfold.session.auto_recall import is_suggestion
from rig.api_rules import violations
from rig.work import Loop, folded_name, id_in, rewrites, source, user


@pytest.fixture
def loop(small):
    return Loop(small()).work(8)


def test_the_declarations_fit_each_sdks_types(small):
    from anthropic.types import ToolParam
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.responses import FunctionToolParam

    compactor = small(recall_name="jevfold_recall")
    for api, kind in (
        ("anthropic", ToolParam),
        ("openai-chat", ChatCompletionFunctionToolParam),
        ("openai-responses", FunctionToolParam),
    ):
        assert '"jevfold_recall"' in json.dumps(compactor.recall_tool(api))
        assert TypeAdapter(kind).validate_python(compactor.recall_tool(api))
    with pytest.raises(jevfold.UsageError, match="openai-chat"):
        compactor.recall_tool("openai")
    assert compactor.answer({"type": "tool_use", "id": "1", "name": "recall"}, "one") is None


@pytest.mark.parametrize("arguments", ["{", "[]", "{}", '{"query": 7}', '{"query": null}'])
def test_a_recall_that_the_model_got_wrong_is_answered(loop, arguments):
    call = {"type": "function_call", "call_id": "1", "name": "recall", "arguments": arguments}
    assert loop.compactor.answer(call, "one")["output"].startswith("Recall failed")


def test_a_marker_is_refused_in_every_kind_of_call(loop):
    from openai.types.responses import ResponseInputItem

    def responses_calls(text):
        named = {"call_id": "1", "name": "apply_patch"}
        yield {"type": "function_call", "arguments": json.dumps({"input": text})} | named
        yield {"type": "custom_tool_call", "input": text} | named
        yield {"type": "apply_patch_call", "call_id": "1", "operation": {"path": "a", "diff": text}}
        yield {"type": "shell_call", "call_id": "1", "action": {"commands": [f"echo {text} > a"]}}
        yield {"type": "local_shell_call", "call_id": "1", "action": {"command": ["tee", text]}}

    id = id_in(loop.compactor.recall("part0_step_45", "one"))
    for call in responses_calls(f"[jevfold {id}]"):
        result = loop.compactor.answer(call, "one")
        assert (
            TypeAdapter(ResponseInputItem).validate_python(result).type == f"{call['type']}_output"
        )
        assert f"Recall {id}" in json.dumps(result)
        assert loop.compactor.answer(call, "two") is None
    assert not any(loop.compactor.answer(call, "one") for call in responses_calls("real text"))
    assert loop.compactor.answer({"type": "text", "text": "No call."}, "one") is None


def test_with_a_workspace_a_file_seen_only_in_part_is_not_overwritten(small):
    Path("part0.py").write_text(source("part0"), encoding="utf-8")
    loop = Loop(small(workspace=".")).work(8)
    write = ("Write", {"file_path": "part0.py", "content": "short"}, "one")
    assert "not in view" in loop.compactor.refusal(*write)
    assert small().refusal(*write) is None
    loop.turn("part0")
    assert loop.compactor.refusal(*write) is None


def test_a_failure_brings_a_quote_once_and_only_at_the_end(loop):
    name = folded_name(loop.send(), "part0")
    first = len(loop.requests)
    loop.history.append(user("Run the tests."))
    for _ in range(2):
        loop.call("Bash", {"command": "pytest"}, f"NameError: {name}", failed=True)
        assert loop.send() == loop.send()
    assert json.dumps(loop.requests[-1]).count(f"def {name}(order)") == 1
    assert is_suggestion(json.dumps(loop.requests[first + 1][-1]))
    assert rewrites(loop.requests[first - 1 :]) == []
    assert violations(loop.requests[-1]) == []


@pytest.mark.parametrize(
    ("arguments", "output", "is_quoted"),
    [
        ({"command": "pytest"}, "Exit code 1\n" + "{} passed\n" * 9, False),
        ({"command": "pytest"}, "Exit code 1\n" + "ok\n" * 9 + "NameError: {}", True),
        ({"content": "x = 1\n{}()"}, "Exit code 1", False),
        ({"command": "run {}"}, "Exit code 1", True),
    ],
)
def test_only_what_a_failure_is_about_brings_a_quote(loop, arguments, output, is_quoted):
    name = folded_name(loop.send(), "part0")
    loop.history.append(user("Run the tests."))
    arguments = {key: value.replace("{}", name) for key, value in arguments.items()}
    loop.call("Bash", arguments, output.replace("{}", name), failed=True)
    assert is_suggestion(json.dumps(loop.send())) == is_quoted


def test_a_quote_reads_only_the_last_message(loop, monkeypatch):
    loop.history.append(user(f"Explain {folded_name(loop.send(), 'part0')}."))
    read, view_of = [], outgoing.view_of
    monkeypatch.setattr(outgoing, "view_of", lambda m, *f: read.append(len(m)) or view_of(m, *f))
    request = loop.send()
    assert set(read) == {1}
    assert [is_suggestion(block["text"]) for block in request[-1]["content"]] == [False, True]


def test_no_quote_follows_a_result_while_a_servers_call_is_open(loop):
    name = folded_name(loop.send(), "part0")
    loop.history.append(user("Run the tests."))
    loop.call("Bash", {"command": "make"}, "ok")
    running = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "code_execution", "input": {}}
    loop.history[-2]["content"].insert(1, running)
    loop.call("Bash", {"command": "pytest"}, f"NameError: {name}", failed=True)
    assert loop.send()[-1] == loop.history[-1]


def test_automatic_recall_can_be_turned_off(small):
    loop = Loop(small(auto_recall=False)).work(8)
    loop.turn(prompt=f"Explain {folded_name(loop.send(), 'part0')}.")
    assert not is_suggestion(json.dumps(loop.send()))


def test_a_quote_is_counted_as_a_new_process_would_count_it(loop, small):
    loop.history.append(user(f"Explain {folded_name(loop.send(), 'part0')}."))
    request = loop.send()
    assert is_suggestion(json.dumps(request[-1]))
    size = jevfold.compact(request, 10**6).stats.tokens_before
    restarted = small()
    assert restarted.prepare(loop.history, "one") == request
    for compactor in loop.compactor, restarted:
        assert compactor._state_of("one").last_sent.tokens == size


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"type": "function", "id": "1", "function": None}, "function of a tool call"),
        ({"type": "function", "id": "1", "function": {"name": None}}, "name string"),
        ({"type": "tool_use", "name": "Read", "input": {}}, "id string"),
        ({"type": "shell_call", "call_id": "1", "action": "ls"}, "action of a tool call"),
        ("recall", "must be an object"),
    ],
)
def test_a_malformed_call_is_named(small, call, cause):
    with pytest.raises(jevfold.InputError, match=cause):
        small().answer(call, "one")
