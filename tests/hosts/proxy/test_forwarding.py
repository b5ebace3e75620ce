"""What passes through the proxy as it is, and what never does."""

import gzip
import json
import signal
import socket
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import httpx2
import pytest

from jevfold import SqliteArchive
from jevfold.hosts.proxy.clients import credentials_of
from jevfold.hosts.proxy.forwarding import zstd
from jevfold.hosts.proxy.upstreams import Upstreams
from jevfold.hosts.serving.replies import Refusal
from jevfold.settings.proxy import ProxySettings
from rig.client import PATIENCE, wait_for
from rig.fake_api import Reply, calls, says
from rig.http_server import proxying
from rig.sdk_agents import MessagesAgent
from rig.upstream import PATHS, Raw, answer, as_json, history_of
from rig.work import user

pytestmark = pytest.mark.slow

TOKENS = {"acme": "acme-0123456789abcdef", "zenith": "zenith-0123456789abcdef"}


def request(api, text="Hello.", **fields):
    tool = {"type": "function", "function": {"name": "Read"}} if api == "chat" else {"name": "Read"}
    history = {"messages": [user(text)]}
    if api == "responses":
        history = {"input": [user(text)], "store": False}
    return {"model": "m", "tools": [tool], **history, **fields}


def pausing(events, word, until):
    """A stream that stops after the event with this word, until the call returns."""
    at = next(at for at, event in enumerate(events) if word.encode() in event) + 1
    yield from events[:at]
    until()
    yield from events[at:]


def read_until(chunks, word):
    seen = b""
    while word.encode() not in seen:
        seen += next(chunks)
    return seen


def test_another_route_passes_whole(http, upstream):
    packed = gzip.compress(b"listed")
    headers = [("content-encoding", "gzip"), ("set-cookie", "a=1"), ("set-cookie", "b=2")]
    upstream.script.extend([Raw([packed], 207, headers), as_json({})])
    own = {"x-custom": "kept", "authorization": "Bearer k", "x-jevfold-conversation": "ours"}
    got = httpx2.request(
        "DELETE", f"{http.url}/v1/files/a%2Fb?x=%20&y", content=b"\xff", headers=own
    )
    assert (got.status_code, got.text) == (207, "listed")
    assert got.headers.get_list("set-cookie") == ["a=1", "b=2"]
    assert len(got.headers.get_list("date")) == 1
    method, path, seen, data = upstream.seen[0]
    assert (method, path, data) == ("DELETE", "/v1/files/a%2Fb?x=%20&y", b"\xff")
    assert [seen[name] for name in own] == ["kept", "Bearer k", None]
    assert f"http://{seen['host']}" == upstream.url
    http.get("/v1/models")
    assert "cookie" not in upstream.seen[1].headers, "one client's cookie is not another's"


def test_unknown_fields_and_the_streams_own_bytes_pass(api, http, upstream):
    odd = {"big": 10**30, "half": "\ud83d", "text": "größer"}
    body = request(api, stream=True, unknown=odd)
    events = [b": comment\r\n\r\n", b'data: {"type":"new","choices":7}\n\n', b"data: [1]\n\n"]
    stream = b"".join(events + answer(api, body, Reply([says("größer")]))[1]) + b": unfinished"
    upstream.script.append(Raw([stream[at : at + 7] for at in range(0, len(stream), 7)]))
    assert http.post(PATHS[api], content=json.dumps(body)).content == stream
    assert json.loads(upstream.seen[0].data) | {"tools": body["tools"]} == body


def test_what_is_not_folded_keeps_its_own_text(http, upstream):
    message = '{"role": "user", "content": "gr\\u00f6ßer \\/"}'
    data = f'\ufeff {{"model":"m", "top_p" : 1.50e0, "messages": [ {message} ], "tools":[{{}}]}}\n'
    upstream.script.append(as_json({}))
    http.post("/v1/messages", content=data.encode())
    start = f'{{"model":"m","top_p":1.50e0,"messages":[{message}],"tools":[{{}},{{"name":"recall"'
    assert upstream.seen[0].data.decode().startswith(start)


