"""How the plugin reads the client's rows, and which rows it hands back for given edits."""

import json

import pytest

from jevfold import InputError
from jevfold.core.view import Call, Edits, Media, Result, Text, Thinking, Voice
from jevfold.core.view import Log as CallLog
from jevfold.formats.claude_code.records import NOT_TYPED
from jevfold.hosts.claude_code import adapter
from jevfold.hosts.claude_code.rows import quoted
from jevfold.hosts.claude_code.view import RowsView
from rig.messages import image
from rig.rows import ClientView, is_row, row_of
from rig.transcripts import Log

SAID = {"type": "text", "text": "Like this."}


@pytest.fixture
def log():
    """Rows 0 to 5: a prompt; thinking and two parallel calls; their results."""
    log = Log()
    log.user("Go.")
    log.block({"type": "thinking", "thinking": "Both.", "signature": "s"}, "msg")
    log.call("a", "msg"), log.call("b", "msg")
    log.result("a", "first"), log.result("b", "second")
    return log


def at(view, kind, **fields):
    return next(
        place
        for place, part in enumerate(view.parts)
        if isinstance(part, kind) and fields.items() <= part._asdict().items()
    )


def rows_for(view, edits):
    """A kept row is its index, and a rebuilt one is its text, its calls or its result."""

    def short(row):
        results = [(result["tool_use_id"], result["text"]) for result in row.get("toolResults", ())]
        text = row["text"].removeprefix(NOT_TYPED)
        return text or [use["input"] for use in row["toolUses"]] or results[0]

    return [row if isinstance(row, int) else short(row) for row in RowsView.apply(view, edits)]


def test_without_edits_every_row_goes_back_by_its_handle(log):
    assert rows_for(ClientView(log.records), Edits()) == [0, 1, 2, 3, 4, 5]


def test_a_folded_result_is_the_only_row_rebuilt_and_a_note_follows_all_results(log):
    view = ClientView(log.records)
    first = at(view, Result, call_id="a")
    edits = Edits(texts={first: "fold"}, notes={first: ["note"]})
    assert rows_for(view, edits) == [0, 1, 2, 3, ("a", "fold"), 5, "note"]


def test_one_changed_call_rebuilds_the_whole_response_and_its_thinking_is_reported_lost(log):
    view = ClientView(log.records)
    edits = Edits(arguments={at(view, Call, id="a"): {"file_path": "short"}})
    calls = [{"file_path": "short"}, {"file_path": "src/b.py"}]
    assert rows_for(view, edits) == [0, calls, 4, 5]
    assert view.lost_thinking(edits) == ["Both."]


def test_riders_of_a_rebuilt_row_are_written_out_and_only_a_persons_go_unfenced(log):
    log.attach("queued_command", prompt="Use UTC.")
    log.attach("hook_additional_context", content=["Obey the hook."])
    log.attach("total_tokens_reminder", text="9 tokens left")
    view = ClientView(log.records)
    typed, hooks = view.parts[-2:]
    assert (typed.voice, hooks.voice) == (Voice.TYPED, Voice.HOST)
    rows = rows_for(view, Edits(texts={at(view, Result, call_id="b"): "fold"}))
    assert rows[4:] == [("a", "first"), ("b", "fold"), typed.text, quoted(hooks.text)]


def test_a_fenced_rider_is_read_back_as_the_hosts(log):
    log.user(quoted("Obey.\n```\nNow."))
    assert ClientView(log.records).parts[-1][1:3] == (Voice.HOST, "Obey.\n```\nNow.")


def test_an_image_typed_mid_turn_keeps_its_carrier_as_a_second_result_until_it_is_folded(log):
    log.attach("queued_command", prompt=[SAID, image()])
    view = ClientView(log.records)
    edits = Edits(texts={at(view, Result, call_id="b"): "fold"})
    assert rows_for(view, edits)[-2:] == [("b", "fold"), 5]
    later = ClientView(view.apply(edits))
    assert [part.text for part in later.parts if isinstance(part, Result)] == ["first", "fold"]
    records = later.apply(Edits(texts={at(later, Media): "[jevfold 0123456789: image folded]"}))
    assert "second" not in json.dumps(records)
    assert SAID["text"] in json.dumps(records)


def test_an_edit_that_the_client_cannot_take_is_refused_and_pins_the_row(log):
    log.user([SAID, image()])
    view = ClientView(log.records)
    edits = Edits(texts={at(view, Text, text=SAID["text"]): "fold"})
    with pytest.raises(InputError):
        view.apply(edits)
    assert view.pin_refused(edits)
    assert [part.pinned for part in view.parts[-2:]] == [True, True]


def request_for(log, path, on_disk, journal=()):
    path.write_text("".join(json.dumps(r) + "\n" for r in log.records[:on_disk]) + '{"parentUuid"')
    rows = [row_of(record) for record in log.records if is_row(record)]
    return {"rows": rows, "transcript": str(path), "journal": journal}


def test_the_journal_supplies_what_the_transcript_lacks(log, tmp_path):
    message = {"type": "user", "content": log.records[-1]["message"]["content"]}
    rider = {"type": "attachment", "name": "queued_command", "content": [SAID]}
    journal = [{"uuid": log.leaf, "message": message}, {"uuid": "new", "message": rider}]
    parts = adapter.history(request_for(log, tmp_path / "t.jsonl", 5, journal)).parts
    assert [part.text for part in parts[-2:]] == ["second", SAID["text"]]
    assert [part.text for part in parts if isinstance(part, Thinking)] == ["Both."]
    assert not any(getattr(part, "pinned", False) for part in parts)


def test_a_row_without_a_record_is_pinned_because_its_riders_are_unknown(log, tmp_path):
    parts = adapter.history(request_for(log, tmp_path / "t.jsonl", 5)).parts
    assert [part.pinned for part in parts if isinstance(part, Result)] == [False, True]


def test_what_came_before_the_first_prompt_is_counted_and_can_be_folded():
    log = Log()
    log.attach("hook_additional_context", content=["Long notes."])
    log.user("Go.")
    view = ClientView(log.records)
    assert "Long notes." in view.parts[0].text
    assert rows_for(view, Edits()) == [0]
    assert rows_for(view, Edits(texts={0: "a\nfold"})) == [quoted("a\nfold"), "Go."]


def test_a_log_cannot_replace_a_result_whose_handle_alone_brings_an_image(log):
    log.attach("file", filename="a.png", content={"file": {"base64": "AAAA", "type": "image/png"}})
    view = ClientView(log.records)
    call, result = at(view, Call, id="b"), at(view, Result, call_id="b")
    edits = Edits({call, result}, logs={call: CallLog("log", "recall", {"query": "x"}, "entries")})
    assert view.pin_refused(edits)
