"""Compacting before the window requires it: when, how far, and never at a loss."""

import json

import pytest

from jevfold import Compactor, MemoryArchive, UsageError
from jevfold.session.pace import Cache, cache_for
from jevfold.settings.schema import CacheSettings
from rig.work import Loop, rewrites, source, user

HOUR = {"cache_seconds": 3600}


@pytest.fixture(scope="module")
def history():
    """About 130,000 tokens, which is below the default trigger. It ends with a prompt."""
    loop = Loop(Compactor(pace="late", archive=MemoryArchive()))
    return [*loop.work(55).history, user("And now?")]


def is_compacted(history, facts, **options):
    return Compactor(archive=MemoryArchive(), **options).prepare(history, "c", **facts) != history


@pytest.mark.parametrize(
    ("options", "facts", "expected"),
    [
        ({}, {}, False),
        ({}, {"idle_seconds": 3599, **HOUR}, False),
        ({}, {"idle_seconds": 3600, **HOUR}, True),
        ({}, {"idle_seconds": 400, "model": "claude-opus-5-6"}, True),
        ({}, {"idle_seconds": 400, "model": "gpt-5.5"}, False),
        ({"settings": {"cache.seconds": 9000}}, {"idle_seconds": 3600, **HOUR}, False),
        ({"pace": "late"}, {"idle_seconds": 99_999}, False),
        ({"pace": "late", "trigger_tokens": 50_000}, {"idle_seconds": 0}, True),
        ({"pace": "thrifty"}, {}, True),
        ({"pace": "thrifty", "settings": {"cache.read_price": 0.001}}, {}, False),
    ],
)
def test_each_pace_compacts_when_it_says(history, options, facts, expected):
    assert is_compacted(history, facts, **options) is expected


def test_a_small_gain_is_left_alone_and_a_running_turn_needs_a_larger_one(history):
    cold = {"idle_seconds": 9000}
    assert not is_compacted(history[:133], cold)
    assert is_compacted(history[:153], cold)
    assert history[154]["content"][0]["type"] == "tool_result"
    assert not is_compacted(history[:155], cold)
    assert is_compacted(history[:-2], cold)


def test_the_plan_made_in_a_break_stays_in_later_requests_and_other_processes(history):
    archive = MemoryArchive()
    loop = Loop(Compactor(archive=archive), history=history)
    first = loop.send(idle_seconds=9000)
    assert Compactor(archive=archive).prepare(history, "one", idle_seconds=0) == first != history
    loop.reply({"type": "text", "text": "Done."})
    loop.work(2).history.append(user("Back."))
    loop.send(idle_seconds=9000)
    assert rewrites(loop.requests) == []


def test_what_cannot_be_made_smaller_is_left_whole_and_not_tried_again(monkeypatch):
    from jevfold.session import engine

    plans, plan = [], engine.plan
    monkeypatch.setattr(engine, "plan", lambda *given: plans.append(1) or plan(*given))
    history = [user(source("pasted", 1300))]
    compactor = Compactor(pace="thrifty")
    for _ in range(3):
        assert compactor.prepare(history, "c", idle_seconds=9000) == history
        history += [{"role": "assistant", "content": "Yes."}, user("Sure?")]
    assert len(plans) == 1


def left_by(history, facts, **options):
    """The size after the one compaction, and the messages."""
    done = []
    compactor = Compactor(archive=MemoryArchive(), on_compaction=done.append, **options)
    sent = compactor.prepare(history, "c", **facts)
    (compaction,) = done
    return compaction.stats.tokens_after, sent


@pytest.mark.parametrize(
    ("options", "least", "most"),
    [
        ({}, 51_000, 56_000),
        ({"pace": "thrifty"}, 28_000, 31_000),
        ({"pace": "thrifty", "target_tokens": 60_000}, 58_000, 60_000),
        ({"pace": "thrifty", "keep": ["part1*.py"]}, 31_000, 75_000),
    ],
)
def test_the_depth_goes_by_the_pace_unless_the_user_chose(history, options, least, most):
    assert least < left_by(history, {"idle_seconds": 9000}, **options)[0] <= most


@pytest.mark.parametrize("options", [{}, {"keep": ["nothing.py"]}, {"keep_prose": True}])
@pytest.mark.parametrize("pace", ["balanced", "thrifty"])
def test_what_the_model_has_yet_to_read_stays_whole(history, pace, options):
    paste, output = source("pasted", 500), source("fresh", 500)
    loop = Loop(Compactor(pace="late", window_tokens=10**6), history=[*history[:-1], user(paste)])
    loop.call("Bash", {"command": "make"}, output)
    options = options | {"pace": pace, "window_tokens": 400_000}
    _, sent = left_by(loop.history, {"idle_seconds": 9000}, **options)
    assert sent[-1] == loop.history[-1]
    assert user(paste) in sent


def test_balanced_keeps_all_prose_however_much_there_is(history):
    answers = [source(f"answer{number}", 300) for number in range(8)]
    talk = [m for text in answers for m in (user("Why?"), {"role": "assistant", "content": text})]
    _, sent = left_by([*talk, *history], {"idle_seconds": 9000}, window_tokens=600_000)
    assert all(json.dumps(answer) in json.dumps(sent) for answer in answers)
    assert not is_compacted([*talk, *history[-61:]], {"idle_seconds": 9000})  # above the ceiling


def test_a_prompt_too_large_for_the_ceiling_puts_a_paced_compaction_off(history):
    long = [*history[:100], user(source("pasted", 2200))]
    assert not is_compacted(long, {"idle_seconds": 9000}, pace="thrifty")
    assert is_compacted(long, {"idle_seconds": 9000}, pace="thrifty", window_tokens=400_000)


def test_balanced_rewrites_a_warm_cache_only_for_a_large_gain_that_repays_it():
    wide = {"window_tokens": 600_000}
    long = [*Loop(Compactor(pace="late", **wide)).work(96).history, user("And now?")]
    assert is_compacted(long, {"model": "claude-sonnet-4-5", **HOUR}, **wide)
    assert not is_compacted(long, {"model": "claude-opus-5-6", **HOUR}, **wide)  # cheaper reads
    assert not is_compacted(long[:-2], {"model": "claude-sonnet-4-5", **HOUR}, **wide)


def test_prices_go_by_the_model_and_the_lifetime_unless_they_are_set():
    unset = CacheSettings()
    assert cache_for("us.anthropic.claude-sonnet-4-5", None, unset) == Cache(300, 0.1, 1.25)
    assert cache_for("claude-opus-5-6", 3600, unset) == Cache(3600, 0.05, 2.0)
    assert cache_for("", None, CacheSettings(0, write_price=3)) == Cache(0, 0.1, 3)


@pytest.mark.parametrize("given", [-1, float("nan"), "60", True])
@pytest.mark.parametrize("name", ["idle_seconds", "cache_seconds"])
def test_a_time_that_is_no_number_from_zero_up_is_refused(name, given):
    with pytest.raises(UsageError, match=name):
        Compactor().prepare([user("Go")], "c", **{name: given})