@pytest.mark.parametrize("status", [307, 400, 401, 429, 529])
def test_an_error_and_its_hints_pass_and_nothing_is_tried_again(api, http, upstream, status):
    hints = {"retry-after": "7", "x-should-retry": "true", "location": f"{upstream.url}/elsewhere"}
    upstream.script.append(as_json({"error": {"message": "No."}}, status, *hints.items()))
    got = http.post(PATHS[api], json=request(api, stream=True))
    assert (got.status_code, got.json()) == (status, {"error": {"message": "No."}})
    assert {name: got.headers[name] for name in hints} == hints
    assert len(upstream.seen) == 1


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"{not json",
        b"[" * 100_000,
        b'{"input": "words", "tools": [{}]}',
        b'{"input": [7, null], "tools": [{}]}',
        b'{"input": [{"role": "user"}], "tools": 3}',
        b'{"input": [], "store": false, "tools": [{}]} and more',
        b'{"input": [], "store": false, "tools": [{}], "previous_response_id": "r"}',
        b'{"input": [{"role": "user", "content": "A stored response may follow."}], "tools": [{}]}',
    ],
    ids=range(9),
)
def test_a_body_that_cannot_be_folded_goes_on_as_it_is(http, upstream, data):
    upstream.script.append(as_json({"mine": True}))
    assert http.post("/v1/responses", content=data).json() == {"mine": True}
    assert upstream.seen[0].data == data


@pytest.mark.parametrize("codec", [gzip, zstd], ids=["gzip", "zstd"])
def test_a_compressed_body_is_read(http, upstream, codec):
    headers = {"content-encoding": "gzip" if codec is gzip else "zstd"}
    packed = codec.compress(json.dumps(request("responses")).encode())
    assert http.post("/v1/responses", content=packed, headers=headers).status_code == 200
    assert upstream.requests[0]["tools"][-1]["name"] == "recall"
    upstream.script.append(as_json({}))
    http.post("/v1/responses", content=packed[:-9], headers=headers)
    assert upstream.seen[1].data == packed[:-9]
    encodings = [seen.headers["content-encoding"] for seen in upstream.seen]
    assert encodings == [None, headers["content-encoding"]]


def test_with_a_broken_archive_the_original_goes_on(start, upstream, tmp_path):
    (tmp_path / "broken.db").write_text("This is no database." * 100)
    data = json.dumps(request("messages"), indent=2).encode()
    with start("--set", f"archive.path={tmp_path / 'broken.db'}") as proxy:
        assert proxy.post("/v1/messages", content=data).status_code == 200
        assert proxy.get("/jevfold/ready").status_code == 503
    assert upstream.seen[0].data == data
    line = json.loads(proxy.log[0])
    assert line["fallbacks"] == 1 and "broken.db" in line["fault"]


def test_with_an_archive_that_stalls_the_original_goes_on_and_sigterm_stops_it(
    start, upstream, tmp_path
):
    path, body = tmp_path / "a.db", request("messages")
    SqliteArchive(path).put_plan("other", "key", b"")
    with (
        start("--set", f"archive.path={path}", "--set", "proxy.timeout_seconds=0.2") as proxy,
        closing(sqlite3.connect(path)) as holder,
    ):
        holder.execute("BEGIN EXCLUSIVE")
        assert proxy.post("/v1/messages", json=body).status_code == 200
        proxy.process.send_signal(signal.SIGTERM)
        assert proxy.process.wait(PATIENCE) == 1, "it left before the archive's wait was over"
    assert upstream.requests == [body] and "proxy.timeout_seconds" in proxy.log[0]


def test_stale_thinking_is_left_out_even_with_a_broken_archive(start, upstream, tmp_path):
    with start("--set", f"archive.path={tmp_path / 'a.db'}") as proxy:
        agent = MessagesAgent(proxy.url, upstream)
        agent.work(4)
        (tmp_path / "a.db").write_text("This is no database." * 100)
        assert agent.say("Go on.") == "ok"
    assert {fault.partition(": ")[2] for fault in upstream.violations} == {
        "thinking is bound to a different conversation"
    }
    upstream.violations.clear()


def test_a_client_that_demands_a_call_gets_one_of_its_own_tools(api, http, upstream):
    def model(body):
        assert body["tool_choice"] == choice
        return Reply([calls("recall", query="x") if len(body["tools"]) > 1 else calls("Read")])

    upstream.default, choice = model, {"type": "any"} if api == "messages" else "required"
    assert '"Read"' in http.post(PATHS[api], json=request(api, tool_choice=choice)).text


@pytest.mark.parametrize(
    ("name", "beside", "counts"),
    [
        *((name, {}, True) for name in ("authorization", "x-goog-api-key", "cookie")),
        ("cf-access-jwt-assertion", {"authorization": "shared"}, True),
        *(
            (name, {"api-key": "k"}, False)
            for name in ("cookie", "idempotency-key", "x-csrf-token")
        ),
        ("x-jevfold-token", {}, False),
    ],
)
def test_which_headers_tell_two_users_apart(name, beside, counts):
    assert len({credentials_of(beside | {name: value}, "") for value in "ab"}) == 1 + counts


