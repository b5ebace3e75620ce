"""Tenants, the bounded queue, metrics, the log, readiness and stopping."""

import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest
from prometheus_client.parser import text_string_to_metric_families

from jevfold import SqliteArchive, cli
from jevfold.hosts.serving.access import Access
from jevfold.hosts.serving.backlog import Backlog
from jevfold.hosts.serving.replies import Refusal, crash
from jevfold.hosts.serving.tenants import read_tokens
from rig.http_server import JEVFOLD, post, serving
from rig.judge_server import conversation, exchange, output_of

ACME, ACME_NEW, ACME_LABS, OTHER = (f"{n}-token-0123456789" for n in ("a", "b", "c", "d"))
TENANTS = f'acme = ["{ACME}", "{ACME_NEW}"]\nacme-labs = "{ACME_LABS}"\nother = "{OTHER}"\n'
LARGE = {"history": conversation(30), "config": {"target_tokens": 3000}}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("served")
    (home / "tenants.toml").write_text(TENANTS)
    return home


@pytest.fixture(scope="module")
def http(home):
    with serving(home, "--tenants", "tenants.toml", "--max-queue", "4") as client:
        yield client


def fold(http, token, name, word):
    history = conversation(30, early=exchange("own", {"command": "ls"}, output_of(word, 400)))
    body = LARGE | {"history": history, "conversation": name, "force": True}
    assert post(http, "/prepare", body, token).json()["compaction"]


def search(http, token, name, query):
    return post(http, "/recall", {"conversation": name, "query": query}, token)


def metric(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and s.labels == labels)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def half_sent(http, token=""):
    """A request that stays under way until the caller finishes it, which gives the status."""
    body, before = json.dumps(LARGE).encode(), metric(http, "jevfold_queued_requests")
    with closing(HTTPConnection("127.0.0.1", http.base_url.port)) as connection:
        headers = {"authorization": f"Bearer {token}", "content-length": str(len(body))}
        connection.request("POST", "/compact", body[:100], headers)
        wait_until(lambda: metric(http, "jevfold_queued_requests") > before)
        yield lambda: connection.send(body[100:]) or connection.getresponse().status


def test_one_name_under_two_tenants_shares_nothing(http):
    fold(http, ACME, "chat-1", "walrus")
    held, unknown = (search(http, OTHER, name, "walrus") for name in ("chat-1", "chat-none"))
    assert (held.status_code, held.text) == (unknown.status_code, unknown.text)
    fold(http, OTHER, "chat-1", "heron")
    found = search(http, ACME_NEW, "chat-1", "walrus").json()["text"]
    assert "walrus line" in found
    for query in ("walrus", re.search(r"\b[0-9a-z]{10}\b(?= \()", found)[0]):
        for name in ("chat-1", "tenant:acme/http:chat-1", "../acme/chat-1"):
            assert "walrus line" not in search(http, OTHER, name, query).text
    assert post(http, "/forget", {"conversation": "chat-1"}, OTHER).json() == {"forgotten": 1}
    assert search(http, OTHER, "chat-1", "heron").status_code == 404
    assert "walrus line" in search(http, ACME, "chat-1", "walrus").text


def test_another_tenants_handle_is_like_a_made_up_one(http):
    handle = post(http, "/compact", LARGE, ACME).json()["conversation"]
    assert search(http, ACME, handle, "step").is_success
    theirs, made_up = (search(http, OTHER, h, "step") for h in (handle, "http-" + "1" * 32))
    assert (theirs.status_code, theirs.text) == (404, made_up.text)


def test_a_tenant_is_forgotten_whole_and_alone(http, home):
    fold(http, ACME, "one", "narwhal")
    fold(http, ACME, "two", "narwhal")
    fold(http, ACME_LABS, "one", "plover")
    assert post(http, "/forget-tenant", {"tenant": "acme"}, ACME_LABS).status_code == 422
    assert post(http, "/forget-tenant", {"tenant": "acme"}, ACME).json()["forgotten"] >= 2
    assert not [c for c in SqliteArchive(home).conversations() if "acme/" in c.name]
    assert b"narwhal" not in (home / "archive.sqlite3").read_bytes()
    assert "plover line" in search(http, ACME_LABS, "one", "plover").text


def test_a_busy_tenant_gets_429_and_a_full_server_503(http):
    def status(token):
        response = post(http, "/compact", {"history": []}, token)
        assert response.is_success or response.headers["retry-after"] == "1"
        return response.status_code

    with half_sent(http, ACME) as finish, half_sent(http, ACME):
        assert (status(ACME), status(OTHER)) == (429, 200)
        with half_sent(http, OTHER), half_sent(http, OTHER):
            assert status(ACME_LABS) == 503 and http.get("/ready").is_success
        assert finish() == 200
    wait_until(lambda: metric(http, "jevfold_queued_requests") == 0)
    assert metric(http, "jevfold_queued_bytes") == 0 and status(ACME) == 200


def test_the_bytes_that_wait_are_bounded():
    backlog = Backlog(100, most_body_bytes=10)
    for _ in range(8):
        backlog.enter("")
        backlog.add_bytes("", 10)
    with pytest.raises(Refusal, match="too many"):
        backlog.add_bytes("", 1)
    backlog.leave("", 10)
    backlog.add_bytes("", 10)


