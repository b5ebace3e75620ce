"""`jevfold install codex`, `uninstall` and `doctor`, with the real client."""

import base64
import json
import socket
import threading
import tomllib
from http.server import ThreadingHTTPServer

import pytest

from rig.codex import CodexApi

OWN_HOOK = '\n[[hooks.Stop]]  # mine\nhooks = [{ type = "command", command = "true %s" }]\n'
OWN_SERVER = '\n[mcp_servers.docs]\ncommand = "docs"  # mine too\nenabled = false\n'


def route_file(codex):
    return codex.home / "jevfold" / "route.json"


def failures(codex):
    report = json.loads(codex.run("jevfold", "doctor", "codex", "--json", status=1))
    return [check["name"] for check in report["checks"] if not check["ok"]]


def trust_in_hooks(codex):
    with codex.opened(ephemeral=True):
        return {h["command"]: h for h in codex.ask("hooks/list")["data"][0]["hooks"]}


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_installing_twice_and_uninstalling_leaves_the_file_as_it_was(codex, start, newline):
    text = codex.config.read_text().replace('/v1"', '/v1"  # gateway') + OWN_HOOK % 1 + OWN_SERVER
    codex.config.write_bytes(before := (start + text.replace("\n", newline)).encode())
    codex.run("jevfold", "install", "codex")
    installed = codex.config.read_bytes()
    assert installed.count(b"\n") == installed.count(newline.encode()) and b"# gateway" in installed
    codex.run("jevfold", "install", "codex")
    assert codex.config.read_bytes() == installed
    assert "FAIL" not in codex.run("jevfold", "doctor")
    codex.run("jevfold", "uninstall", "codex")
    assert codex.config.read_bytes() == before and not route_file(codex).parent.exists()
    assert "not installed" in codex.run("jevfold", "uninstall", "codex")


def test_a_hook_that_was_added_later_stays_trusted(codex):
    codex.run("jevfold", "install", "codex")
    codex.config.write_text(codex.config.read_text() + OWN_HOOK % 2)
    own = trust_in_hooks(codex)["true 2"]
    trust = f'\n[hooks.state."{own["key"]}"]\ntrusted_hash = "{own["currentHash"]}"\n'
    codex.config.write_text(codex.config.read_text() + trust)
    codex.run("jevfold", "uninstall", "codex")
    assert {c: h["trustStatus"] for c, h in trust_in_hooks(codex).items()} == {"true 2": "trusted"}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("http://", "http://me:hunter2@", "no password"),
        ("[features]", 'profile = "work"\n[features]', "profile"),
        ("[features]", "[features", "cannot read"),
        ("[features]", "[features]\nhooks = false", "features.hooks"),
        ("[features]", 'model_provider = "ollama"\n[features]', "ollama"),
    ],
)
def test_where_it_could_not_work_nothing_is_changed(codex, old, new, cause):
    codex.config.write_text(before := codex.config.read_text().replace(old, new))
    said = codex.run("jevfold", "install", "codex", status=1)
    assert cause in said and "hunter2" not in said
    assert codex.config.read_text() == before and not route_file(codex).exists()


def test_doctor_names_what_is_broken_and_install_repairs_it(codex):
    assert failures(codex) == ["route"]
    codex.run("jevfold", "install", "codex")
    port = json.loads(route_file(codex).read_text())["port"]
    text = codex.config.read_text().replace("sha256:", "sha256:0")
    codex.config.write_text(text.replace(f"http://127.0.0.1:{port}", codex.api.url))
    assert failures(codex) == ["route", "hooks"]
    codex.run("jevfold", "install", "codex")
    assert f"with a key to {codex.api.url}," in codex.run("jevfold", "doctor", "codex")


def sign_in_with_chatgpt(codex):
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account"}
    claims = {"exp": 2**32, "https://api.openai.com/auth": account}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().strip('=')}.x"
    tokens = {
        "id_token": token,
        "access_token": token,
        "refresh_token": "",
        "account_id": "account",
    }
    auth = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2099-01-01T00:00:00Z"}
    (codex.home / "auth.json").write_text(json.dumps(auth))
    return token


