"""A log takes the place of an old call and its result, in every format."""

import copy
import json
import random

import pytest

from jevfold import files
from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.view import Call, Edits, Log, Media, Result, Text, Thinking
from jevfold.formats.recognition import view_of
from promises.formats import FORMATS
from rig import transcripts
from rig.messages import RandomConversation, assistant, call, result, step, user
from rig.openai_schemas import assert_valid_chat, assert_valid_responses

LOG = Log("log000001", "recall", {"query": "7d2kq0m4xa"}, "[jevfold 7d2kq0m4xa: log]\nRead a.py")
ARGUMENTS = '{"query":"7d2kq0m4xa"}'
MARK = {"cache_control": {"type": "ephemeral"}}


def logging(parts, logs, dropped=()):
    """Edits that turn some calls into logs, drop others, and remove all thinking."""
    ids = {*logs, *dropped}
    removed = {
        at
        for at, part in enumerate(parts)
        if isinstance(part, Thinking)
        or (isinstance(part, Call) and part.id in ids)
        or (isinstance(part, Result | Media) and part.call_id in ids)
    }
    calls = {part.id: at for at, part in enumerate(parts) if isinstance(part, Call)}
    return Edits(removed, logs={calls[id]: log for id, log in logs.items()})


def logged(messages, id):
    before, view = copy.deepcopy(messages), view_of(messages)
    output = view.apply(logging(view.parts, {id: LOG}))
    assert messages == before
    return output


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", FORMATS)
def test_any_calls_can_become_logs_and_those_logs_new_ones(name, seed):
    chance, format = random.Random(seed), FORMATS[name]
    held = format.extended([], without_surrogates(RandomConversation(chance).messages(8)))
    for round in range(2):
        view = format.view(held)
        ids = [part.id for part in view.parts if isinstance(part, Call)]
        chance.shuffle(ids)
        logs = {id: LOG._replace(id=f"log{round}{n:05}") for n, id in enumerate(ids[::2])}
        edits = logging(view.parts, logs, dropped=ids[1::4])
        if name == "plugin" and view.pin_refused(edits):  # a text after a call cannot be rebuilt
            free = {p.id for p in view.parts if isinstance(p, Call) and not p.pinned}
            logs = {id: log for id, log in logs.items() if id in free}
            edits = logging(view.parts, logs, dropped=free.intersection(ids[1::4]))
        held = view.apply(edits)
        after = format.view(held).parts
        assert format.violations(held) == []
        for log in logs.values():
            calls = [p[2:4] for p in after if isinstance(p, Call) and p.id == log.id]
            results = [p[2:4] for p in after if isinstance(p, Result) and p.call_id == log.id]
            assert (calls, results) == ([(log.tool, log.arguments)], [(log.text, False)])
        said = [[p.text for p in parts if isinstance(p, Text)] for parts in (view.parts, after)]
        assert "".join(said[0]).split() == "".join(said[1]).split()


@pytest.mark.parametrize("name", FORMATS)
def test_a_log_is_inserted_after_a_users_turn(name):
    format = FORMATS[name]
    messages = [
        user("Go", "On"),
        assistant("Now."),
        user("Old note"),
        assistant("Done."),
        user("So"),
    ]
    view = format.view(format.extended([], messages))
    other = LOG._replace(id="log000002")
    held = view.apply(Edits({3}, logs={0: LOG, 3: other}))
    shown = [p.text if isinstance(p, Text) else type(p) for p in format.view(held).parts]
    assert shown == ["Go", "On", Call, Result, "Now.", Call, Result, "Done.", "So"]
    assert format.violations(held) == []


def test_anthropic_keeps_only_the_cache_marks():
    old = call("a", "Read", file_path="a.py") | MARK | {"caller": {"type": "direct"}}
    answer = result("a", [{"type": "text", "text": "no such file"} | MARK], failed=True)
    assert logged([user("Go"), assistant(old), user(answer, "And?")], "a")[1:] == [
        assistant(call(LOG.id, "recall", **LOG.arguments) | MARK),
        user(result(LOG.id, LOG.text) | MARK, "And?"),
    ]


