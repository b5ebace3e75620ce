import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import jsonschema
import pytest

from jevfold import MemoryArchive, SqliteArchive, cli, compact
from jevfold.hosts.serving.access import Access
from jevfold.hosts.serving.replies import Refusal
from rig.http_server import post, serving
from rig.judge_server import conversation, exchange, output_of

pytestmark = pytest.mark.slow

HISTORY = conversation(30)
REQUEST = {"history": HISTORY, "config": {"target_tokens": 3000}}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def http(home):
    with serving(home, "--max-body-mb", "3") as client:
        yield client


def recall(http, handle, query, **more):
    return post(http, "/recall", {"conversation": handle, "query": query} | more)


def result_id(reply, call_id):
    (decision,) = (d for d in reply["decisions"] if d["call_id"] == call_id)
    return next(piece["id"] for piece in decision["archived"] if piece["name"] == "result")


def test_it_compacts_as_the_library_does_and_the_same_way_each_time(http):
    first, second = (post(http, "/compact", REQUEST).json() for _ in range(2))
    library = compact(HISTORY, 3000, archive=MemoryArchive())
    assert first["history"] == second["history"] == library.messages != HISTORY
    assert first["stats"]["tokens_after"] == library.stats.tokens_after
    assert [d["action"] for d in first["decisions"]] == [d.action for d in library.decisions]
    assert first["conversation"] != second["conversation"]


def test_recall_by_id_by_lines_and_by_words(http):
    reply = post(http, "/compact", REQUEST).json()
    handle, id = reply["conversation"], result_id(reply, "id2")
    assert recall(http, handle, id).json() == {"text": output_of(2)}
    assert recall(http, handle, id, lines=1).json()["text"].strip() == output_of(2, 1)
    assert id in recall(http, handle, "step 2 line 31").json()["text"]
    assert recall(http, handle, id, lines="x").status_code == 422


def test_a_later_round_reaches_the_earlier_originals(http):
    first = post(http, "/compact", REQUEST).json()
    history = first["history"] + exchange("new", {"command": "ls"}, output_of(99, 500))
    more = REQUEST | {"history": history, "conversation": first["conversation"]}
    second = post(http, "/compact", more).json()
    assert second["conversation"] == first["conversation"]
    for id, text in [(result_id(first, "id2"), (2,)), (result_id(second, "new"), (99, 500))]:
        assert recall(http, second["conversation"], id).json()["text"] == output_of(*text)


def test_no_request_reaches_another_conversation(http, home):
    theirs = post(http, "/compact", REQUEST).json()
    id = result_id(theirs, "id2")
    pasted = {"history": theirs["history"], "config": {"target_tokens": 1500}}
    ours = post(http, "/compact", pasted).json()["conversation"]
    assert "step 2 line 31" not in recall(http, ours, id).text
    assert "step 2 line 31" not in recall(http, ours, "step 2 line 31").text

    owners = compact(HISTORY, 3000, archive=SqliteArchive(home))
    for handle, status in ((owners.conversation, 404), (None, 422), ("", 422)):
        assert recall(http, handle, id).status_code == status
    stolen = REQUEST | {"conversation": owners.conversation}
    assert post(http, "/compact", stolen).status_code == 422


def test_a_handle_that_was_never_issued_is_refused(http):
    issued = post(http, "/compact", {"history": []}).json()["conversation"]
    mistyped = issued[:5] + ("1" if issued[5] == "0" else "0") + issued[6:]
    for handle in ("http-" + "0" * 32, mistyped):
        for path, body in [
            ("/compact", REQUEST),
            ("/prepare", REQUEST),
            ("/recall", {"query": "step"}),
            ("/answer", {"call": {}}),
        ]:
            response = post(http, path, body | {"conversation": handle})
            assert response.status_code == 404 and "did not issue" in response.json()["error"]


def test_a_handle_works_on_another_replica_before_anything_is_archived(http, home):
    with serving(home) as other:
        handle = post(other, "/compact", {"history": []}).json()["conversation"]
    reply = post(http, "/compact", REQUEST | {"conversation": handle}).json()
    assert recall(http, handle, result_id(reply, "id2")).json()["text"] == output_of(2)


def test_a_handle_of_the_first_release_still_works(http, home):
    handle = "http-9d41c07be2a85f3610c4de7a52b9f803"
    earlier = compact(HISTORY, 3000, conversation=handle, archive=SqliteArchive(home))
    later = REQUEST | {"history": earlier.messages, "conversation": handle}
    assert post(http, "/compact", later).json()["conversation"] == handle
    assert "step 2 line 31" in recall(http, handle, "step 2 line 31").json()["text"]


