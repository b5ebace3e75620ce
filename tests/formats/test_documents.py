"""Request bodies, Codex rollouts and conversion."""

import json
import random

import pytest

from jevfold import cli, demo, files
from jevfold.core.view import Call, Edits, Media, Result, Text
from promises.formats import FORMATS
from rig import openai_messages as building
from rig.api_rules import violations
from rig.messages import RandomConversation
from rig.openai_messages import PICTURE, call, output, reasoning, rollout, says, typed, user
from rig.openai_schemas import assert_valid_chat, assert_valid_responses
from rig.transcripts import Log

CHAT = [{"role": "system", "content": "Be exact."}, user("Go."), *building.chat_work(6)]
ITEMS = [typed("Go."), *building.responses_work(10)]


def written(document):
    return json.loads(document.render(document.view.apply(Edits())))


def parse(value):
    return files.parse(json.dumps(value).encode())


def transcript():
    log = Log()
    log.user("Go.")
    log.work(10)
    return log.data()


def assert_valid(api, messages):
    if api == "anthropic":
        assert violations(messages) == []
    else:
        (assert_valid_chat if api == "chat" else assert_valid_responses)(messages)


@pytest.mark.parametrize(
    ("key", "messages", "format"),
    [
        ("messages", CHAT, "chat-request"),
        ("history", CHAT, "chat-request"),
        ("input", ITEMS, "responses-request"),
        ("input", "Just this.", "responses-request"),
    ],
)
def test_a_request_keeps_its_other_fields(tmp_path, key, messages, format):
    body = {"model": "m", key: messages, "tools": [{"type": "function", "name": "f"}]}
    assert (parse(body).format, written(parse(body))) == (format, body)
    (tmp_path / "in").write_text(json.dumps(body))
    assert cli.run(["compact", str(tmp_path / "in"), "-t", "900", "-o", str(tmp_path / "o")]) == 0
    out = json.loads((tmp_path / "o").read_text())
    assert list(out) == list(body) and out["tools"] == body["tools"]
    assert len(json.dumps(out)) < 6000


SOURCES = {
    "anthropic": json.dumps(demo.conversation()).encode(),
    "chat": json.dumps(CHAT).encode(),
    "responses": json.dumps(ITEMS).encode(),
    "codex": rollout(*ITEMS),
    "claude-code": transcript(),
}


@pytest.mark.parametrize("to", files.TARGETS)
@pytest.mark.parametrize("source", SOURCES)
def test_every_format_compacts_to_every_api(tmp_path, source, to):
    (tmp_path / "in").write_bytes(SOURCES[source])
    command = ["compact", str(tmp_path / "in"), "-t", "5000", "--to", to]
    assert cli.run([*command, "-o", str(tmp_path / "out")]) == 0
    assert_valid(to, json.loads((tmp_path / "out").read_bytes()))


@pytest.mark.parametrize("to", files.TARGETS)
@pytest.mark.parametrize("source", SOURCES)
def test_conversion_keeps_every_text_call_and_outcome(source, to):
    def gist(document):
        parts = document.view.parts
        return (
            [p.text for p in parts if isinstance(p, Text) and "Be exact." not in p.text],
            [(p.tool, p.arguments) for p in parts if isinstance(p, Call)],
            [
                (p.text.removesuffix("\n[jevfold: this call failed]"), p.failed)
                for p in parts
                if isinstance(p, Result)
            ],
        )

    document = files.parse(SOURCES[source])
    converted = written(files.convert(document, to))
    assert gist(parse(converted)) == gist(document)
    assert ("Be exact." in json.dumps(converted)) == (source == "chat")


@pytest.mark.parametrize("to", ["anthropic", "chat"])
def test_conversion_mends_and_counts_what_the_other_api_would_refuse(to):
    picture = {"type": "input_image", "image_url": PICTURE}
    upload = {"type": "input_image", "file_id": "file-1"}
    items = [
        reasoning("rs"),
        call("a.1", "shell", command=["bash", "-lc", "ls"]),
        call("open"),
        user([picture, upload]),
        output("a.1", "late"),
        output("nobody", "x"),
        call("a.1"),
        output("a.1", ""),
    ]
    document = files.convert(parse(items), to)
    assert_valid(to, written(document))
    assert [warning.split(",")[0] for warning in document.warnings] == [
        "thinking",
        "attachments and items that the other format cannot hold",
        "results without a call",
        "calls without a result",
        "conversations that open with the assistant",
    ]
    assert sum(isinstance(part, Media) for part in document.view.parts) == 1
    assert "['bash', '-lc', 'ls']" in str(written(document)).replace('"', "'")


def event(type, **fields):
    return {"type": "event_msg", "payload": {"type": type, **fields}}


def compacted(**fields):
    return {"type": "compacted", "payload": fields}


@pytest.mark.parametrize(
    ("entries", "live"),
    [
        ([typed("a"), event("agent_message", message="b"), says("b")], [typed("a"), says("b")]),
        (
            [typed("a"), compacted(message="", replacement_history=[typed("s")]), says("b")],
            [typed("s"), says("b")],
        ),
        ([typed("a"), says("b"), compacted(message="s")], [typed("a"), typed("s")]),
        (
            [
                typed("a"),
                typed("b"),
                says("c"),
                event("thread_rolled_back", num_turns=1),
                says("d"),
            ],
            [typed("a"), says("d")],
        ),
    ],
)
def test_a_rollout_reads_as_codex_would_resume_it(entries, live):
    document = files.parse(rollout(*entries))
    assert (document.format, document.conversation) == ("codex", building.SESSION)
    assert (written(document), document.warnings) == (live, ())


@pytest.mark.parametrize("seed", range(20))
def test_a_rollout_has_the_view_of_its_items_and_so_keeps_the_same_promises(seed):
    responses = FORMATS["responses"]
    items = responses.extended([], RandomConversation(random.Random(seed)).messages(14))
    document = files.parse(rollout(*items))
    assert (document.view.apply(Edits()), document.warnings) == (items, ())
    assert type(document.view) is responses.view


def test_each_stretch_of_a_rollout_can_be_read():
    data = rollout(typed("a"), compacted(replacement_history=[typed("s")]), says("b"))
    assert list(map(written, files.stretches(data))) == [[typed("a")], [typed("s"), says("b")]]


def test_the_oldest_rollouts_hold_bare_items():
    lines = [{"id": "s", "timestamp": "t", "instructions": None}, {"record_type": "state"}, *ITEMS]
    document = files.parse("\n".join(map(json.dumps, lines)).encode())
    assert (written(document), document.conversation) == (ITEMS, "s")


def test_an_interrupted_rollout_is_repaired():
    entries = [typed("a"), output("gone", "x"), call("open"), reasoning("rs"), typed("stop")]
    document = files.parse(rollout(*entries) + b'{"timestamp": "2027')
    assert_valid_responses(written(document))
    assert len(document.warnings) == 4
    assert [part.failed for part in document.view.parts if isinstance(part, Result)] == [True]


def test_compacting_a_rollout_says_what_it_wrote(tmp_path, capsys):
    (tmp_path / "in").write_bytes(rollout(*ITEMS))
    assert cli.run(["compact", str(tmp_path / "in"), "-o", str(tmp_path / "out")]) == 0
    assert "Codex cannot resume" in capsys.readouterr().err
    assert_valid_responses(json.loads((tmp_path / "out").read_bytes()), ITEMS)
