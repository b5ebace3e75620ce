import asyncio
import json
import threading

import pytest

from jevfold import MemoryArchive, UsageError, compact, estimate_tokens
from rig.judge_server import conversation, exchange, nouls, output_of


def by_step(result):
    return {int(d.call_id[2:]): d for d in result.decisions if d.kind == "call"}


def asked(server):
    return sorted(key for seen in server.seen for key in seen.body["questions"])


def questions_for(units):
    return sorted(f"{subject}_c{unit}" for unit in units for subject in ("call", "result"))


def tokens_of(value):
    return estimate_tokens(json.dumps(value, ensure_ascii=False))


def test_the_threshold_keeps_both_or_the_call_and_a_head_or_neither(server, jev):
    chances = {"result_c2": 0.5, "call_c4": 0.5, "result_c4": 0.49, "call_c6": 0.49}
    server.respond = nouls(lambda key: chances.get(key, 0))
    result = jev(conversation())
    steps = by_step(result)
    assert [steps[step].action for step in (2, 4, 6)] == ["keep", "fold", "drop"]
    assert (result.stats.judge, result.stats.warnings) == ("jev", ())
    assert "the call matters: 0.50; its result is needed: 0.49" in steps[4].reason

    head = steps[4].excerpts[-1]
    assert head.kept == ((1, 8),)
    assert len(output_of(4, 8)) <= 300 < len(output_of(4, 9))
    assert result.recall(head.id) == output_of(4)
    assert "job 6" in json.dumps(result.messages)
    assert result.recall(steps[6].excerpts[-1].id) == output_of(6)


def test_the_request_follows_the_protocol_and_spares_the_newest_six(server, jev, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "key-for-a-test")
    steps = by_step(jev(conversation()))
    (seen,) = server.seen
    assert (seen.path, seen.headers["authorization"]) == ("/v1/systemone", "Bearer key-for-a-test")
    assert seen.body["model"] == "jev-latest"
    assert seen.body["state"]["goal"] == ["Make the export job finish."]
    assert asked(server) == questions_for(range(1, 8))
    question = seen.body["questions"]["result_c3"]
    assert question["type"] == "noul"
    assert all(text in question["instructions"] for text in ("c3", "3 line 0 ", "3 line 59 "))
    assert [step for step in steps if steps[step].action == "keep"] == [8, 9, 10]


def test_pins_are_settings_and_with_nothing_to_ask_nothing_is_sent(server, jev):
    assert jev(conversation(3)).stats.calls_kept == 3
    assert not server.seen
    jev(conversation(), pin_first=4, pin_newest=2)
    assert asked(server) == questions_for(range(3, 10))


@pytest.mark.slow
def test_under_a_target_the_probabilities_rank_the_calls(server, jev):
    chances = {"result_c3": 0.4, "result_c12": 0.3, "result_c7": 0.2}
    server.respond = nouls(lambda key: chances.get(key, 0.01))
    kept = []
    for target in range(1500, 6000, 300):
        result = jev(conversation(20), target, pin_newest=0)
        assert result.stats.tokens_after <= target
        kept.append(tuple(n for n in (3, 12, 7) if by_step(result)[n].action == "keep"))
    assert {(3,), (3, 12), (3, 12, 7)} <= set(kept) <= {(), (3,), (3, 12), (3, 12, 7)}


def test_a_target_is_met_although_the_judge_wants_everything(server, jev):
    server.respond = nouls(lambda key: 1)
    stats = jev(conversation(20), 2000).stats
    assert (stats.judge, stats.shortfall) == ("jev", None)
    assert stats.tokens_after <= 2000


def wordy(steps):
    said = "I will look at the next part now. " * 40
    messages = [{"role": "user", "content": "Make the export job finish."}]
    for step in range(steps):
        messages += exchange(f"id{step}", {"command": "run it " * 120}, output_of(step), said)
    return messages


