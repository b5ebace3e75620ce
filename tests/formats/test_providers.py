"""What each provider requires of an edited history."""

import copy
import json

import pytest

import jevfold
from promises import dialects
from rig import provider_rules
from rig.messages import assistant, call, code, reads, result, step, user

TASK = user("Fix the rounding of invoice totals.")


def chat_loop(sign, rounds=40):
    history = [{"role": "user", "content": "Fix it."}]
    for number in range(rounds):
        function = {"name": "read_file", "arguments": json.dumps({"path": f"m{number}.py"})}
        calls = [{"id": f"c{number}x{n}", "type": "function", "function": function} for n in (0, 1)]
        history.append(sign({"role": "assistant", "content": None, "tool_calls": calls}))
        history += [
            {"role": "tool", "tool_call_id": c["id"], "content": code(c["id"])} for c in calls
        ]
    return history


@pytest.mark.parametrize("provider", provider_rules.CHAT)
@pytest.mark.parametrize("target", [None, 9000, 1500])
def test_in_chat_form_every_reply_with_a_call_has_what_its_provider_needs(provider, target):
    sign, violations = provider_rules.CHAT[provider]
    history = chat_loop(sign)
    output = jevfold.compact(history, target, keep=["c5x1"]).messages
    assert len(output) < len(history) / 2
    assert violations(output) == []
    assert violations(
        [{**m, "reasoning_details": [], "reasoning_content": ""} for m in chat_loop(dict)]
    )


def thinking_history(rounds=12):
    history = [TASK]
    for number in range(rounds):
        asked, answered = step("Read", code(f"m{number}"), file_path=f"m{number}.py")
        thought = {"type": "thinking", "thinking": f"Thought {number}.", "signature": "s"}
        history += [assistant(thought, *asked["content"]), answered]
    return history


def thoughts_in(messages):
    return sum(block["type"] == "thinking" for message in messages for block in message["content"])


def test_deepseek_on_anthropics_api_keeps_each_reply_with_its_thinking():
    output = jevfold.compact(thinking_history(), 4000, model="deepseek-v4").messages
    assert provider_rules.replies_without_thinking(output) == []
    assert "[jevfold " in str(output)


@pytest.mark.parametrize(
    ("model", "keeps"),
    [
        *(
            (name, True)
            for name in ("claude-opus-5", "claude-opus-5-20260401", "claude-sonnet-4-5")
        ),
        *(
            (name, False)
            for name in ("claude-opus-5-6", "claude-fable-5-2", "claude-opus-5.5", None)
        ),
    ],
)
def test_thinking_after_an_edit_stays_where_the_model_allows_it(model, keeps):
    assert bool(thoughts_in(jevfold.compact(thinking_history(), model=model).messages)) == keeps


def test_the_agents_sdk_keeps_reasoning_that_it_carries_for_deepseek():
    history = [{"role": "user", "content": "Fix it."}]
    for number in range(12):
        summary = [{"type": "summary_text", "text": f"Thought {number}."}]
        history += [
            {"type": "reasoning", "summary": summary, "provider_data": {"model": "deepseek-v4"}},
            {"type": "function_call", "call_id": f"c{number}", "name": "read", "arguments": "{}"},
            {"type": "function_call_output", "call_id": f"c{number}", "output": code(f"m{number}")},
        ]
    output = jevfold.compact(history, 4000).messages
    assert [item.get("type") for item in output] == [item.get("type") for item in history]


@pytest.mark.parametrize("size", [2000, 8000, 30_000])
def test_neighbouring_thinking_blocks_stay_or_leave_together(size):
    thoughts = [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "redacted_thinking", "data": "x" * size},
    ]
    history = [TASK, assistant(*thoughts, call("a", "Read")), user(result("a", code("a", 900)))]
    reply = jevfold.compact(history, 4000).messages[1]["content"]
    assert reply[:-1] in (thoughts, [])


def test_a_result_for_a_running_script_stays_whole():
    caller = {"caller": {"type": "code_execution_20260120", "tool_id": "srv"}}
    history = [
        TASK,
        *reads(9),
        assistant(call("a", "query") | caller),
        user(result("a", code("row", 900))),
    ]
    assert jevfold.compact(history).messages[-2:] == history[-2:]


