"""When the Compactor compacts, and that its requests stay as they were in between."""

import asyncio
import copy
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import jevfold
from jevfold.session import auto_recall
from rig.api_rules import blocks, violations
from rig.work import Loop, folded_name, rewrites, source, user

MARK = {"cache_control": {"type": "ephemeral"}}


def is_folded(request):
    return "[jevfold " in json.dumps(request)


def test_below_the_trigger_nothing_changes_and_nothing_is_written(small, scratch_home):
    loop = Loop(small()).work(4)
    assert all(a is b for a, b in zip(loop.send(), loop.history, strict=True))
    assert not (scratch_home / "jevfold").exists()
    assert small().prepare([], "empty") == []


@pytest.mark.slow
def test_in_300_turns_the_prefix_changes_only_at_compactions(small, compactions):
    loop, compacted_at = Loop(small(window_tokens=80_000, trigger_tokens=60_000)), []
    for number in range(150):
        loop.history.append(user(f"Look at part{number - 40}_step_45." if number % 9 else "Go on."))
        for step in (
            lambda n=number: loop.read(f"part{n}"),
            lambda: loop.reply(*blocks(user("Ok"))),
        ):
            before = len(compactions)
            step()
            compacted_at += [len(loop.requests) - 1] * (len(compactions) - before)
    assert len(loop.requests) == 300
    assert rewrites(loop.requests) == compacted_at
    assert 3 <= len(compacted_at) <= 9
    assert all(at % 2 == 0 for at in compacted_at)  # the requests that follow a prompt
    assert all(done.stats.tokens_after <= 30_000 for done in compactions)
    assert auto_recall.is_suggestion(json.dumps(loop.requests[-1]))
    for at in (*compacted_at, *(at - 1 for at in compacted_at), 299):
        assert violations(loop.requests[at]) == []
    assert "def part0_step_45(" in loop.compactor.recall("part0_step_45", "one")


def test_it_waits_for_a_users_turn_unless_the_window_would_overflow(small, compactions):
    loop = Loop(small())
    loop.turn(*(f"early{n}" for n in range(7)))
    assert compactions == []
    loop.turn(*(f"late{n}" for n in range(12)))
    first, second = (done.stats.tokens_before for done in compactions)
    assert 12_000 < first < 21_600 < second < 24_000
    assert violations(loop.requests[-1]) == []


def test_the_history_is_never_changed_and_changes_to_a_request_do_not_last(small):
    loop = Loop(small()).work(8)
    history, request = copy.deepcopy(loop.history), loop.send()
    expected = copy.deepcopy(request)
    for message in request:
        if not any(message is own for own in loop.history):
            message["content"] = "spoilt"
    assert (loop.send(), loop.history) == (expected, history)


@pytest.mark.slow
def test_another_process_sends_the_same_bytes_without_compacting(small):
    loop = Loop(small()).work(14)
    loop.turn(prompt=f"Explain {folded_name(loop.send(), 'part0')}.")
    program = (
        "import json, sys, jevfold; compactor = jevfold.Compactor(on_compaction=sys.exit);"
        "print(json.dumps(compactor.prepare(json.load(sys.stdin), 'one')), end='')"
    )
    command, history = [sys.executable, "-c", program], json.dumps(loop.history)
    assert subprocess.check_output(command, input=history, text=True) == json.dumps(loop.send())


def test_an_sdks_objects_and_their_saved_json_are_one_history(small, compactions):
    from anthropic.types import TextBlock, ThinkingBlock, ToolUseBlock

    types = {"text": TextBlock, "thinking": ThinkingBlock, "tool_use": ToolUseBlock}
    history = [*Loop(small(trigger_tokens=21000), "scratch").work(7).history, user("And now?")]
    for message in history[1::2]:
        message["content"] = [types[block["type"]](**block) for block in message["content"]]
    small().prepare(history, "one")
    saved = json.loads(json.dumps(history, default=lambda block: block.model_dump()))
    assert is_folded(small().prepare(saved, "one"))
    assert len(compactions) == 1


def test_two_workers_that_take_turns_share_each_compaction(small, compactions):
    workers, loop = (small(), small()), Loop(None)
    for number in range(16):
        loop.compactor = workers[number % 2]
        loop.work(1)
    assert len(rewrites(loop.requests)) == len(compactions) > 1
    assert violations(loop.requests[-1]) == []