def test_a_key_and_a_chatgpt_sign_in_each_reach_their_own_upstream(codex):
    chatgpt = CodexApi()
    text = codex.config.read_text().replace("openai_base_url", "chatgpt_base_url")
    codex.config.write_text(text.replace("/v1", "/backend-api"))
    codex.run("jevfold", "install", "codex")
    route = json.loads(route_file(codex).read_text())
    assert route["key_upstream"] == "https://api.openai.com/v1"
    assert route["chatgpt_upstream"] == "https://chatgpt.com/backend-api/codex"
    route["key_upstream"] = f"{codex.api.url}/v1"
    route["chatgpt_upstream"] = f"{chatgpt.url}/backend-api/codex"
    route_file(codex).write_text(json.dumps(route))
    with codex.opened():
        codex.say("With a key.")
    token = sign_in_with_chatgpt(codex)
    with codex.opened("resume"):
        codex.compact()
        codex.say("Signed in.")
    chatgpt.shutdown()
    chatgpt.server_close()
    assert [(p, h["authorization"]) for p, h in codex.api.seen] == [
        ("/v1/responses", "Bearer dummy")
    ]
    ((path, headers),) = chatgpt.seen
    assert (path, headers["authorization"]) == ("/backend-api/codex/responses", f"Bearer {token}")
    assert "With a key." in json.dumps(chatgpt.requests) and not chatgpt.violations
    written = [
        path for place in ("jevfold", ".codex/jevfold") for path in (codex.root / place).rglob("*")
    ]
    assert not any(token.encode() in path.read_bytes() for path in written if path.is_file())


@pytest.mark.parametrize("broken", [None, "settings.toml", "archive.sqlite3"])
def test_a_provider_of_the_users_own_keeps_its_address_and_is_asked_for_no_summary(codex, broken):
    provider = f'name = "Own"\nbase_url = "{codex.api.url}/team"\nenv_key = "OWN_KEY"\n'
    provider += 'http_headers = { "x-api-key" = "of the gateway" }\n'
    before = (
        f'model_provider = "own"\n{codex.config.read_text()}\n[model_providers.own]\n{provider}'
    )
    codex.config.write_text(before)
    codex.env["OWN_KEY"] = "own"
    codex.run("jevfold", "install", "codex")
    with codex.opened():
        if broken:
            (codex.root / "jevfold").mkdir(exist_ok=True)
            (codex.root / "jevfold" / broken).write_text("damaged " * 100)
        codex.say("First.")
        assert codex.compact()["status"] == "completed"
        codex.say("Second.")
    assert [path for path, _ in codex.api.seen] == ["/team/responses"] * 2
    assert codex.last_sent().count("First.") == 1
    assert any("cannot be recalled" in line for line in codex.notices()) == bool(broken)
    (codex.root / "jevfold" / "settings.toml").unlink(missing_ok=True)
    codex.run("jevfold", "uninstall", "codex")
    assert tomllib.loads(codex.config.read_text()) == tomllib.loads(before)


def test_another_program_on_the_port_stops_the_prompt_and_install_finds_a_new_port(codex):
    codex.run("jevfold", "install", "codex")
    port = json.loads(route_file(codex).read_text())["port"]
    other = ThreadingHTTPServer(("127.0.0.1", port), codex.api.RequestHandlerClass)
    threading.Thread(target=other.serve_forever, daemon=True).start()
    with codex.opened():
        codex.say("Hello.")
    assert "does not answer as jevfold's proxy" in codex.notices()[0]
    assert not any(event.get("method") == "error" for event in codex.events)
    codex.run("jevfold", "install", "codex")
    with codex.opened():
        codex.say("Hello.")
    other.shutdown()
    other.server_close()
    assert len(codex.api.requests) == 1


def test_without_its_route_the_prompt_stops_with_the_reason(codex):
    codex.run("jevfold", "install", "codex")
    route_file(codex).unlink()
    with codex.opened():
        codex.say("Hello.")
    assert "route.json is missing" in codex.notices()[0]
    assert "Put that back" in codex.run("jevfold", "install", "codex", status=1)


def test_uninstall_waits_for_codex_to_quit_and_then_stops_the_proxy(codex):
    codex.run("jevfold", "install", "codex")
    port = json.loads(route_file(codex).read_text())["port"]
    with codex.opened():
        codex.say("Hello.")
        assert "Quit Codex" in codex.run("jevfold", "uninstall", "codex", status=1)
    codex.run("jevfold", "uninstall", "codex")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))