def test_citations_follow_the_documents_that_stay():
    history = []
    for number in range(5):
        source = {"type": "text", "media_type": "text/plain", "data": code(f"d{number}", 200)}
        cited = {"type": "char_location", "document_index": number, "document_title": f"d{number}"}
        history += [
            user({"type": "document", "source": source, "title": f"d{number}"}, "What is it?"),
            assistant({"type": "text", "text": "This.", "citations": [cited]}),
        ]
    blocks = [
        b for m in jevfold.compact([*history, user("Go on.")], 9000).messages for b in m["content"]
    ]
    titles = [block["title"] for block in blocks if block["type"] == "document"]
    citations = [citation for block in blocks for citation in block.get("citations") or ()]
    assert 0 < len(titles) < 5
    assert [(c["document_index"], c["document_title"]) for c in citations] == list(
        enumerate(titles)
    )


def test_what_precedes_a_servers_summary_is_not_counted():
    compactor = jevfold.Compactor(window_tokens=40_000)
    history = [TASK, *reads(9)]
    compactor.prepare(history, "c")
    history += [
        assistant({"type": "compaction", "content": "A summary."}),
        user("More."),
        *reads(9),
    ]
    for length in (len(history) - 18, len(history)):
        assert compactor.prepare(history[:length], "c") == history[:length]


@pytest.mark.parametrize("key", ["cache_control", "prompt_cache_breakpoint"])
def test_a_moving_cache_mark_keeps_the_plan(key):
    def compactions(mark):
        done, history = [], [{"role": "user", "content": "Go."}]
        compactor = jevfold.Compactor(
            window_tokens=20_000, on_compaction=done.append, archive=jevfold.MemoryArchive()
        )
        for number in range(30):
            output = [{"type": "input_text", "text": code(f"m{number}")}]
            history += [
                {
                    "type": "function_call",
                    "call_id": f"c{number}",
                    "name": "read",
                    "arguments": "{}",
                },
                {"type": "function_call_output", "call_id": f"c{number}", "output": output},
            ]
            marked = copy.deepcopy(history)
            marked[-1]["output"][0] |= mark
            assert json.dumps(compactor.prepare(marked, "c")).count(key) == len(mark)
        return len(done)

    assert compactions({key: {"mode": "explicit"}}) == compactions({}) > 0


ASKS = {
    "gemini": lambda id: {"functionCall": {"name": "recall", "args": {"query": id}}},
    "bedrock": lambda id: {"toolUse": {"toolUseId": "a", "name": "recall", "input": {"query": id}}},
    "vercel": lambda id: {
        "type": "tool-call",
        "toolCallId": "a",
        "toolName": "recall",
        "input": {"query": id},
    },
}


@pytest.mark.parametrize("api", dialects.FORMATS)
def test_the_compactor_folds_and_recalls_in_each_list_of_blocks(api):
    convert, violations = dialects.FORMATS[api]
    done, history, sent = [], list(convert(TASK)), []
    compactor = jevfold.Compactor(window_tokens=20_000, on_compaction=done.append)
    for number in range(20):
        history += [made for message in reads(1, f"m{number}_") for made in convert(message)]
        before, compactions = sent, len(done)
        sent = compactor.prepare(history, "c")
        assert violations(sent) == []
        assert len(done) > compactions or sent[: len(before)] == before
    assert 1 < len(done) < 9
    assert "recall" in json.dumps(compactor.recall_tool(api))
    id = next(d for d in done[0].decisions if d.tool).excerpts[-1].id
    assert "m0_0_part50 = " in json.dumps(compactor.answer(ASKS[api](id), "c"))


