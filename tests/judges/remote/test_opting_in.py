import json
from pathlib import Path

import pytest

from jevfold import MemoryArchive, compact
from jevfold.judges.remote.sending import Connection, RemoteError
from jevfold.settings.home import data_folder, settings_folder
from rig.judge_server import Scripted, conversation


@pytest.fixture
def chat():
    Path("chat.json").write_text(json.dumps(conversation(30)))
    return "chat.json"


def write_user_settings(text):
    settings_folder().mkdir(parents=True)
    (settings_folder() / "settings.toml").write_text(text)


def test_a_key_turns_nothing_on(server, command, chat, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "key-for-a-test")
    assert compact(conversation(30), archive=MemoryArchive()).stats.judge == "local"
    assert command("compact", chat)[0] == 0
    assert not server.seen


def test_the_flag_turns_it_on_and_a_failure_is_reported(server, command, chat):
    code, out, _ = command("compact", chat, "--judge", "jev", "-o", "out.json", "--json")
    assert (code, json.loads(out)["judge"]) == (0, "jev")
    server.respond = lambda body: Scripted(401, {})
    code, out, err = command("compact", chat, "--judge", "jev")
    assert code == 0 and json.loads(out) != conversation(30)
    assert "the local judge decided: HTTP 401" in err


@pytest.mark.parametrize(
    "text", ['judge = "jev"', 'jev.base_url = "URL"', 'second_opinion.base_url = "URL"']
)
def test_a_project_cannot_turn_it_on(server, command, chat, text):
    Path(".jevfold.toml").write_text(text.replace("URL", server.url))
    code, _, err = command("compact", chat)
    assert code == 2 and ".jevfold.toml" in err
    assert not server.seen


@pytest.mark.parametrize("judge", ["jev", "rules"])
def test_looking_stays_local_unless_the_call_names_a_judge(server, command, chat, judge):
    write_user_settings(f'judge = "{judge}"\nsecond_opinion.base_url = "{server.url}"')
    assert command("preview", chat, "-t", "4k")[0] == 0
    assert not server.seen
    assert command("preview", chat, "-t", "4k", "--judge", judge)[0] == 0
    assert server.seen


@pytest.mark.parametrize("name", ["compact", "preview"])
@pytest.mark.parametrize("judge", ["jev", "rules"])
def test_show_request_prints_just_what_would_leave(server, command, chat, name, judge):
    flags = [chat, "-t", "4k", "--judge", judge, "--set", f"second_opinion.base_url={server.url}"]
    flags += ["--set", "jev.max_questions=20", "--set", "jev.concurrency=1"]
    code, out, err = command(name, *flags, "--show-request")
    assert code == 0 and "nothing was sent" in err
    assert not server.seen and not data_folder().exists()
    command(name, *flags)
    sent = [{"url": server.url + seen.path, "body": seen.body} for seen in server.seen]
    assert [json.loads(line) for line in out.splitlines()] == sent
    assert len(sent) > 1


def test_show_request_with_a_local_judge_has_nothing_to_show(command, chat):
    code, out, err = command("compact", chat, "--show-request")
    assert (code, out) == (0, "") and "the local judge would send 0 requests" in err


def test_the_library_shows_requests_too(server):
    shown = []
    result = compact(
        conversation(), archive=MemoryArchive(), judge="jev", show_request=shown.append
    )
    assert [request["url"] for request in shown] == [f"{server.url}/v1/systemone"]
    assert result.stats.judge == "local" and not server.seen


def test_loopback_is_never_reached_through_a_proxy(server, jev, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    jev(conversation())
    assert [seen.path for seen in server.seen] == ["/v1/systemone"]  # a proxy gets a whole URL


def test_a_hosted_endpoint_is_not_asked_without_its_key():
    hosted = "https://judge.example"  # `check` only decides; it opens no connection
    Connection(hosted, "ITS_KEY", {"ITS_KEY": "set"}).check("typesafe_sdk", "jev")
    with pytest.raises(RemoteError, match="ITS_KEY is not set"):
        Connection(hosted, "ITS_KEY", {}).check("typesafe_sdk", "jev")


@pytest.mark.parametrize("name", ["compact", "preview"])
def test_show_request_shows_the_judge_that_the_settings_choose(
    server, command, chat, monkeypatch, name
):
    monkeypatch.setenv("JEVFOLD_JUDGE", "jev")
    _, out, _ = command(name, chat, "--show-request")
    assert json.loads(out.splitlines()[0])["url"].startswith(server.url) and not server.seen