def test_metrics_and_log_count_requests_and_hold_no_text(http):
    before = metric(http, "jevfold_requests_total", route="prepare", status="200")
    compactions = metric(http, "jevfold_compactions_total")
    fold(http, OTHER, "name-ibex", "ibex")
    search(http, OTHER, "name-ibex", "ibex")
    post(http, "/compact", {"history": [{"role": "ibex"}]}, OTHER)
    post(http, "/ibex?ibex", {}, "ibex")
    assert metric(http, "jevfold_requests_total", route="prepare", status="200") == before + 1
    assert metric(http, "jevfold_compactions_total") == compactions + 1
    wait_until(lambda: '"status": 401' in "".join(http.log))
    lines = [line for line in map(json.loads, http.log) if line["route"] != "metrics"][-4:]
    assert [(line["route"], line["status"], line.get("tenant")) for line in lines] == [
        ("prepare", 200, "other"),
        ("recall", 200, "other"),
        ("compact", 422, "other"),
        ("other", 401, None),
    ]
    assert lines[0]["tokens_before"] > 3000 >= lines[0]["tokens_after"]
    page = http.get("/metrics").text
    assert not re.search("ibex|token-0123", page + "".join(http.log)) and "acme" not in page


def test_a_crash_is_named_without_its_message():
    with pytest.raises(KeyError) as raised:
        {}["some private words"]
    reply = crash(raised.value)
    assert reply.status == 500 and "KeyError at test_operation.py" in reply.fault
    assert "private" not in reply.fault and b"private" not in reply.body


@pytest.mark.slow
def test_a_tenant_is_not_told_where_a_failing_archive_is(tmp_path):
    (tmp_path / "tenants.toml").write_text(f'acme = "{ACME}"')
    (tmp_path / "archive.sqlite3").write_text("damaged" * 100)
    call = {"type": "tool_use", "id": "c", "name": "recall", "input": {"query": "words"}}
    bodies = {"/prepare": {"history": []}, "/recall": {"query": "words"}, "/answer": {"call": call}}
    with serving(tmp_path, "--tenants", "tenants.toml") as http:
        for path, body in bodies.items():
            response = post(http, path, body | {"conversation": "one"}, ACME)
            assert response.status_code == 503 and "archive.sqlite3" not in response.text
    assert sum("archive.sqlite3" in line for line in http.log) == len(bodies)


@pytest.mark.slow
def test_readiness_follows_the_archive(tmp_path):
    with serving(tmp_path) as http:
        assert http.get("/ready").is_success
        (tmp_path / "archive.sqlite3").write_text("damaged" * 100)
        assert http.get("/ready").status_code == 503 and http.get("/health").is_success
        wait_until(lambda: "is damaged" in "".join(http.log))
        (tmp_path / "archive.sqlite3").unlink()
        assert http.get("/ready").is_success


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("send", ["kill", "killpg"])  # systemd signals the workers too
def test_sigterm_finishes_what_is_under_way_and_exits_with_0(tmp_path, send):
    with serving(tmp_path) as http, half_sent(http) as finish:
        getattr(os, send)(http.process.pid, signal.SIGTERM)
        wait_until(lambda: is_refused(http.base_url.port))
        assert finish() == 200 and http.process.wait(60) == 0
    assert json.loads(http.log[-1])["route"] == "compact"
    with closing(sqlite3.connect(tmp_path / "archive.sqlite3")) as archive:
        assert archive.execute("SELECT count(*) FROM links").fetchone()[0] > 10


def is_refused(port):
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.connect()
        except ConnectionError:
            return True
    return False


@pytest.mark.slow
def test_a_log_that_nobody_reads_stops_nothing():
    command = [*JEVFOLD, "serve", "--port", "0", "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            port = int(re.search(rb":(\d+) ", process.stderr.readline())[1])
            with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                for _ in range(1000):  # twice what a pipe holds
                    connection.request("GET", "/health")
                    assert b"ok" in connection.getresponse().read()
        finally:
            process.terminate()
        assert process.wait(60) == 0 or os.name != "posix"


def test_the_proxys_token_is_never_taken_from_authorization():
    access = Access({ACME: "acme"}, takes_bearer=False)
    assert access.tenant_of({"x-jevfold-token": ACME, "authorization": "Bearer sk-1"}) == "acme"
    with pytest.raises(Refusal, match="X-Jevfold-Token"):
        access.tenant_of({"authorization": f"Bearer {ACME}"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_tenants_file_may_be_saved_by_any_editor(tmp_path, encoding):
    (file := tmp_path / "tenants.toml").write_text(TENANTS, encoding, newline="\r\n")
    assert read_tokens("own", file) == {
        "own": "",
        ACME: "acme",
        ACME_NEW: "acme",
        ACME_LABS: "acme-labs",
        OTHER: "other",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nobody yet", "names no tenant"),
        (f'a = "{ACME}"\nb = "{ACME}"', "same token"),
        (f'"a/b" = "{ACME}"', "a name has"),
        (f'{ACME} = "acme"', "16 to 512"),
        ("a = []", "16 to 512"),
        (f"a = {ACME}", "line 1"),
    ],
)
def test_a_bad_tenants_file_is_refused_without_showing_a_token(tmp_path, capsys, text, cause):
    (tmp_path / "tenants.toml").write_text(text)
    assert cli.run(["serve", "--port", "0", "--tenants", "tenants.toml"]) == 2
    error = capsys.readouterr().err
    assert cause in error and ACME not in error
