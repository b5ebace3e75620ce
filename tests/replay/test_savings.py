"""`jevfold savings`, on made-up conversations whose true bill is known."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from jevfold.cli import Exit
from jevfold.conversations import claude_code, codex, opencode, pi
from jevfold.core.text.tokens import estimate_tokens
from rig.recordings import save
from rig.work import source

PACES = ["late", "balanced", "thrifty"]
MODEL = "claude-sonnet-4-5"
SYSTEM_TOKENS, OUTPUT_TOKENS, DAY = 20_000, 100, 86_400


class Request(NamedTuple):
    id: str
    time: int
    prompt: str | None
    said: str | None
    """The reply's text. Without one, it reads a file."""
    read: int
    written: int

    @property
    def stamp(self):
        return datetime.fromtimestamp(self.time, UTC).isoformat()

    @property
    def arguments(self):
        return {"file_path": f"{self.id}.py"}

    @property
    def result(self):
        return source(self.id, 120)


def requests(turns, key="a", breaks=(), answer="Done.", counted=1.2):
    """Each turn reads a file and answers. The provider counts more than jevfold estimates."""
    time, cached, context = 1_700_000_000, 0, SYSTEM_TOKENS
    for turn in range(turns):
        if turn in breaks:
            time, cached = time + DAY, 0
        call = Request(f"{key}{turn}", time, "Go on.", None, cached, context - cached)
        yield call
        added = round(counted * (estimate_tokens(call.result) + 50))
        said = answer if turn == turns - 1 else "Done."
        yield Request(f"{key}{turn}x", time + 10, None, said, context, added)
        time, cached, context = time + 20, context + added, context + added + 10


def as_claude_code(made):
    def row(role, content, at, **fields):
        message = {"role": role, "content": content, **fields}
        return {"type": role, "sessionId": "s", "timestamp": at.stamp, "message": message}

    for one in made:
        usage = {"cache_read_input_tokens": one.read, "cache_creation_input_tokens": one.written}
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": one.written}
        call = {"type": "tool_use", "id": one.id, "name": "Read", "input": one.arguments}
        if one.prompt:
            yield row("user", one.prompt, one)
        last = {"type": "text", "text": one.said} if one.said else call
        for block, output in (({"type": "thinking", "thinking": "So."}, 1), (last, OUTPUT_TOKENS)):
            counts = usage | {"output_tokens": output}
            yield row("assistant", [block], one, id=one.id, model=MODEL, usage=counts)
        if not one.said:
            result = {"type": "tool_result", "tool_use_id": one.id, "content": one.result}
            yield row("user", [result], one)


def as_codex(made):
    yield {"type": "session_meta", "payload": {"id": "s", "cwd": "/srv/shop"}}
    yield {"type": "turn_context", "payload": {"model": "gpt-5.5"}}
    for one in made:
        role, kind = ("assistant", "output_text") if one.said else ("user", "input_text")
        text = {"type": kind, "text": one.said or one.prompt}
        items = [{"type": "message", "role": role, "content": [text]}]
        if not one.said:
            call = {"call_id": one.id, "name": "read", "arguments": json.dumps(one.arguments)}
            items.append({"type": "function_call", **call})
            items.append({"type": "function_call_output", "call_id": one.id, "output": one.result})
        yield from ({"type": "response_item", "timestamp": one.stamp, "payload": i} for i in items)
        usage = {"input_tokens": one.read + one.written, "cached_input_tokens": one.read}
        info = {"last_token_usage": usage | {"output_tokens": OUTPUT_TOKENS}}
        count = {"type": "token_count", "info": info}
        yield from [{"type": "event_msg", "timestamp": one.stamp, "payload": count}] * 2


def as_pi(made):
    yield {"type": "session", "id": "s", "cwd": "/srv/shop"}
    for one in made:
        id = f"{one.id}|{'long' * 20}"
        call = {"type": "toolCall", "id": id, "name": "read", "arguments": one.arguments}
        usage = {"cacheRead": one.read, "cacheWrite": one.written, "output": OUTPUT_TOKENS}
        content = [{"type": "text", "text": one.said} if one.said else call]
        messages = [{"role": "assistant", "model": MODEL, "usage": usage, "content": content}]
        if not one.said:
            result = {"role": "toolResult", "toolCallId": id, "content": one.result}
            messages = [{"role": "user", "content": one.prompt}, *messages, result]
        yield from ({"type": "message", "timestamp": one.stamp, "message": m} for m in messages)


