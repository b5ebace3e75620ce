"""Files that other agents save."""

import json
import sys

import pytest

from jevfold import InputError, files
from jevfold.core.view import Edits, Result, Text
from rig.api_rules import violations

PARENT = "0a1b2c3d-0000-7000-8000-000000000001"


def saved(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def texts(document):
    return [part.text for part in document.view.parts if isinstance(part, Text | Result)]


def test_a_pi_session_is_its_live_branch_since_its_last_summary(tmp_path):
    def entry(id, parent, **fields):
        return {"type": "message", "id": id, "parentId": parent, **fields}

    asked = [{"type": "toolCall", "id": "t", "name": "bash", "arguments": {"command": "make"}}]
    answer = {
        "role": "toolResult",
        "toolCallId": "t",
        "content": [{"type": "text", "text": "Built."}],
    }
    records = [
        {"type": "session", "version": 3, "id": "one", "cwd": "/p"},
        entry("a", None, message={"role": "user", "content": "Long ago."}),
        entry("b", "a", message={"role": "user", "content": "Build it."}),
        entry("x", "b", message={"role": "user", "content": "Rewound."}),
        entry("c", "b", message={"role": "assistant", "content": asked}),
        entry("d", "c", message=answer),
        entry("e", "d", type="compaction", summary="It began.", firstKeptEntryId="b"),
    ]
    document = files.load(saved(tmp_path / "pi.jsonl", records))
    summary, *rest = texts(document)
    assert summary.endswith("It began.") and rest == ["Build it.", "Built."]
    assert (document.format, document.conversation) == ("pi", "one")
    assert violations(document.view.apply(Edits())) == []


def test_an_opencode_export_has_a_result_for_each_call_and_knows_a_failed_command(tmp_path):
    def tool(id, **state):
        return {"type": "tool", "callID": id, "tool": "bash", "state": {"input": {}, **state}}

    steps = [
        {"type": "step-start"},
        tool("a", status="completed", output="No rule.", metadata={"exit": 2}),
        {"type": "step-start"},
        tool("a", status="running"),
    ]
    messages = [
        {"info": {"role": "user"}, "parts": [{"type": "text", "text": "Build it."}]},
        {"info": {"role": "assistant"}, "parts": steps},
    ]
    document = files.load(
        saved(tmp_path / "oc.json", [{"info": {"id": "ses_1"}, "messages": messages}])
    )
    assert [part.failed for part in document.view.parts if isinstance(part, Result)] == [True, True]
    assert violations(document.view.apply(Edits())) == []


def test_an_opencode_summary_is_followed_by_the_turns_that_it_left_out(tmp_path):
    def said(id, text, **info):
        return {
            "info": {"id": id, "role": "user", **info},
            "parts": [{"type": "text", "text": text}],
        }

    asked = said("c", "") | {"parts": [{"type": "compaction", "tail_start_id": "b"}]}
    summary = said("d", "It began.", role="assistant", summary=True, parentID="c")
    messages = [said("a", "Long ago."), said("b", "Lately."), asked, summary, said("e", "Now.")]
    path = saved(tmp_path / "oc.json", [{"info": {"id": "ses_1"}, "messages": messages}])
    first, *rest = texts(files.load(path))
    assert first.endswith("It began.") and rest == ["Lately.", "Now."]


def rollout(id, *prompts, **meta):
    said = ({"role": "user", "content": [{"type": "input_text", "text": text}]} for text in prompts)
    items = ({"type": "response_item", "payload": {"type": "message", **item}} for item in said)
    return [{"type": "session_meta", "payload": {"id": id, **meta}}, *items]


def test_a_codex_fork_begins_with_its_parent_which_may_be_compressed(tmp_path):
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    parent = saved(tmp_path / f"sessions/01/rollout-1-{PARENT}.jsonl", rollout(PARENT, "First."))
    base = {"thread_id": PARENT, "end_byte_offset": parent.stat().st_size}
    fork = saved(
        tmp_path / "sessions/02/rollout-2.jsonl", rollout("fork", "Second.", history_base=base)
    )
    data = saved(parent, rollout(PARENT, "First.", "After the fork.")).read_bytes()
    parent.unlink()
    with pytest.raises(InputError, match=f"its parent {PARENT} is missing"):
        files.load(fork)
    parent.with_suffix(".jsonl.zst").write_bytes(zstd.compress(data))
    document = files.load(fork)
    assert (texts(document), document.conversation) == (["First.", "Second."], "fork")


QWEN = {"uuid": "u", "sessionId": "s", "type": "user", "message": {"role": "user", "parts": []}}
FOREIGN = {
    "Qwen Code": [QWEN, QWEN],
    "Gemini CLI": [{"sessionId": "s", "projectHash": "p", "messages": []}],
    "UI messages": [[{"role": "user", "parts": [{"type": "text", "text": "Hello."}]}]],
    "UI": [[{"role": "assistant", "content": "", "toolInvocations": [{"result": "a"}]}]],
    "LangChain": [[{"type": "human", "data": {"content": "Hello."}}]],
    "pi's": [[{"role": "toolResult", "content": []}]],
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_format_that_is_not_read_is_refused_by_name(tmp_path, name):
    with pytest.raises(InputError, match=name):
        files.load(saved(tmp_path / "foreign.json", FOREIGN[name]))