@pytest.mark.parametrize(
    "output", [output_of(7, 3000), "é\ud83d" * 40_000], ids=["lines", "one line"]
)
def test_pages_join_to_the_exact_original(http, output):
    history = conversation(30, early=exchange("long", {"command": "ls"}, output))
    reply = post(http, "/compact", REQUEST | {"history": history}).json()
    asked, pages = (reply["conversation"], result_id(reply, "long")), [{"next_lines": ""}]
    while (lines := pages[-1]["next_lines"]) is not None:
        pages.append(recall(http, *asked, lines=lines, paged=True).json())
    texts = [page["text"] for page in pages[1:]]
    assert "".join(texts) == output and len(texts) > 2
    assert max(len(text.encode(errors="surrogatepass")) for text in texts) <= 28_000


def test_an_unknown_id_is_not_found(http):
    handle = post(http, "/compact", {"history": []}).json()["conversation"]
    response = recall(http, handle, result_id(post(http, "/compact", REQUEST).json(), "id2"))
    assert response.status_code == 404 and "has the id" in response.json()["error"]


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"judge": "jev"}, "judge"),
        ({"jev": {"base_url": "http://127.0.0.1:9"}}, "jev"),
        ({"second_opinion.base_url": "http://127.0.0.1:9"}, "second_opinion"),
        ({"archive": {"path": "elsewhere"}}, "archive"),
        ({"local": {"model": "model.json"}}, "local.model"),
        ({"profile": "../settings"}, "profile"),
        ({"profile": "x", "profiles": {"x": {"local": {"model": "model.json"}}}}, "model"),
        ({"target_token": 5}, "target_token"),
        ({"target_tokens": -5}, "target_tokens"),
    ],
)
def test_config_names_no_endpoint_no_file_and_nothing_unknown(http, config, named):
    # With no history, even a broken check would give a remote judge nothing to send.
    response = post(http, "/compact", {"history": [], "config": config})
    assert response.status_code == 422 and named in response.json()["error"]


BAD_BODIES = {
    "empty": (b"", 400, "not JSON"),
    "cut": (b'{"history": [', 400, "not JSON"),
    "binary": (b"\x80\x81\x82\x83", 400, "not JSON"),
    "nan": (b'{"history": [NaN]}', 400, "NaN"),
    "huge number": (b'{"history": [1e999]}', 400, "1e999"),
    "list": (b"[]", 422, "history"),
    "missing": (b"{}", 422, "history"),
    "text": (b'{"history": "hello"}', 422, "history"),
    "extra": (b'{"history": [], "archive": "x"}', 422, "archive"),
    "odd key": (b'{"history": [], "\\ud800": 1}', 422, "unicode"),
    "message": (b'{"history": [5]}', 422, "0"),
    "deep": (b"[" * 100_000, 422, "nested"),
    "large": (b" " * 3_000_001, 413, "3,000,000"),
}


