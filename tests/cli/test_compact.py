import json
import os

import pytest

from jevfold import compact, demo
from jevfold.cli import Exit
from jevfold.cli.flags import token_count
from jevfold.core.markers import MARKER
from rig.api_rules import violations


def test_a_list_goes_to_stdout_as_the_library_folds_it_with_one_line_on_stderr(jevfold, chat):
    before = chat.read_bytes()
    done = jevfold("compact", chat, "--target-tokens", "8k", "--focus", "payments")
    expected = compact(demo.conversation(), 8000, "payments")
    assert (done.code, done.json()) == (Exit.OK, expected.messages)
    assert done.err.count("\n") == 1
    assert f"{expected.stats.tokens_before:,} -> {expected.stats.tokens_after:,} tokens" in done.err
    assert chat.read_bytes() == before


def test_a_request_keeps_its_other_fields_unless_a_plain_list_is_asked_for(jevfold, chat):
    request = {"model": "m", "messages": demo.conversation(), "system": "Be brief."}
    chat.write_text(json.dumps(request))
    plain = jevfold("compact", chat, "--to", "anthropic").json()
    assert violations(plain) == []
    assert jevfold("compact", chat).json() == request | {"messages": plain} != request


def test_the_json_report_takes_stdout_only_when_the_data_does_not(jevfold, chat):
    beside = json.loads(jevfold("compact", chat, "--json").err)
    alone = jevfold("compact", chat, "--json", "-o", "out.json").json()
    assert (beside["output"], alone["output"]) == (None, "out.json")
    assert beside["tokens_after"] == alone["tokens_after"] < alone["tokens_before"]


def test_a_second_round_reaches_the_originals_of_the_first(jevfold, chat):
    first = jevfold("compact", chat, "-o", "one.json", "--json").json()
    second = jevfold("compact", "one.json", "-t", "3000", "-o", "two.json", "--json").json()
    jevfold("archive", "forget", first["conversation"])
    ids = set(MARKER.findall(chat.with_name("two.json").read_text()))
    codes = {jevfold("recall", id, "--conversation", second["conversation"]).code for id in ids}
    assert codes == {Exit.OK}


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_input_is_never_the_output(jevfold, chat, link):
    before, output = chat.read_bytes(), chat.with_name("alias") if link else chat
    if link:
        link(chat, output)
    done = jevfold("compact", chat, "-o", output)
    assert (done.code, chat.read_bytes()) == (Exit.USAGE, before)


def test_a_target_out_of_reach_still_gives_the_smallest_output(jevfold, chat):
    done = jevfold("compact", chat, "-t", "1")
    assert (done.code, violations(done.json())) == (Exit.OVER_TARGET, [])
    assert "over the target" in done.err


def test_nothing_is_output_if_the_archive_cannot_be_written(jevfold, chat, monkeypatch):
    monkeypatch.setenv("JEVFOLD_HOME", str(chat / "under-a-file"))
    assert jevfold("compact", chat)[:2] == (Exit.ARCHIVE, b"")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ((), Exit.USAGE, "name a file"),
        (("missing.json",), Exit.BAD_INPUT, "cannot read missing.json"),
        (("chat.json", "-o", "no/folder.json"), Exit.FAILED, "folder.json"),
        (("chat.json", "--conversation", ""), Exit.USAGE, "conversation"),
        (("--last",), Exit.NOT_FOUND, "CLAUDE_CONFIG_DIR"),
        (("0badc0de",), Exit.NOT_FOUND, "no file or conversation"),
    ],
)
def test_an_error_has_its_code_and_says_why(jevfold, chat, arguments, code, words):
    done = jevfold("compact", *arguments)
    assert (done.code, done.out, words in done.err) == (code, b"", True)


@pytest.mark.parametrize("text", ["40000", "40,000", "40_000", "40k", "0.04M"])
def test_sizes_as_people_write_them(text):
    assert token_count(text) == 40_000


@pytest.mark.parametrize("text", ["0", "-5", "40.000", "4,0", "lots"])
def test_a_size_that_is_unclear_is_refused(jevfold, chat, text):
    with pytest.raises(SystemExit) as stopped:
        jevfold("compact", chat, f"--target-tokens={text}")
    assert stopped.value.code == Exit.USAGE


@pytest.mark.parametrize("field", ["system", "instructions"])
def test_a_plain_list_cannot_hold_a_requests_system_prompt_and_says_so(jevfold, tmp_path, field):
    body = {field: "Be brief.", "messages": [{"role": "user", "content": "Hello"}]}
    (tmp_path / "body.json").write_text(json.dumps(body))
    assert "system prompt, left out" in jevfold("compact", "body.json", "--to", "chat").err
    assert "system prompt" not in jevfold("compact", "body.json").err
