"""Whatever goes wrong, the local judge finishes the job and the report says why."""

import socket
import sys
import time

import pytest

from jevfold import MemoryArchive, compact
from rig.judge_server import Scripted, conversation, nouls

MESSAGES = conversation(30)
TARGET = 4000
FIREWALL = "<!DOCTYPE html><title>Blocked</title><script>track()</script>"
INVALID = {"detail": [{"loc": ["body", "state"], "msg": "Field required", "type": "missing"}]}


def always(*reply):
    return lambda body: Scripted(*reply)


def one_answer(value):
    return nouls(lambda key: value if key == "result_c2" else 0.5)


def assert_falls_back(result, cause):
    local = compact(MESSAGES, TARGET, archive=MemoryArchive())
    assert result.messages == local.messages != MESSAGES
    (warning,) = result.stats.warnings
    assert result.stats.judge == "local"
    assert warning.startswith("the jev judge failed, so the local judge decided: ")
    assert cause in warning and "<" not in warning


@pytest.mark.slow
@pytest.mark.parametrize(
    ("respond", "cause"),
    [
        (always(400, {"detail": {"error_type": "max_tokens_exceeded"}}), "max_tokens_exceeded"),
        (always(401, {"detail": "Invalid key"}), "HTTP 401, the key was refused, Invalid key"),
        (always(404, {}), "HTTP 404, no such route"),
        (always(413, {}), "HTTP 413, the request is too large"),
        (always(422, INVALID), "state: Field required"),
        (always(429, {}), "HTTP 429, its rate limit"),
        (always(529, {}), "HTTP 529, it is overloaded"),
        (always(403, FIREWALL), "HTTP 403, a web page: a firewall"),
        (always(200, FIREWALL), "HTTP 200, a web page: a firewall"),
        (always(200, []), "Invalid response"),
        (always(307, {}, [("location", "/elsewhere")]), "HTTP 307"),
        (one_answer(None), "left result_c2 unanswered"),
        (one_answer(1.7), "1.7, which is no probability"),
        (one_answer(-0.1), "no probability"),
        (one_answer(float("nan")), "result_c2"),
        (one_answer("0.5"), "result_c2"),
    ],
)
def test_an_error_or_a_bad_answer(server, jev, respond, cause):
    server.respond = respond
    assert_falls_back(jev(MESSAGES, TARGET), cause)
    assert {seen.path for seen in server.seen} == {"/v1/systemone"}


def test_a_stall_ends_at_the_deadline(server, jev):
    server.respond = server.stall
    result = jev(MESSAGES, TARGET, deadline_seconds=0.5, timeout_seconds=600)
    assert_falls_back(result, "missed its deadline")


def test_a_stalled_attempt_times_out(server, jev):
    server.respond = server.stall
    assert_falls_back(jev(MESSAGES, TARGET, timeout_seconds=0.1), "timed out")


def test_a_server_that_is_down(jev):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert_falls_back(jev(MESSAGES, TARGET, base_url=url), "Connection error")


@pytest.mark.slow
@pytest.mark.parametrize("status", [429, 529])
def test_retry_after_is_waited_for(server, jev, status):
    answer, moments = server.respond, []

    def respond(body):
        moments.append(time.monotonic())
        return answer(body) if moments[1:] else Scripted(status, {}, [("retry-after", "0.7")])

    server.respond = respond
    stats = jev(conversation(), retries=2).stats
    assert (stats.judge, stats.warnings) == ("jev", ())
    assert moments[1] - moments[0] > 0.6  # longer than the SDK's own first pause


def test_retry_after_beyond_the_deadline_is_not(server, jev):
    server.respond = always(429, {}, [("retry-after", "3600")])
    assert_falls_back(jev(MESSAGES, TARGET, retries=2), "HTTP 429")


def test_the_first_failure_stops_the_other_requests(server, jev):
    server.respond = always(401, {})
    jev(MESSAGES, TARGET, max_questions=2, concurrency=1, retries=2)
    assert len(server.seen) == 1


def test_a_warning_repeats_neither_the_key_nor_control_characters(server, jev, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "plainwords")
    server.respond = always(401, {"detail": "plainwords is unknown\x1b[2J"})
    assert_falls_back(jev(MESSAGES, TARGET), "[masked] is unknown[2J")


def test_limits_that_hold_no_call(server, jev):
    assert_falls_back(jev(MESSAGES, TARGET, max_request_tokens=300), "no room for a call")
    assert not server.seen


def test_the_extra_is_missing(jev, monkeypatch):
    monkeypatch.setitem(sys.modules, "typesafe_sdk", None)
    assert_falls_back(jev(MESSAGES, TARGET), "pip install 'jevfold[jev]'")


def test_the_warning_stays_when_the_local_judge_changes_nothing(server, jev):
    server.respond = always(529, {})
    result = jev(conversation(5))
    assert result.messages == conversation(5)
    assert "HTTP 529" in result.stats.warnings[0]