@pytest.mark.parametrize(("body", "status", "cause"), BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_body_gets_its_cause(http, body, status, cause):
    response = http.post("/compact", content=body)
    assert response.status_code == status and cause in response.json()["error"]


def test_a_body_of_unstated_length_is_limited_too(http):
    assert http.post("/compact", content=(b" " * 100_000 for _ in range(31))).status_code == 413


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_saved_file_can_be_posted_as_it_is(http, encoding):
    history = [{"role": "user", "content": "日本語"}]
    data = json.dumps({"history": history}, ensure_ascii=False).encode(encoding)
    assert http.post("/compact", content=data).json()["history"] == history


def test_a_lone_surrogate_comes_back_exactly(http):
    output = f"{output_of(0)}\ud83d"
    history = conversation(30, early=exchange("odd", {"command": "ls"}, output))
    reply = post(http, "/compact", REQUEST | {"history": history}).json()
    assert recall(http, reply["conversation"], result_id(reply, "odd")).json()["text"] == output


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:1"}, 200),
        ({"host": "[::1]:1", "origin": "http://[::1]:1"}, 200),
        ({"host": "site.example"}, 403),
        ({"host": "localhost.site.example"}, 403),
        ({"host": "site.example@localhost"}, 403),
        ({"host": "192.0.2.1"}, 403),
        ({"host": "["}, 403),
        ({"origin": "https://site.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(http, headers, status):
    assert http.get("/health", headers=headers).status_code == status
    assert http.post("/compact", json={"history": []}, headers=headers).status_code == status


def test_beyond_loopback_an_address_is_its_own_and_a_name_is_not():
    access = Access({"secret": ""}, is_public=True)
    access.check_source({"host": "192.0.2.1:3456"})
    with pytest.raises(Refusal, match="Host"):
        access.check_source({"host": "site.example"})


def test_a_token_guards_every_route_that_holds_data(tmp_path):
    with serving(tmp_path, "--allow-host", "Fold.example", JEVFOLD_TOKEN="a-secret") as http:
        assert http.get("/health", headers={"host": "fold.example"}).json()["status"] == "ok"
        for path in ("/compact", "/prepare", "/answer", "/recall", "/forget"):
            for given in (b"", b"Bearer wrong", b"Basic a-secret", b"Bearer \xff"):
                assert http.post(path, headers={"authorization": given}).status_code == 401
        assert http.get("/docs").is_success and http.get("/openapi.json").is_success
        headers = {"authorization": "Bearer a-secret"}
        assert http.post("/compact", json={"history": []}, headers=headers).status_code == 200


def test_it_will_not_listen_elsewhere_without_a_token(capsys, monkeypatch):
    monkeypatch.delenv("JEVFOLD_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    assert cli.run(["serve", "--host", "0.0.0.0"]) == 2
    assert "JEVFOLD_TOKEN" in capsys.readouterr().err


def test_a_port_in_use_is_named(http, capsys):
    assert cli.run(["serve", "--port", str(http.base_url.port)]) == 1
    assert f"port {http.base_url.port}" in capsys.readouterr().err


def test_sixteen_clients_lose_nothing(http):
    def client(number):
        output = output_of(f"of client {number}", 400)
        history = conversation(10, early=exchange("own", {"command": "ls"}, output))
        reply = post(http, "/compact", REQUEST | {"history": history}).json()
        return recall(http, reply["conversation"], result_id(reply, "own")).json()["text"] == output

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(client, range(32)))


def test_small_requests_pass_large_ones_that_wait(http, home):
    """The large ones need the archive, which is kept from being written until the end."""
    post(http, "/compact", REQUEST)
    large = json.dumps(REQUEST | {"history": conversation(450)})
    assert len(large) > 1_000_000
    waiting = [HTTPConnection("127.0.0.1", http.base_url.port) for _ in range(4)]
    with closing(sqlite3.connect(home / "archive.sqlite3")) as lock:
        lock.execute("BEGIN IMMEDIATE")
        for connection in waiting:
            connection.request("POST", "/compact", large)
        for _ in range(5):
            assert http.post("/compact", json={"history": HISTORY[:3]}, timeout=30).is_success
    for connection in waiting:
        with closing(connection):
            assert connection.getresponse().status == 200


def test_it_survives_its_workers_and_they_do_not_survive_it(tmp_path):
    with serving(tmp_path) as http:
        assert post(http, "/compact", REQUEST).is_success
        children = Path(f"/proc/{http.process.pid}/task/{http.process.pid}/children")
        if not children.exists():
            pytest.skip("needs Linux's list of a process's children")
        pids = children.read_text().split()
        workers = [
            pid for pid in pids if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
        ]
        assert workers
        for pid in workers:
            os.kill(int(pid), signal.SIGKILL)
        assert post(http, "/compact", REQUEST).is_success
        http.process.kill()


def test_an_archive_that_cannot_be_written_is_an_error(tmp_path):
    (tmp_path / "archive.sqlite3").write_text("damaged" * 100)
    with serving(tmp_path) as http:
        response = post(http, "/compact", REQUEST)
    assert response.status_code == 503 and "damaged" in response.json()["error"]


def test_the_examples_fold_and_recall_in_order_and_match_their_schemas(http):
    document, replies = http.get("/openapi.json").json(), {}
    for path, methods in document["paths"].items():
        ((method, route),) = methods.items()
        body = route.get("requestBody", {}).get("content", {}).get("application/json")
        response = (
            post(http, path, *body["schema"]["examples"]) if body else http.request(method, path)
        )
        assert response.status_code == 200, response.text
        if path != "/metrics":
            replies[path] = response.json()
            schema = route["responses"]["200"]["content"]["application/json"]["schema"]
            jsonschema.validate(replies[path], document | schema)
    line = "compiled src/part_41.c"
    assert line not in json.dumps([replies["/compact"]["history"], replies["/prepare"]["messages"]])
    assert line in replies["/answer"]["result"]["content"] and line in replies["/recall"]["text"]
    assert replies["/forget"] == {"forgotten": 1}


def test_the_openapi_document_has_every_error_and_every_decision(http):
    document = http.get("/openapi.json").json()
    responses = document["paths"]["/compact"]["post"]["responses"]
    for data, status in [(json.dumps(REQUEST), 200), *(bad[:2] for bad in BAD_BODIES.values())]:
        schema = responses[str(status)]["content"]["application/json"]["schema"]
        jsonschema.validate(http.post("/compact", content=data).json(), document | schema)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_openapi_page_draws_itself_without_the_internet(http, tmp_path):
    assert "://" not in http.get("/docs").text
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    flags = ["--headless", "--no-sandbox", "--no-proxy-server", "--disable-background-networking"]
    flags += [offline, f"--user-data-dir={tmp_path}", "--virtual-time-budget=20000", "--dump-dom"]
    page = subprocess.run(
        ["chromium", *flags, f"{http.base_url}/docs"], capture_output=True, text=True, timeout=120
    ).stdout
    assert all(f'data-path="{path}"' in page for path in ("/compact", "/recall", "/health"))
