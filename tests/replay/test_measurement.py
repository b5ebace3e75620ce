import json
import lzma
from pathlib import Path

import pytest

from jevfold.errors import InputError
from jevfold.replay import (
    BASELINES,
    CONTROL,
    Stretch,
    best_fit,
    common_strings,
    cuts,
    read_stretches,
    score,
    spent,
)

DECLARATION = "def parse_header(raw_bytes):"
BODY = "return split_fields(raw_bytes)"


def say(role, text):
    return {"role": role, "content": [{"type": "text", "text": text}]}


def exchange(key, result="ok", name="Bash", **arguments):
    call = {"type": "tool_use", "id": key, "name": name, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": key, "content": result}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]


READ = [
    say("user", "Fix the parser."),
    *exchange("read", f"     1→{DECLARATION}\n     2→\n     3→    {BODY}", "Read"),
]
EDIT = exchange("edit", name="Edit", old_string=f"{DECLARATION}\n\n    {BODY}", new_string="pass")


def first_cut(messages, common=frozenset(), **options):
    return next(cuts(messages, common, min_tool_bytes=1, min_calls_after=1, **options))


def long_session(calls):
    pairs = (exchange(f"c{n}", "x" * 900) for n in range(calls))
    return [say("user", "Go."), *(message for pair in pairs for message in pair)]


def test_what_the_agent_writes_again_is_a_need():
    cut = first_cut(READ + EDIT)
    assert cut.history == READ
    assert cut.names == ("parse_header", "raw_bytes", "split_fields")
    assert cut.lines == (DECLARATION, BODY)
    assert cut.edits == (f"{DECLARATION}\n{BODY}",)


def test_what_was_read_again_first_is_no_need():
    cut = first_cut(READ + exchange("again", f"{DECLARATION}\n{BODY}") + EDIT)
    assert not any(cut.needs.values())


def test_what_the_history_never_held_is_no_need():
    assert not any(first_cut(long_session(1) + EDIT).needs.values())


def test_needs_end_with_the_window():
    messages = READ + exchange("other") + EDIT
    assert first_cut(messages, calls_ahead=2).edits
    assert not any(first_cut(messages, calls_ahead=1).needs.values())


def test_strings_of_three_owners_are_common_and_no_needs():
    shared = [say("user", f"{BODY}\nonly_two")]
    stretches = [Stretch(Path(), owner, shared) for owner in ("a", "a", "b")]
    common = common_strings([*stretches, Stretch(Path(), "c", READ)])
    assert common == {BODY, "raw_bytes", "split_fields"}
    cut = first_cut(READ + EDIT, common)
    assert (cut.names, cut.lines) == (("parse_header",), (DECLARATION,))


def test_a_name_needs_its_surroundings_and_an_edit_must_be_unbroken():
    cut = first_cut(READ + EDIT)
    assert cut.missed([say("user", " ".join(cut.names))])["names"] == list(cut.names)
    broken = cut.missed([say("user", f"{DECLARATION}\n...\n{BODY}")])
    assert broken == {"names": [], "lines": [], "edits": list(cut.edits)}


@pytest.mark.parametrize(
    ("options", "calls_before"),
    [
        ({}, [150, 190, 230]),
        ({"max_cuts": None}, [150, 190, 230, 270]),
        ({"spacing": 10, "min_tool_bytes": 5000, "max_cuts": 4}, [5, 15, 25, 35]),
        ({"min_calls_after": 151}, []),
    ],
)
def test_where_cuts_fall(options, calls_before):
    assert [len(cut.history) // 2 for cut in cuts(long_session(300), **options)] == calls_before


@pytest.mark.parametrize("policy", BASELINES | CONTROL)
def test_each_policy_fills_most_of_its_room_and_no_more(policy):
    history = long_session(100)
    output = best_fit((BASELINES | CONTROL)[policy], history, 0.25)
    assert 20_000 < spent(history, output) <= 25_000
    assert history == long_session(100)


def test_scores_tell_keeping_from_losing():
    cut = first_cut(READ + EDIT)
    whole = score(lambda history, level: history, [cut], 1.0)
    assert (whole.missed, whole.misfits) == (0, 0)
    emptied = score(BASELINES["newest-first"], [cut], 0.1)
    assert (emptied.missed, emptied.misfits) == (100, 0)
    assert score(BASELINES["newest-first"], [], 0.1).missed is None


@pytest.mark.parametrize(("keep", "budget"), [(slice(None), 0.5), (slice(1, None), 1.0)])
def test_an_output_that_is_too_large_or_drops_prose_is_a_misfit(keep, budget):
    result = score(lambda history, level: history[keep], [first_cut(READ + EDIT)], budget)
    assert (result.missed, result.misfits) == (100, 1)


def transcript(messages, start=0):
    rows = (
        {"type": m["role"], "uuid": f"u{n}", "message": m} for n, m in enumerate(messages, start)
    )
    return "".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_transcript_splits_at_compactions_and_loses_repeats_and_torn_rows(tmp_path, encoding):
    later = [say("user", "Summary."), *EDIT]
    boundary = '{"type": "system", "subtype": "compact_boundary"}\n'
    text = transcript(READ) * 2 + boundary + transcript(later, 10) + '{"type": "us'
    (tmp_path / "a.jsonl").write_bytes(text.encode(encoding))
    assert [stretch.messages for stretch in read_stretches(tmp_path)] == [READ, later]


def test_the_owner_comes_from_the_file_name_or_else_the_project_folder(tmp_path):
    (tmp_path / "project").mkdir()
    data = transcript(READ).encode()
    (tmp_path / "acme__shop__1f.jsonl.xz").write_bytes(lzma.compress(data))
    (tmp_path / "project" / "1f.jsonl").write_bytes(data)
    assert [stretch.owner for stretch in read_stretches(tmp_path)] == ["acme", "project"]


@pytest.mark.parametrize("name", ["absent.jsonl", "damaged.jsonl.xz"])
def test_an_unreadable_path_is_named(tmp_path, name):
    (tmp_path / "damaged.jsonl.xz").write_bytes(b"not compressed")
    with pytest.raises(InputError, match=name):
        list(read_stretches(tmp_path / name))
