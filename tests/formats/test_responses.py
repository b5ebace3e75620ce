import copy
import json

import pytest
from openai.types.responses import ParsedResponseFunctionToolCall, ResponseOutputItem
from pydantic import TypeAdapter

import jevfold
from jevfold.core.markers import MARKER
from jevfold.core.view import Call, Edits
from jevfold.formats.recognition import view_of
from rig.openai_messages import PICTURE, call, output, reasoning, responses_work, says, user
from rig.openai_rules import responses_violations
from rig.openai_schemas import assert_valid_responses
from rig.transcripts import listing

PATCH = "\n".join(f"+{line}" for line in listing("patch").split("\n"))
SEARCH = {
    "type": "web_search_call",
    "id": "ws_1",
    "status": "completed",
    "action": {"type": "search", "query": "rounding"},
}
EXIT = {"type": "exit", "exit_code": 1}
BUILT_IN = {
    "custom": [
        {"type": "custom_tool_call", "call_id": "b", "name": "apply_patch", "input": PATCH},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "Done"},
    ],
    "shell": [
        {"type": "shell_call", "call_id": "b", "action": {"commands": [PATCH, "make"]}},
        {
            "type": "shell_call_output",
            "call_id": "b",
            "output": [{"stdout": listing("out"), "stderr": listing("err"), "outcome": EXIT}],
        },
    ],
    "local shell": [
        {
            "type": "local_shell_call",
            "id": "lsh_1",
            "call_id": "b",
            "status": "completed",
            "action": {"type": "exec", "command": ["python", "-c", PATCH], "env": {}},
        },
        {"type": "local_shell_call_output", "id": "b", "output": listing("out")},
    ],
    "patch": [
        {
            "type": "apply_patch_call",
            "call_id": "b",
            "status": "completed",
            "operation": {"type": "create_file", "path": "src/a.py", "diff": PATCH},
        },
        {"type": "apply_patch_call_output", "call_id": "b", "status": "completed"},
    ],
}


def history(*middle):
    work = [*responses_work(4, "early"), *middle, *responses_work(10)]
    return [user("Fix the totals."), *work, says("Done.", "msg_end"), user("Go on.")]


@pytest.mark.parametrize("keep_thinking", [False, True])
@pytest.mark.parametrize("target", [None, 20_000, 3000, 400, 150])
def test_the_output_is_valid_fits_and_is_stable(target, keep_thinking):
    items = history()
    before = copy.deepcopy(items)
    result = jevfold.compact(items, target, keep_thinking=keep_thinking)
    assert items == before
    assert_valid_responses(result.messages, items)
    assert result.messages[-1] is items[-1]
    assert result.stats.tokens_after <= (target or result.stats.tokens_before / 2)
    again = jevfold.compact(
        result.messages, target, conversation=result.conversation, keep_thinking=keep_thinking
    )
    assert again.messages == result.messages


def long_reasoning(id):
    return reasoning(id) | {
        "summary": [{"type": "summary_text", "text": "Weighing it up. " * 2000}]
    }


def test_items_lose_their_ids_with_their_reasoning_and_keep_their_phase():
    said = says("Looking.", "msg_l") | {"phase": "commentary"}
    result = jevfold.compact(
        [*history(), long_reasoning("rs_l"), said, call("l"), output("l", "1")], 4000
    )
    assert result.messages[-3].keys() == {"type", "role", "content", "phase"}
    assert "Weighing it up." in result.recall("weighing")


def test_reasoning_stays_with_a_call_that_stays():
    newest = [reasoning("rs_n"), call("n"), output("n", "1")]
    assert jevfold.compact([*history(), *newest]).messages[-3:] == newest


def test_kept_reasoning_is_the_same_object():
    items = history()
    kept = jevfold.compact(items, keep_thinking=True, keep=["step_9"]).messages
    reasonings = [item for item in kept if item.get("type") == "reasoning"]
    assert reasonings and all(any(item is given for given in items) for item in reasonings)


