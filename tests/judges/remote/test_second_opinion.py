import pytest

from jevfold import MemoryArchive, compact
from jevfold.settings.home import data_folder
from rig.judge_server import Scripted, chat, conversation

MESSAGES = conversation(30)


@pytest.fixture
def second(server):
    def second(target=None, judge="rules", **settings):
        settings = {"second_opinion": {"base_url": f"{server.url}/v1"} | settings}
        return compact(MESSAGES, target, archive=MemoryArchive(), judge=judge, settings=settings)

    return second


def alone(target=None, judge="rules"):
    return compact(MESSAGES, target, archive=MemoryArchive(), judge=judge)


def steps_asked(server):
    questions = (seen.body["messages"][-1]["content"] for seen in server.seen)
    return [int(question.split("command=job ")[1].split()[0]) for question in questions]


def test_only_doubtful_units_are_asked_and_the_verdicts_decide(server, second):
    before = alone().decisions
    doubtful = [d.unit for d in before if d.kind == "call" and 0.4 <= d.score <= 0.6]
    assert 2 < len(doubtful) < 30
    wanted, unwanted = doubtful[:2]
    server.respond = chat(lambda text: '{"answer": "yes"}' if f"job {wanted}\n" in text else "No.")
    after = second(max_questions=99).decisions
    assert sorted(steps_asked(server)) == doubtful
    assert [before[wanted].action, before[unwanted].action] == ["fold", "fold"]
    assert [after[wanted].action, after[unwanted].action] == ["keep", "drop"]
    assert "second opinion: not needed" in after[unwanted].reason
    assert all(
        a.action == b.action for a, b in zip(after, before, strict=True) if a.unit not in doubtful
    )


def test_the_request_is_repeatable(server, second, monkeypatch):
    monkeypatch.setenv("STUDIO_KEY", "key-for-a-test")
    second(seed=7, model="small", api_key_env="STUDIO_KEY", max_questions=1)
    (seen,) = server.seen
    assert seen.path == "/v1/chat/completions"
    assert seen.headers["authorization"] == "Bearer key-for-a-test"
    assert [seen.body[key] for key in ("temperature", "seed", "model")] == [0, 7, "small"]


@pytest.mark.parametrize("judge", ["local", "rules"])
def test_units_at_a_targets_cutoff_are_asked_and_the_target_holds(server, second, judge):
    server.respond = chat("yes")
    result = second(6000, judge, low=0.999, high=0.999, near_cutoff=2)
    assert 2 <= len(steps_asked(server)) <= 4
    assert result.stats.tokens_after <= 6000
    assert result.messages != alone(6000, judge).messages


def test_verdicts_are_cached_without_their_text(server, second):
    first = second(max_questions=3)
    server.respond = chat("yes")
    assert second(max_questions=3).messages == first.messages
    assert len(server.seen) == 3
    assert b"job" not in (data_folder() / "verdicts.sqlite3").read_bytes()
    assert second(max_questions=3, model="other").messages != first.messages


def test_the_cache_is_bounded_and_can_be_off_or_broken(server, second):
    second(max_questions=3, cache_entries=0)
    assert not data_folder().exists()
    second(max_questions=3, cache_entries=2)
    second(max_questions=3, cache_entries=2)
    assert len(server.seen) == 3 + 3 + 1
    (data_folder() / "verdicts.sqlite3").write_text("damaged" * 100)
    assert second(max_questions=3).stats.warnings == ()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        *((Scripted(status, {}), f"HTTP {status}") for status in (401, 413, 422, 429, 529)),
        (Scripted(200, "<html>Sign in</html>"), "a firewall"),
        (Scripted(200, {"choices": []}), "no chat completion"),
        (chat("Nothing is certain")({}), "neither yes nor no"),
        (chat(None)({}), "neither yes nor no"),
    ],
)
def test_a_failure_leaves_the_first_judges_ranking(server, second, reply, cause):
    server.respond = lambda body: reply
    result = second()
    assert result.messages == alone().messages
    assert "the rules judge alone decided" in result.stats.warnings[0]
    assert cause in result.stats.warnings[0]


def test_at_the_deadline_the_verdicts_so_far_count(server, second):
    second(max_questions=2)
    server.respond = server.stall
    result = second(max_questions=5, deadline_seconds=0.3)
    assert "3 of 5 doubtful units: it missed its deadline" in result.stats.warnings[0]
    assert sum("second opinion" in decision.reason for decision in result.decisions) == 2