def as_opencode(made):
    for one in made:
        if one.prompt:
            yield {"role": "user"}, [{"type": "text", "text": one.prompt}]
        state = {"status": "completed", "input": one.arguments, "output": one.result}
        call = {"type": "tool", "tool": "read", "callID": one.id, "state": state}
        tokens = {"output": 60, "reasoning": 40, "cache": {"read": one.read, "write": one.written}}
        parts = [{"type": "text", "text": one.said} if one.said else call]
        info = {"role": "assistant", "modelID": MODEL, "time": {"created": 1000 * one.time}}
        yield info, [*parts, {"type": "step-finish", "tokens": tokens}]


def save_in_opencode(made):
    opencode.place().parent.mkdir(parents=True)
    with closing(sqlite3.connect(opencode.place())) as database, database:
        database.executescript("""
            CREATE TABLE session(id, parent_id, directory, title, revert, time_updated);
            CREATE TABLE message(id, session_id, time_created, time_updated, data);
            CREATE TABLE part(id, message_id, session_id, data);
            INSERT INTO session VALUES ('s', NULL, '/srv/shop', 'Work', NULL, 0);
        """)
        for at, (info, parts) in enumerate(as_opencode(made)):
            row = (f"m{at}", at, json.dumps(info))
            database.execute("INSERT INTO message VALUES (?, 's', ?, 0, ?)", row)
            rows = [(n, f"m{at}", json.dumps(part)) for n, part in enumerate(parts)]
            database.executemany("INSERT INTO part VALUES (?, ?, 's', ?)", rows)


def save_in_claude_code(made, name="s"):
    return save(claude_code.place() / "shop" / f"{name}.jsonl", as_claude_code(made))


ROLLOUT = "rollout-2026-07-16T03-50-58-019f690c-8f7b-7000-8000-000000000001.jsonl"
SAVE = {
    "claude": save_in_claude_code,
    "codex": lambda made: save(codex.place() / ROLLOUT, as_codex(made)),
    "pi": lambda made: save(pi.place() / "shop" / "2026_s.jsonl", as_pi(made)),
    "opencode": save_in_opencode,
}


@pytest.fixture
def savings(jevfold):
    return lambda *arguments: jevfold("savings", "-j", 1, *arguments)


@pytest.mark.parametrize("agent", SAVE)
def test_it_finds_each_agents_conversations_and_simulates_their_true_bill(savings, agent):
    made = list(requests(36, breaks=[24]))
    SAVE[agent](made)
    write_price = 1 if agent == "codex" else 1.25
    true = sum(0.1 * one.read + write_price * one.written + 5 * OUTPUT_TOKENS for one in made)
    bills = savings("--json").json()["bills"]
    assert bills["charged"]["cost"] == pytest.approx(true, abs=1)
    assert bills["recorded"]["cost"] == pytest.approx(true, rel=0.01)
    assert {bill["requests"] for bill in bills.values()} == {72}
    assert bills["late"] == bills["recorded"]
    assert bills["balanced"]["compactions"] == 1
    assert max(bills["thrifty"]["cost"], bills["balanced"]["cost"]) < bills["late"]["cost"]
    assert bills["thrifty"]["mean_context"] < bills["balanced"]["mean_context"]


def test_the_report_says_what_it_is_and_nothing_is_written(savings, tmp_path, scratch_home):
    path = save(tmp_path / "a.jsonl", as_claude_code(requests(24)))
    lines = savings(path, "--set", "pace=thrifty").out.decode().splitlines()
    assert lines[0].startswith("A simulation of 48 requests in 1 conversation")
    assert [line.split()[0] for line in lines if "(your pace)" in line] == ["thrifty"]
    assert any(line.startswith("is 0% ") for line in lines)
    bars = {line[:11].strip(): line[13:].split()[0] for line in lines if line[12:13] == "|"}
    assert len(bars["thrifty"]) < len(bars["as recorded"]) == 50
    assert all(set(bar) == set("#=o") for bar in bars.values())
    assert not list(scratch_home.iterdir())


def test_a_reply_that_uses_what_has_left_stalls_and_pays_for_it(savings):
    quoted = "\n".join(f"a{turn}_step_77" for turn in range(12))
    save_in_claude_code(requests(24))
    plain = savings("--json").json()["bills"]["thrifty"]
    save_in_claude_code(requests(24, answer=quoted))
    bills = savings("--json").json()["bills"]
    assert (plain["stalls"], bills["thrifty"]["stalls"], bills["late"]["stalls"]) == (0, 1, 0)
    assert bills["thrifty"]["cost"] > plain["cost"] + 0.1 * SYSTEM_TOKENS