@pytest.mark.slow
def test_a_rewound_history_gets_the_requests_that_it_got_before(small, compactions):
    loop = Loop(small()).work(16)
    rounds = len(compactions)
    for number in reversed(range(len(loop.requests))):
        assert (
            loop.compactor.prepare(loop.history[: 2 * number + 1], "one") == loop.requests[number]
        )
    assert len(compactions) == rounds > 1
    branch = Loop(loop.compactor, history=loop.history[:32]).work(8, "other")
    assert violations(branch.requests[-1]) == []
    assert loop.send()[: len(loop.requests[-2])] == loop.requests[-2]


def test_a_message_changed_in_place_is_never_sent_as_it_was(small):
    loop = Loop(small()).work(8)
    assert "part0.py" in json.dumps(loop.send())
    loop.history[1]["content"][1]["input"]["file_path"] = "renamed.py"
    assert "renamed.py" in json.dumps(loop.send())
    assert "part0.py" not in json.dumps(loop.requests[-1])


def test_cache_marks_follow_the_caller_and_never_pile_up(small, compactions):
    history = [*Loop(small(), "scratch").work(7).history, user("And now?")]
    compactor, compactions[:] = small(), []
    for at in (2, 6, len(history) - 1):
        marked = copy.deepcopy(history)
        marked[at]["content"] = [block | MARK for block in blocks(marked[at])]
        request = compactor.prepare(marked, "one")
        assert json.dumps(request).count("cache_control") == 1
    assert request[-1] == marked[-1]
    assert len(compactions) == 1


def test_a_system_message_may_change_without_a_new_compaction(small, compactions):
    history = [*Loop(small(), "scratch").work(7).history, user("And now?")]
    compactor, compactions[:] = small(), []
    for time in ("noon", "one"):
        system = {"role": "system", "content": f"It is {time}."}
        assert compactor.prepare([system, *history], "one")[0] is system
    assert len(compactions) == 1


def test_a_caller_may_keep_the_request_as_its_history(small, compactions):
    loop = Loop(small())
    for _ in range(16):
        loop.history = list(loop.work(1).send())
    assert len(rewrites(loop.requests)) == len(compactions) > 1
    assert "def part0_step_45(" in loop.compactor.recall("part0_step_45", "one")


@pytest.mark.slow
def test_what_cannot_shrink_is_not_compacted_again_and_again(small, caplog):
    loop = Loop(small(keep=["Read"])).work(24)
    assert 1 <= len(caplog.records) <= 12
    assert "cannot leave" in caplog.text
    assert source("part0") in [block.get("content") for m in loop.send() for block in blocks(m)]


def test_the_apis_own_count_brings_a_compaction_forward(small, compactions):
    loop = Loop(small()).work(3)
    loop.history.append(user("Go on."))
    loop.send(reported_tokens=7_000)
    assert compactions == []
    loop.history += [{"role": "assistant", "content": "Yes?"}, user("Go on.")]
    loop.send(reported_tokens=13_000)
    assert len(compactions) == 1


def test_force_compacts_now_and_a_smaller_model_lowers_the_default_window(small, compactions):
    history = [*Loop(jevfold.Compactor()).work(8).history, user("And now?")]
    roomy = jevfold.Compactor()
    assert not is_folded(roomy.prepare(history, "one", model_window_tokens=1_000_000))
    assert is_folded(roomy.prepare(history, "small", model_window_tokens=16_000))
    forced = roomy.prepare(history, "one", force=True)
    assert is_folded(forced)
    assert roomy.prepare(history, "one") == forced


def test_it_takes_the_options_of_compact(small, compactions):
    Loop(small(judge="rules", profile="coding", target_tokens=4_000)).work(7)
    assert compactions[0].stats.judge == "rules"
    assert compactions[0].stats.tokens_after <= 4_000


@pytest.mark.slow
def test_threads_share_one_compactor_and_one_compaction(small, compactions):
    compactor = small()
    with ThreadPoolExecutor(8) as pool:
        loops = list(pool.map(lambda n: Loop(compactor, f"c{n}").work(8, f"own{n}x"), range(8)))
        for number, loop in enumerate(loops):
            assert len(rewrites(loop.requests)) == 1
            assert f"def own{number}x0_step" in compactor.recall(
                f"own{number}x0_step_45", f"c{number}"
            )
        compactions.clear()
        history = [*loops[0].history, user("And now?")]
        requests = list(pool.map(compactor.prepare, [history] * 8, ["shared"] * 8))
    assert requests == requests[:1] * 8
    assert len(compactions) == 1