def test_geminis_own_objects_fold_twice_though_their_calls_have_no_ids():
    from google.genai import types

    def work(name):
        for number in range(12):
            asked = types.FunctionCall(name="read_file", args={"path": f"{name}{number}.py"})
            yield types.Content(
                role="model", parts=[types.Part(function_call=asked, thought_signature=b"\xff")]
            )
            response = {"output": code(f"{name}{number}")}
            yield types.Content(
                role="user",
                parts=[types.Part.from_function_response(name="read_file", response=response)],
            )

    first = jevfold.compact(
        [types.Content(role="user", parts=[types.Part(text="Go.")]), *work("a")]
    )
    second = jevfold.compact([*first.messages, *work("b")], conversation=first.conversation)
    contents = [types.Content.model_validate(message) for message in second.messages]
    calls = [part for content in contents for part in content.parts if part.function_call]
    assert all(part.thought_signature and not part.function_call.id for part in calls)
    assert second.stats.tokens_after <= 12_100
    assert "read_file a0.py" in str(second.messages)


def spelled(api, messages):
    return [made for message in messages for made in dialects.FORMATS[api][0](message)]


@pytest.mark.parametrize("on_part", [False, True])
def test_vercels_moving_cache_mark_keeps_the_plan(on_part):
    done, history = [], spelled("vercel", [TASK, *reads(12)])
    compactor = jevfold.Compactor(window_tokens=20_000, on_compaction=done.append)
    for _ in range(4):
        marked = copy.deepcopy(history)
        holder = marked[-1]["content"][-1] if on_part else marked[-1]
        holder["providerOptions"] = {"anthropic": {"cacheControl": {"type": "ephemeral"}}}
        assert json.dumps(compactor.prepare(marked, "c")).count("cacheControl") == 1
        history += spelled("vercel", [assistant("Ok."), user("Go on.")])
    assert len(done) == 1


def test_vercels_approvals_and_server_results_stay_with_their_calls():
    asked, answered = spelled("vercel", step("Bash", code("log"), id="x", command="make"))
    asked["content"].append({"type": "tool-approval-request", "approvalId": "a", "toolCallId": "x"})
    answered["content"].insert(0, {"type": "tool-approval-response", "approvalId": "a"})
    search = {"toolCallId": "s", "toolName": "search"}
    served = [
        {"type": "tool-call", **search, "input": {}, "providerExecuted": True},
        {"type": "tool-result", **search, "output": {"type": "text", "value": "Found."}},
    ]
    reply = {"role": "assistant", "content": [{"type": "text", "text": code("said", 200)}, *served]}
    history = [
        TASK,
        asked,
        answered,
        reply,
        *spelled("vercel", [TASK, *reads(9), assistant("Ok."), TASK]),
    ]
    output = jevfold.compact(history, 2000).messages
    assert output[1] is asked
    assert [block["type"] for block in output[2]["content"]] == [
        "tool-approval-response",
        "tool-result",
    ]
    assert (output[2]["role"], output[3]["role"], output[3]["content"][-2:]) == (
        "tool",
        "assistant",
        served,
    )


@pytest.mark.parametrize("calls_have_ids", [False, True])
def test_geminis_responses_without_ids_stay_in_the_order_of_their_calls(calls_have_ids):
    names = ["Bash", "Write", "Bash"]
    ids = [{"id": f"c{n}"} if calls_have_ids else {} for n in range(3)]
    shot = {"parts": [{"inlineData": {"mimeType": "image/png", "data": "AAAA"}}]}
    calls = [
        {"functionCall": {"name": name, "args": {}, **id}}
        for name, id in zip(names, ids, strict=True)
    ]
    responses = [
        {"functionResponse": {"name": name, "response": {"output": code(name)}, **shot}}
        for name in names
    ]
    history = [
        *spelled("gemini", [TASK]),
        {"role": "model", "parts": calls},
        {"role": "user", "parts": responses},
    ]
    history += spelled("gemini", [assistant("Done."), TASK])
    _, asked, answered, *_ = jevfold.compact(history, 9000, keep=["Write"]).messages
    assert [part["functionCall"]["name"] for part in asked["parts"]] == ["Write", "recall"]
    assert [part["functionResponse"]["name"] for part in answered["parts"]] == ["Write", "recall"]


def test_a_call_is_answered_without_its_block_too():
    answer = jevfold.Compactor().answer({"name": "recall", "args": {"query": "words"}}, "c")
    assert "Nothing" in answer["functionResponse"]["response"]["output"]