@pytest.mark.parametrize(("trigger", "followed"), [("manual", 1), ("auto", 0)])
def test_the_agents_own_summary_is_recorded_and_a_persons_wish_is_followed(
    savings, tmp_path, trigger, followed
):
    text = "This session is being continued from a previous conversation."
    inherited = (one._replace(read=one.read + 30_000) for one in requests(10))  # as in a fork
    rows = [
        *as_claude_code(inherited),
        {"type": "system", "subtype": "compact_boundary", "compactMetadata": {"trigger": trigger}},
        {"type": "user", "isCompactSummary": True, "message": {"role": "user", "content": text}},
        *as_claude_code(requests(2, "b", answer="See a3_step_77.")),
    ]
    bills = savings(save(tmp_path / "a.jsonl", rows), "--json").json()["bills"]
    assert (bills["recorded"]["compactions"], bills["recorded"]["stalls"]) == (1, 1)
    assert bills["recorded"]["mean_context"] == pytest.approx(
        bills["charged"]["mean_context"], rel=0.01
    )
    assert bills["late"]["compactions"] == followed


@pytest.mark.parametrize("undone_at", [50, 60])
def test_a_compaction_that_only_the_usage_shows_is_recorded_too(savings, undone_at):
    made = list(requests(30))
    made[40:undone_at] = (one._replace(read=one.read - 50_000) for one in made[40:undone_at])
    SAVE["pi"](made)
    bills = savings("--json").json()["bills"]
    charged = bills["charged"]["mean_context"]
    assert bills["recorded"]["mean_context"] == pytest.approx(charged, rel=0.01)
    assert bills["late"]["mean_context"] > 1.05 * charged


def test_jevfolds_own_compaction_in_claude_code_is_followed_and_costs_no_summary(savings, tmp_path):
    log = "[jevfold 7d2kq0m4xa: log of 10 calls]"
    rows = [
        *as_claude_code(requests(10)),
        {"type": "system", "subtype": "compact_boundary", "compactMetadata": {"trigger": "manual"}},
        {"type": "user", "message": {"role": "user", "content": log}},
        *as_claude_code(requests(2, "b")),
    ]
    bills = savings(save(tmp_path / "a.jsonl", rows), "--json").json()["bills"]
    assert bills["recorded"]["output"] == bills["charged"]["output"]
    assert bills["late"]["compactions"] == 1


def test_prices_follow_the_settings_even_to_nothing(savings):
    save_in_claude_code(requests(3))
    free = [f"--set=cache.{kind}_price=0" for kind in ("read", "write", "output")]
    assert savings(*free[:2], "--json").json()["bills"]["late"]["cost"] == 6 * 5 * OUTPUT_TOKENS
    assert "No pace would have compacted" in savings(*free).out.decode()


def test_a_fork_counts_once_and_what_cannot_be_priced_is_named(savings, chat):
    longest = save_in_claude_code(requests(3), "fork")
    save_in_claude_code(requests(2), "parent")
    rows = list(as_claude_code(requests(2, "b")))
    rows[1]["timestamp"] = "yesterday"
    damaged = save(longest.with_name("damaged.jsonl"), rows)
    outcome = savings(longest.parent, chat, "--json")
    report = outcome.json()
    assert [one["file"] for one in report["conversations"]] == [str(longest)]
    assert (report["copies"], report["without_usage"]) == (1, 1)
    assert [reason.partition(": ")[0] for reason in report["unreadable"]] == [str(damaged)]
    assert "Passed over 1 file" in outcome.err


def test_the_same_first_call_after_another_prompt_is_no_fork(savings):
    save_in_claude_code(requests(2), "one")
    save_in_claude_code((r._replace(prompt=r.prompt and "Other.") for r in requests(2)), "other")
    assert len(savings("--json").json()["conversations"]) == 2


@pytest.mark.parametrize("count", [-1, 10**400, float("nan"), "many", [1]])
def test_a_count_that_cannot_be_true_is_refused(savings, count):
    path = save_in_claude_code(one._replace(read=count) for one in requests(1))
    outcome = savings()
    assert (outcome.code, str(path) in outcome.err) == (Exit.NOT_FOUND, True)


def test_days_leave_older_conversations_out(savings):
    os.utime(save_in_claude_code(requests(2), "old"), (0, 0))
    save_in_claude_code(requests(3, "b"), "new")
    assert savings("--json").json()["bills"]["charged"]["requests"] == 10
    assert savings("--days", 7, "--json").json()["bills"]["charged"]["requests"] == 6


def test_with_nothing_to_simulate_it_says_why(savings, chat):
    for arguments, code, cause in [
        ([], Exit.NOT_FOUND, "no conversation in"),
        ([chat], Exit.NOT_FOUND, "no usage is recorded in 1 conversation"),
        ([chat, "--days", 3], Exit.USAGE, "--days chooses among your own"),
    ]:
        outcome = savings(*arguments)
        assert (outcome.code, cause in outcome.err) == (code, True)


@pytest.mark.slow
def test_several_processes_give_the_same_figures(jevfold, savings):
    for key in "ab":
        save_in_claude_code(requests(20, key), key)
    assert jevfold("savings", "-j", 2, "--json").json() == savings("--json").json()