def test_the_event_loop_runs_on_during_a_compaction(small):
    history = [*Loop(jevfold.Compactor()).work(8).history, user("And now?")]

    async def main():
        loop = asyncio.get_running_loop()

        def wait_for_the_loop(_):
            asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(60)

        compactor = jevfold.Compactor(window_tokens=16_000, on_compaction=wait_for_the_loop)
        call = {
            "type": "tool_use",
            "id": "1",
            "name": "recall",
            "input": {"query": "part0_step_45"},
        }
        return await compactor.aprepare(history, "one"), await compactor.aanswer(call, "one")

    request, result = asyncio.run(main())
    assert is_folded(request)
    assert "def part0_step_45(" in result["content"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window_tokens": 0}, "window_tokens"),
        ({"trigger_tokens": "many"}, "trigger_tokens"),
        ({"trigger_tokens": 190_000}, "less than the trigger"),
        ({"reserve_tokens": 200_000}, "no room"),
        ({"target_tokens": 150_000}, "below the trigger"),
        ({"judge": "nobody"}, "judge"),
        ({"profile": "nothing"}, "profile"),
    ],
)
def test_bad_options_are_refused_at_once(options, cause):
    with pytest.raises(jevfold.UsageError, match=cause):
        jevfold.Compactor(**options)


def test_bad_input_is_named_and_does_no_harm(small):
    loop = Loop(small()).work(7)
    expected = loop.send()
    endless = user([])
    endless["content"].append(endless)
    for bad in ({"role": "robot", "content": "Hi."}, endless, 7):
        with pytest.raises(jevfold.InputError, match="message 28"):
            loop.compactor.prepare([*loop.history, bad], "one")
    with pytest.raises(jevfold.InputError, match="must be a list"):
        loop.compactor.prepare("Hi.", "one")
    with pytest.raises(jevfold.UsageError, match="conversation"):
        loop.compactor.recall("part0", None)
    assert loop.send() == expected


def chat(loop, turns, surplus=0):
    """Prose alone. Returns the size of each request, as the API counts it."""
    sizes = [None]
    for number in range(turns):
        loop.history.append(user(source(f"asked{number}", 8)))
        request = loop.send(reported_tokens=sizes[-1])
        sizes.append(surplus + jevfold.compact(request, 10**6).stats.tokens_before)
        loop.history.append({"role": "assistant", "content": source(f"said{number}", 8)})
    return sizes[1:]


@pytest.mark.slow
@pytest.mark.parametrize(("functions", "surplus"), [(0, 0), (0, 16_000), (200, 0), (400, 0)])
def test_prose_is_compacted_rarely_and_fits_beside_what_cannot_leave(
    small, compactions, functions, surplus
):
    system = {"role": "system", "content": source("rules", functions) or "Be brief."}
    loop = Loop(small(), history=[system])
    assert max(chat(loop, 60, surplus)) <= 21_600
    assert 3 <= len(compactions) <= 12
    assert not any(done.stats.shortfall for done in compactions)


def test_a_large_system_message_does_not_cost_the_newest_result(small):
    loop = Loop(small(), history=[{"role": "system", "content": source("rules", 200)}])
    loop.turn(*(f"part{n}" for n in range(7)))
    assert rewrites(loop.requests) == [7]
    assert "part6_step_59" in json.dumps(loop.requests[7][-1])


def test_an_absurd_count_from_the_api_does_not_cost_the_conversation(small, compactions):
    chat(Loop(small()), 12, surplus=500_000)
    assert compactions
    assert all(done.stats.target_tokens == 3_000 for done in compactions)


def test_a_system_message_that_grows_counts_at_its_new_size(small, compactions):
    history = [*Loop(small(), "scratch").work(4).history, user("And now?")]
    compactor = small()
    for functions, rounds in (1, 0), (20, 0), (1, 0), (20, 0), (150, 1):
        system = {"role": "system", "content": source("notes", functions)}
        compactor.prepare([system, *history], "one")
        assert len(compactions) == rounds


@pytest.mark.parametrize("name", ["reported_tokens", "model_window_tokens"])
def test_a_count_that_is_no_number_is_refused(small, name):
    with pytest.raises(jevfold.UsageError, match=name):
        small().prepare([user("Hi.")], "one", **{name: "5000"})