def test_text_is_not_held_back_by_a_recall_that_follows_it(api, http, upstream):
    body, arrived = request(api, stream=True), threading.Event()
    _, events = answer(api, body, Reply([says("earlylater"), calls("recall", query="x")]))
    upstream.script.append(Raw(pausing(events, "early", arrived.wait)))
    upstream.script.append(Reply([says("found found ")]))
    with http.stream("POST", PATHS[api], json=body) as response:
        read_until(chunks := response.iter_bytes(), "early")
        arrived.set()
        rest = b"".join(chunks)
    assert b"found" in rest and b"recall" not in rest


def test_32_streams_are_neither_lost_nor_crossed_nor_held_back(http, upstream):
    """Each stream goes on only once all 32 clients have read their first words."""
    everyone = threading.Barrier(2 * 32, timeout=PATIENCE)

    def echo(body):
        word = history_of(body)[0]["content"]
        _, events = answer(body["model"], body, Reply([says(word + word.upper())]))
        streams[word] = b"".join(events)
        return Raw(pausing(events, word, everyone.wait))

    def ask(number):
        api, word = list(PATHS)[number % 3], f"word{number}."
        with http.stream(
            "POST", PATHS[api], json=request(api, word, model=api, stream=True)
        ) as got:
            first = read_until(chunks := got.iter_bytes(), word)
            everyone.wait()
            return word, first + b"".join(chunks)

    upstream.default, streams = echo, {}
    with ThreadPoolExecutor(32) as pool:
        assert dict(pool.map(ask, range(32))) == streams


@pytest.mark.parametrize("path", ["/v1/messages", "/v1/other"])
@pytest.mark.parametrize("begun", [b"", b"HTTP/1.1 200 OK\r\n\r\ndata: {}\n\n"], ids=["no", "yes"])
def test_a_client_that_leaves_closes_the_upstreams_connection(tmp_path, path, begun):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        with proxying(tmp_path, f"http://127.0.0.1:{server.getsockname()[1]}") as proxy:
            client = HTTPConnection(proxy.url.removeprefix("http://"), timeout=PATIENCE)
            client.request("POST", path, json.dumps(request("messages", stream=True)))
            with server.accept()[0] as connection:
                connection.settimeout(PATIENCE)
                assert connection.recv(4) == b"POST"
                connection.sendall(begun)
                if begun:
                    client.getresponse().close()
                client.close()
                assert connection.makefile("rb").read(), "the rest of the request, then the end"


def test_a_stream_that_breaks_does_not_look_complete(api, http, upstream):
    upstream.script.append(Raw([b"data: {}\n\n", None]))
    with pytest.raises(httpx2.RemoteProtocolError):
        http.post(PATHS[api], json=request(api, stream=True))


def test_an_upstream_that_is_down_gives_502(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with proxying(tmp_path, f"http://127.0.0.1:{unused.getsockname()[1]}") as proxy:
            got = proxy.post("/v1/messages", json=request("messages"))
    assert got.status_code == 502 and "ConnectError" in got.json()["error"]


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/v1/models", {"host": "evil.test"}, 403),
        ("/v1/models", {"origin": "http://evil.test"}, 403),
        ("/v1/responses", {"connection": "Upgrade", "upgrade": "websocket"}, 426),
        ("/v1/../admin", {}, 400),
        ("/v1/%2e%2e/admin", {}, 400),
        ("{upstream}/v1/models", {"host": "localhost"}, 400),
        ("/jevfold/other", {}, 404),
    ],
)
def test_some_requests_never_reach_an_upstream(http, upstream, path, headers, status):
    client = HTTPConnection(http.url.removeprefix("http://"))
    client.request("GET", path.format(upstream=upstream.url), headers=headers)
    assert client.getresponse().status == status and upstream.seen == []
    client.close()


CHATGPT, CLAUDE = {"chatgpt-account-id": "a"}, {"authorization": "Bearer sk-ant-oat"}
GATEWAY = {"authorization": "Bearer k", "x-api-key": "the gateway's"}


@pytest.mark.parametrize(
    ("settings", "path", "headers", "url"),
    [
        ({}, "/v1/messages", {}, "https://api.anthropic.com/v1/messages"),
        ({}, "/v1/models", CLAUDE, "https://api.anthropic.com/v1/models"),
        ({}, "/v1/models", {}, "https://api.openai.com/v1/models"),
        ({}, "/v1/models", {"x-api-key": "k"}, "https://api.anthropic.com/v1/models"),
        ({}, "/v1/models", GATEWAY, "https://api.openai.com/v1/models"),
        ({}, "/v1/chat/completions", GATEWAY, "https://api.openai.com/v1/chat/completions"),
        ({}, "/v1/responses", {"x-api-key": "k"}, "https://api.openai.com/v1/responses"),
        ({}, "/v1/chat/completions", CLAUDE, "https://api.anthropic.com/v1/chat/completions"),
        ({}, "/responses", {}, "https://api.openai.com/v1/responses"),
        ({}, "/v1/responses", CHATGPT, "https://chatgpt.com/backend-api/codex/responses"),
        ({"upstream": "http://a.test"}, "/v1/responses", CHATGPT, "http://a.test/v1/responses"),
        ({"upstream": "http://a.test/api/v1/"}, "/v1/x", {}, "http://a.test/api/v1/x"),
        ({"upstream": "http://a.test/claude"}, "/v1/x", CLAUDE, "http://a.test/claude/v1/x"),
        ({"upstream": "http://a.test"}, "//b.test/x", {}, "http://a.test//b.test/x"),
        (
            {"upstream": "http://a.test", "openai_upstream": "http://b.test"},
            "/",
            {},
            "http://b.test/",
        ),
    ],
)
def test_the_address_that_a_request_would_go_to(settings, path, headers, url):
    assert Upstreams(ProxySettings(**settings)).url_for(path.encode(), b"", headers) == url