@pytest.mark.parametrize("target", [9000, 900])
def test_reasoning_stays_with_a_hosted_call_that_must_keep_its_id(target):
    tied = [reasoning("rs_a"), reasoning("rs_b"), says("Searching.", "msg_s"), SEARCH]
    items = history(*tied)
    result = jevfold.compact(items, target)
    assert_valid_responses(result.messages, items)
    at = result.messages.index(tied[0])
    assert result.messages[at : at + 4] == tied


def test_a_call_after_an_output_is_still_tied_to_its_reasoning():
    parallel = [call("p"), output("p", "1"), call("q"), output("q", "2")]
    items = [*history(), long_reasoning("rs_p"), *parallel]
    assert not any("id" in item for item in jevfold.compact(items, 4000).messages[-4:])


@pytest.mark.parametrize("target", [9000, 2500])
def test_unknown_items_pass_through(target):
    screenshot = {"type": "computer_screenshot", "image_url": PICTURE + "A" * 400_000}
    unknown = [
        {"type": "compaction", "encrypted_content": "gAAAA" * 100},
        {"type": "from_the_future", "payload": {"a": [1]}},
        {"id": "msg_stored"},
        {"type": "computer_call", "id": "cu_1", "call_id": "cu"},
        {"type": "computer_call_output", "call_id": "cu", "output": screenshot},
        call("n") | {"caller": {"type": "program", "caller_id": "p"}},
        output("n", "to the program"),
    ]
    items = history(user("And this."), *unknown)
    result = jevfold.compact(items, target)
    assert [item for item in result.messages if any(item is u for u in unknown)] == unknown
    assert responses_violations(result.messages, items) == []
    assert result.stats.tokens_after <= target


@pytest.mark.parametrize("pair", BUILT_IN.values(), ids=BUILT_IN)
def test_a_built_in_tool_goes_into_a_log_and_keeps_its_schema_when_unfolded(pair):
    items = [user("Go."), *pair]
    result = jevfold.compact(items, 400)
    assert_valid_responses(result.messages)
    assert result.stats.tokens_after <= 400
    assert "total_patch_149" in result.recall(MARKER.findall(result.decisions[1].note)[0])
    # Release 0.1 put markers in place of arguments, which a later compaction takes out again.
    at, given = next((at, p) for at, p in enumerate(view_of(items).parts) if isinstance(p, Call))
    marked = {
        k: "[jevfold 0123456789]" if isinstance(v, str) else v for k, v in given.arguments.items()
    }
    view = view_of(view_of(items).apply(Edits(arguments={at: marked})))
    assert view.apply(Edits(arguments={at: dict(given.arguments)}))[1] == pair[0]


def test_a_picture_in_an_output_folds_to_text():
    picture = [{"type": "input_image", "image_url": PICTURE, "detail": "auto"}]
    result = jevfold.compact([user("Look."), call("v", "view_image"), output("v", picture)], 300)
    assert_valid_responses(result.messages)
    (note,) = result.messages[2]["output"]
    assert json.loads(result.recall(MARKER.match(note["text"])[1])) == picture[0]


def test_an_output_whose_call_is_on_the_server_keeps_its_place():
    outputs = [output("a", listing("a")), {"type": "function_call_output", "output": listing("b")}]
    result = jevfold.compact(outputs, 500)
    kept = [item for item in result.messages if item["type"] == "function_call_output"]
    assert len(kept) == 2 and result.stats.tokens_after <= 500


def test_the_sdks_objects_give_what_dicts_give():
    def as_object(item):
        if item["type"] == "function_call":
            return ParsedResponseFunctionToolCall(**item, parsed_arguments={"never": "sent"})
        return adapter.validate_python(item)

    def as_sent(model):
        return model.model_dump(exclude_unset=True, exclude={"parsed_arguments"})

    items, adapter = history(), TypeAdapter(ResponseOutputItem)
    objects = [as_object(item) if "id" in item else item for item in items]
    dumped = json.dumps(jevfold.compact(objects, 9000).messages, default=as_sent)
    assert json.loads(dumped) == jevfold.compact(items, 9000).messages


@pytest.mark.parametrize("left_out", range(4))
def test_the_rules_refuse_a_response_with_a_piece_missing(left_out):
    items = responses_work(1)
    assert responses_violations(items[:left_out] + items[left_out + 1 :], items)
