import json

import pytest

from jevfold import MemoryArchive, files
from jevfold.core.options import Options
from jevfold.session import engine
from rig.api_rules import violations
from rig.transcripts import Log, listing, outline, records_of, sent


@pytest.fixture
def compact():
    archive = MemoryArchive()

    def compact(data, target=None):
        document = files.parse(data)
        plan = engine.plan(document.view, Options(target), archive, "one")
        written = document.render(engine.commit(document.view, plan, archive, "one"))
        assert violations(sent(written)) == []
        return written, plan.stats

    return compact


@pytest.fixture
def log():
    log = Log()
    log.user("Fix the totals.")
    return log


@pytest.mark.parametrize("target", [None, 6000, 1200])
def test_a_reload_has_the_same_size_and_no_row_returns_or_doubles(compact, log, target):
    log.work(20)
    written, stats = compact(log.data(), target)
    again, reloaded = compact(written, target)
    assert stats.tokens_after < stats.tokens_before / 3
    assert (reloaded.tokens_before, again) == (stats.tokens_after, written)
    chain = records_of(written)
    ids = [record["uuid"] for record in chain]
    assert len(set(ids)) == len(ids)
    assert [record["parentUuid"] for record in chain] == [None, *ids[:-1]]


def test_words_typed_mid_turn_outlive_the_row_that_carried_them(compact, log):
    typed = ["First: keep timestamps in UTC.\nAnd no new dependencies.", "Second: skip vendor/."]
    for number, words in enumerate(typed):
        log.work(1, f"carrier{number}")
        log.attach("queued_command", prompt=words, commandMode="prompt")
    log.work(20)
    written, _ = compact(log.data(), 900)
    attached = [r["attachment"]["prompt"] for r in records_of(written) if "attachment" in r]
    assert attached == typed
    assert "<carrier0_0" not in outline(written)
    assert [words for text in outline(written) for words in typed if words in text] == typed


def test_notices_shrink_and_the_last_prompt_stays(compact, log):
    log.work(2)
    task = "Now move the fee into the invoice, and keep the old column until Friday."
    log.user(task)
    log.says("Starting.")
    notice = f"<task-notification>\n{listing('notice')}\n</task-notification>"
    log.user(notice, origin={"kind": "task-notification"})
    log.attach("queued_command", prompt=notice + " ", commandMode="task-notification")
    log.user("<command-name>/cost</command-name>")
    written, stats = compact(log.data(), 1000)
    assert task in outline(written)
    assert stats.tokens_after <= 1000
    assert compact(written)[1].tokens_before == stats.tokens_after
    assert b"total_notice_75 " not in written


def test_no_copy_of_folded_text_lingers_and_usage_is_zeroed(compact, log):
    log.call("w", tool="Write", arguments={"file_path": "a.py", "content": listing("written")})
    log.result("w", toolUseResult={"content": listing("written")})
    log.records.append({"type": "api-request-blob", "message": {"content": listing("step_0")}})
    log.row("progress", data={"output": listing("step_0")})
    log.work(20)
    written, _ = compact(log.data(), 3000)
    in_view = json.dumps(sent(written)).encode()
    for name in (b"total_written_", b"total_step_0_"):
        assert written.count(name) == in_view.count(name) < 150
    usages = [r["message"]["usage"] for r in records_of(written) if r["type"] == "assistant"]
    assert usages[-1] == {"input_tokens": 0, "cache_creation": {"ephemeral_5m_input_tokens": 0}}


def test_modes_and_unknown_records_survive_from_before_the_boundary(compact, log):
    outside = [{"type": "permission-mode", "permissionMode": "plan"}, {"type": "novel", "x": [1]}]
    log.records += [*outside, {"type": "last-prompt", "leafUuid": log.leaf}]
    log.boundary()
    log.user("summary", isCompactSummary=True)
    unknown = log.row("hologram", depth=3)
    log.work(20)
    records = records_of(compact(log.data())[0])
    assert records[-3:] == [*outside, {"type": "last-prompt", "leafUuid": records[-4]["uuid"]}]
    assert [record["depth"] for record in records if record.get("uuid") == unknown] == [3]


def test_a_transcript_within_its_target_keeps_every_record(compact, log):
    log.row("progress")
    log.work(2)
    assert records_of(compact(log.data(), 100_000)[0]) == log.records


def test_the_clients_listings_stay_in_a_transcript_and_may_leave_a_plain_list(compact, log):
    log.attach("skill_listing", content=listing("skills"))
    log.work(3)
    written, stats = compact(log.data(), 1000)
    assert stats.shortfall and b"total_skills_75 " in written
    view = files.convert(files.parse(log.data()), "anthropic").view
    assert engine.plan(view, Options(1000), MemoryArchive(), "one").stats.tokens_after <= 1000


def test_an_opening_command_that_leaves_is_not_replaced_by_the_clients_listings(compact):
    log = Log()
    for name in ("first", "second"):
        log.user("<command-name>/tidy</command-name>")
        log.attach("skill_listing", content="- tidy: tidies up")
        log.work(12, name)
        log.says("Tidied.")
    assert files.parse(compact(log.data(), 5000)[0]).warnings == ()