def test_with_one_upstream_set_no_provider_is_asked_by_default():
    upstreams = Upstreams(ProxySettings(anthropic_upstream="http://gateway.test"))
    with pytest.raises(Refusal, match=r"set proxy\.openai_upstream"):
        upstreams.url_for(b"/v1/models", b"", {"authorization": "Bearer gateway-key"})


def test_tenants_share_nothing_and_no_secret_is_stored_or_logged(
    start, upstream, tmp_path, jevfold
):
    (tmp_path / "tenants.toml").write_text("".join(f'{n} = "{t}"\n' for n, t in TOKENS.items()))
    path, key = tmp_path / "a.db", "sk-dummy-provider-key"
    with start("--tenants", "tenants.toml", "--set", f"archive.path={path}") as proxy:
        bearer = {"authorization": f"Bearer {TOKENS['acme']}"}
        assert proxy.get("/v1/models", headers=bearer).status_code == 401
        for tenant, token in TOKENS.items():
            headers = {"X-Jevfold-Token": token, "X-Jevfold-Conversation": "same"}
            agent = MessagesAgent(proxy.url, upstream, key=key, headers=headers)
            agent.work(4, tenant)
            agent.say("Look.", Reply([calls("recall", query="acme0a_step_41")]))
            assert ("checked in acme" in json.dumps(upstream.requests[-1])) == (tenant == "acme")
        # A request is counted just after its reply has gone.
        wait_for(lambda: "jevfold_queued_requests 0.0" in proxy.get("/jevfold/metrics").text)
        metrics = proxy.get("/jevfold/metrics").text
    compactions = sum("compactions" in line for line in proxy.log)
    assert compactions >= 2 and f"jevfold_compactions_total {compactions}.0" in metrics
    assert "jevfold_recalls_total 2.0" in metrics
    assert {(s.headers["authorization"], s.headers["x-jevfold-token"]) for s in upstream.seen} == {
        (f"Bearer {key}", None)
    }
    log = "".join(proxy.log)
    assert {json.loads(line).get("tenant") for line in proxy.log} == {None, *TOKENS}
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("a.db*")).decode("latin-1")
    assert "_step_" in stored and "_step_" not in log
    assert not any(secret in stored + log for secret in (key, *TOKENS.values()))
    SqliteArchive(path).forget_all("tenant:acme/")
    assert [held.name[:20] for held in SqliteArchive(path).conversations()] == [
        "tenant:zenith/proxy:"
    ]


def test_a_full_proxy_says_so_and_sigterm_lets_a_stream_finish(start, upstream):
    body, may_end = request("messages", stream=True), threading.Event()
    _, events = answer("messages", body, Reply([says("earlylater")]))
    upstream.script.append(Raw(pausing(events, "early", may_end.wait)))

    def has_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", proxy.base_url.port)) != 0

    with start("--max-queue", "1") as proxy, proxy.stream("POST", "/v1/messages", json=body) as got:
        read_until(chunks := got.iter_bytes(), "early")
        full = proxy.post("/v1/messages", json=body)
        assert (full.status_code, full.headers["retry-after"]) == (503, "1")
        assert proxy.get("/jevfold/ready").status_code == 200
        proxy.process.send_signal(signal.SIGTERM)
        wait_for(has_closed)
        may_end.set()
        assert b"message_stop" in b"".join(chunks)
        assert proxy.process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--upstream", "http://me:hunter2@127.0.0.1:9"], "no password"),
        (["--upstream", ""], "http or https"),
        (["--upstream", "http://127.0.0.1:9", "--trigger-tokens", "1m"], "less than the trigger"),
    ],
)
def test_a_mistake_stops_it_at_the_start(jevfold, arguments, cause):
    code, _, error = jevfold("proxy", "--port", "0", *arguments)
    assert code == 2 and cause in error and "hunter2" not in error
