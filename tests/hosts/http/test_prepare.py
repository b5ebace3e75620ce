"""The Compactor over HTTP."""

import json
import os
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from jevfold import Compactor, MemoryArchive
from rig.http_server import post, serving
from rig.judge_server import conversation, exchange, output_of
from rig.messages import code, reads, step, user

EXAMPLE = Path(__file__).parents[3] / "examples/http_loop.mjs"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def http(home):
    with serving(home) as client:
        yield client


def play(prepare, turns=24):
    """What is sent on each turn. The API counts a third of the bytes, and 3,000 tokens more."""
    history, sent = [], []
    for turn in range(turns):
        history.append({"role": "user", "content": f"Do step {turn}."})
        reported = len(json.dumps(sent[-1])) // 3 + 3000 if sent else None
        sent.append(prepare(turn, history, reported))
        history += exchange(f"id{turn}", {"command": f"make {turn}"}, output_of(turn, 100))
        history.append({"role": "assistant", "content": "Done."})
    return sent


def test_replicas_in_turn_send_what_one_compactor_sends(http, home):
    one = Compactor(window_tokens=16_000, archive=MemoryArchive())
    alone = play(lambda _, history, count: one.prepare(history, "c", reported_tokens=count))
    with serving(home) as other:

        def prepare(turn, history, count):
            body = {"conversation": "c", "history": history, "window_tokens": 16_000}
            replica = other if turn % 5 == 0 else http
            return post(replica, "/prepare", body | {"reported_tokens": count}).json()["messages"]

        assert play(prepare) == alone
    assert 1 <= sum(later[: len(earlier)] != earlier for earlier, later in pairwise(alone)) <= 8


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses"])
def test_the_declaration_is_the_compactors(http, api):
    expected = Compactor(recall_name="look_back", archive=MemoryArchive()).recall_tool(api)
    assert http.get("/recall-tool", params={"api": api, "name": "look_back"}).json() == expected


def test_a_call_is_answered_refused_or_left_to_the_client(http):
    history = conversation(30, early=exchange("long", {"command": "ls"}, output_of(7, 3000)))
    body = {"history": history, "config": {"target_tokens": 3000}}
    reply = post(http, "/compact", body).json()
    (decision,) = (d for d in reply["decisions"] if d["call_id"] == "long")
    id = decision["archived"][-1]["id"]

    def answer(name, **arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"type": "function", "id": "c1", "function": function}
        asked = {"conversation": reply["conversation"], "call": call}
        return post(http, "/answer", asked).json()["result"]

    page = answer("recall", query=id)
    assert page["tool_call_id"] == "c1" and "next page" in page["content"]
    assert output_of(7, 1) in page["content"] and len(page["content"]) < 29_000
    marker = f"[jevfold {id}: 2 of 3000 lines]"
    assert id in answer("Write", file_path="a.py", content=f"x = 1\n{marker}\n")["content"]
    assert answer("Write", file_path="a.py", content="x = 1\n") is None


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/prepare", {"history": []}, "conversation"),
        ("/prepare", {"conversation": "c" * 201, "history": []}, "200"),
        ("/prepare", {"conversation": "c", "history": [], "window_tokens": 5}, "window_tokens"),
        ("/prepare", {"conversation": "c", "history": [], "workspace": "."}, "workspace"),
        ("/prepare", {"conversation": "c", "history": [], "config": {"judge": "jev"}}, "judge"),
        ("/prepare", {"conversation": "c", "history": [5]}, "message 0"),
        ("/answer", {"conversation": "c", "call": {"type": "tool_use"}}, "id"),
    ],
)
def test_a_bad_request_gets_its_cause(http, path, body, cause):
    response = post(http, path, body)
    assert response.status_code == 422 and cause in response.json()["error"]


def test_an_unknown_api_is_named(http):
    response = http.get("/recall-tool?api=other")
    assert response.status_code == 422 and "openai-chat" in response.json()["error"]


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_the_node_example_compacts_and_recalls(http):
    environment = os.environ | {"JEVFOLD_URL": str(http.base_url).rstrip("/")}
    done = subprocess.run(["node", EXAMPLE], env=environment, capture_output=True, text=True)
    assert "Compacted" in done.stdout, done.stderr
    assert done.stdout.endswith("From the archive: order 1150 was taken by host web2.\n")


def test_recall_gives_only_what_the_prepared_history_still_holds(http):
    def found_after(output):
        history = [user("Go."), *step("Bash", output, id="env", command="env"), *work]
        post(http, "/prepare", {"conversation": "scrubbed", "history": history, "force": True})
        return post(http, "/recall", {"conversation": "scrubbed", "query": "PAY_TOKEN"}).text

    work = reads(20)
    assert "sk_example" in found_after(f"{code('setting', 300)}\nPAY_TOKEN=sk_example")
    assert "sk_example" not in found_after("[removed]")


@pytest.mark.parametrize(
    ("facts", "compacts"),
    [
        ({"model": "claude-opus-5-6", "idle_seconds": 600}, True),
        ({"model": "claude-opus-5-6", "idle_seconds": 600, "cache_seconds": 3600}, False),
        ({"model": "deepseek-chat", "idle_seconds": 600}, False),
    ],
)
def test_a_history_whose_cache_has_expired_is_compacted_early(http, facts, compacts):
    history = [user("Read them."), *reads(20), user("I am back.")]
    body = {"conversation": str(facts), "history": history, "window_tokens": 100_000}
    assert bool(post(http, "/prepare", body | facts).json()["compaction"]) == compacts