@pytest.mark.slow
def test_the_state_shrinks_by_stages_and_only_as_far_as_needed(server, jev):
    def state_within(most):
        server.seen.clear()
        jev(wordy(20), max_state_tokens=most)
        (state,) = {json.dumps(seen.body["state"]) for seen in server.seen}
        assert tokens_of(json.loads(state)) <= most
        return json.loads(state)["history"]

    def stage(history):
        oldest_said, oldest_call = history[1:3]
        if isinstance(oldest_said, str):
            return "texts left out"
        if isinstance(oldest_call, str):
            return "calls on one line"
        if "more characters" in oldest_said["agent"]:
            return "texts abridged" if "look" in oldest_said["agent"] else "texts hidden"
        return f"inputs of {len(oldest_call['input'].split(' [')[0])}"

    stages, most = [], 25_000
    while not stages or stages[-1] != "texts left out":
        history = state_within(most)
        assert history[0] == {"user": "Make the export job finish."}
        assert "look" in history[-2]["agent"]
        assert not stages or tokens_of(history) > 0.75 * most
        stages.append(stage(history))
        most = int(min(most, tokens_of(history) * 1.3) * (0.93 if most < 3000 else 0.9))
    assert list(dict.fromkeys(stages)) == [
        "inputs of 848",
        "inputs of 200",
        "inputs of 60",
        "texts abridged",
        "texts hidden",
        "calls on one line",
        "texts left out",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    "limits",
    [
        {"max_state_tokens": 1200, "max_request_tokens": 3000},
        {"max_state_tokens": 1200, "max_questions": 6},
        {"max_request_bytes": 5000},
    ],
)
def test_a_large_history_is_judged_in_windows_within_the_limits(server, jev, limits):
    assert jev(conversation(120), **limits).stats.warnings == ()
    assert asked(server) == questions_for(range(1, 118))
    assert len({json.dumps(seen.body["state"]) for seen in server.seen}) > 1
    for seen in server.seen:
        state, questions = seen.body["state"], seen.body["questions"]
        assert tokens_of(state) <= limits.get("max_state_tokens", 25_000)
        assert tokens_of(seen.body) <= limits.get("max_request_tokens", 30_000)
        assert len(seen.data) <= limits.get("max_request_bytes", 10**9)
        assert len(questions) <= limits.get("max_questions", 800)
        shown = json.dumps(state["history"])
        assert all(f'"{key.split("_")[1]}' in shown for key in questions)
        assert "export job" in shown and "job 120" in shown


def test_requests_run_together_up_to_the_cap(server, jev):
    answer, together, running, peak = server.respond, threading.Barrier(3), [], []

    def respond(body):
        running.append(body)
        together.wait(10)
        peak.append(len(running))
        together.wait(10)
        running.pop()
        return answer(body)

    server.respond = respond
    assert jev(conversation(12), max_questions=2, concurrency=3).stats.warnings == ()
    assert peak == [3] * 9


def test_each_endpoint_has_its_own_limits_model_and_key(server, jev, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "not-for-this-endpoint")
    endpoints = {"ollama": {"max_questions": 4}, "other": {"base_url": server.url, "model": "x"}}
    jev(conversation(), endpoint="ollama", endpoints=endpoints)
    assert [len(seen.body["questions"]) for seen in server.seen] == [4, 4, 4, 2]
    assert server.seen[0].body["model"] == "nimble"
    assert server.seen[0].headers["authorization"] == "Bearer none"


def test_it_works_inside_a_running_event_loop_and_with_odd_text(server, jev):
    odd = exchange("id0", {"command": "echo \ud83d"}, "日本語\ud83d\x00" * 500, "a \udc00")

    async def main():
        return jev(conversation(early=odd))

    assert asyncio.run(main()).stats.judge == "jev"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("threshold", 1.5),
        ("concurrency", 0),
        ("endpoint", "nowhere"),
        ("base_url", "file:///etc/hosts"),
        ("base_url", "http://me:hunter22@127.0.0.1"),
    ],
)
def test_a_bad_setting_is_named(key, value):
    with pytest.raises(UsageError, match=f"jev.{key}") as raised:
        compact([], archive=MemoryArchive(), settings={"jev": {key: value}})
    assert "hunter22" not in str(raised.value)