def test_a_custom_chat_call_becomes_a_function_call():
    old = {"id": "a", "type": "custom", "custom": {"name": "sh", "input": "ls"}, "index": 0}
    content = [{"type": "text", "text": "Error: no"} | MARK]
    messages = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": "Looking.", "tool_calls": [old]},
        {"role": "tool", "tool_call_id": "a", "content": content, "extra": {"raw": "Error: no"}},
    ]
    output = logged(messages, "a")
    function = {"name": "recall", "arguments": ARGUMENTS}
    assert output[1]["tool_calls"] == [{"id": LOG.id, "type": "function", "function": function}]
    marked = [content[0] | {"text": LOG.text}]
    assert output[2] == {"role": "tool", "tool_call_id": LOG.id, "content": marked}
    assert_valid_chat(output)


def test_a_legacy_function_call_stays_in_its_form():
    messages = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": None, "function_call": {"name": "ls", "arguments": "{}"}},
        {"role": "function", "name": "ls", "content": "a.py"},
    ]
    output = logged(messages, "function ls")
    assert output[1]["function_call"] == {"name": "recall", "arguments": ARGUMENTS}
    assert output[2] == {"role": "function", "name": "recall", "content": LOG.text}
    assert_valid_chat(output)


SHELL_OUTPUT = [{"stdout": "a", "stderr": "b", "outcome": {"type": "exit", "exit_code": 1}}]


@pytest.mark.parametrize(
    ("type", "asked", "answer"),
    [
        ("function_call", {"name": "ls", "namespace": "fs", "arguments": "{}"}, "a.py"),
        ("custom_tool_call", {"name": "sh", "input": "ls"}, "a.py"),
        ("shell_call", {"action": {"commands": ["ls"]}}, SHELL_OUTPUT),
        ("apply_patch_call", {"operation": {"type": "delete_file", "path": "a.py"}}, None),
    ],
)
def test_any_responses_call_becomes_a_function_call_without_its_reasoning(type, asked, answer):
    items = [
        {"role": "user", "content": "Go"},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": type, "id": "fc_1", "call_id": "a", **asked},
        {"type": f"{type}_output", "call_id": "a", "output": answer, "status": "failed"},
    ]
    view = view_of(items)
    output = view.apply(Edits(set(range(2, len(view.parts))), logs={2: LOG}))
    assert output[1:] == [
        {"type": "function_call", "call_id": LOG.id, "name": "recall", "arguments": ARGUMENTS},
        {"type": "function_call_output", "call_id": LOG.id, "output": LOG.text},
    ]
    assert_valid_responses(output, items)


def test_a_transcript_forgets_what_the_old_tool_recorded():
    written = transcripts.Log()
    written.user("Go")
    written.call("a", wireToolInputs={"a": "a.py"})
    written.result("a", toolUseResult={"file": "a.py"}, toolDenialKind="user-rejected")
    document = files.parse(written.data())
    data = document.render(document.view.apply(logging(document.view.parts, {"a": LOG})))
    assert transcripts.outline(data) == ["Go", f">{LOG.id}", f"<{LOG.id}"]
    assert not any(key in data for key in (b"wireTool", b"toolUseResult", b"toolDenial", b"isMeta"))


@pytest.mark.parametrize("to", files.TARGETS)
def test_a_rollout_takes_a_log_in_any_format(to):
    messages = [user("Go"), *step("Bash", "a.py", id="a", command="ls")]
    items = FORMATS["responses"].extended([], messages)
    rollout = "".join(json.dumps({"type": "response_item", "payload": i}) + "\n" for i in items)
    document = files.convert(files.parse(rollout.encode()), to)
    data = document.render(document.view.apply(logging(document.view.parts, {"a": LOG})))
    assert FORMATS[to].violations(json.loads(data)) == []
    assert files.parse(data).view.parts[-1] == Result(2, LOG.id, LOG.text)
