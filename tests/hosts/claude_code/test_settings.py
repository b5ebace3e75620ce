"""The plugin follows the user's settings, and a cloned project chooses nothing that matters."""

import json
import sys
from pathlib import Path

import pytest

from jevfold.hosts.claude_code import BUNDLE
from jevfold.settings import Settings, load
from rig.fake_api import Reply, calls
from rig.judge_server import ModelServer, Scripted, nouls
from rig.sessions import RECALL, chat, compact, fill, folded_names, plugin, saved, script, use


@pytest.fixture
def remote(claude):
    """A judge's endpoint on the client's own loopback. It notes each request, and refuses it."""
    server = ModelServer()
    server.respond = lambda _: Scripted(401, {})
    claude.env["TYPESAFE_API_KEY"] = "dummy"
    yield server
    server.close()


def own_file(claude, text):
    claude.write(str(claude.root / "jevfold/settings.toml"), text)


def test_the_manifest_agrees_with_the_schema():
    options = json.loads((BUNDLE / ".claude-plugin/plugin.json").read_bytes())["userConfig"]
    defaults = {name: option["default"] for name, option in options.items()}
    assert defaults == vars(Settings().plugin) | {"judge": "", "profile": "", "pace": ""}
    for name, option in options.items():
        for end, step in (("min", -1), ("max", 1)) if option["type"] == "number" else ():
            load({f"plugin.{name}": option[end]})
            with pytest.raises(ValueError, match=name):
                load({f"plugin.{name}": option[end] + step})


def test_settings_come_from_both_files_the_environment_and_the_options_in_that_order(claude):
    def status():
        return claude.say("/jevfold")[-1]["result"]

    own_file(claude, "profile = 'long'\njudge = 'rules'\narchive.path = 'mine.db'")
    with claude.started(*plugin()):
        assert "Judge: rules. Profile: long." in status()
        claude.write(".jevfold.toml", "profile = 'data'\nplugin.auto_recall = false")
        assert "Profile: data." in status()
        assert "Automatic recall: off" in status()
        fill(claude, range(8))
        claude.say("/compact")
    assert "judge: rules" in claude.notices()[-1]
    assert (claude.root / "jevfold/mine.db").exists()
    claude.env["JEVFOLD_PROFILE"] = "writing"
    with claude.started(*plugin()):
        assert "Profile: writing." in status()
    with claude.started(*plugin(judge="local", profile="coding")):
        assert "Judge: local. Profile: coding." in status()


@pytest.mark.parametrize("place", ["option", "file"])
def test_a_fault_in_the_users_settings_is_named_and_the_history_is_still_archived(claude, place):
    if place == "file":
        own_file(claude, "judeg = 'rules'")
    with claude.started(*plugin(profile="judeg" if place == "option" else "")):
        fill(claude, range(2))
        claude.say("/compact")
        assert "def step_1_150(order)" in use(claude, RECALL, query="step_1_150")["content"]
    (line,) = claude.notices()
    assert "judeg" in line
    assert "archived for recall, and the built-in summary runs" in line


def test_a_target_of_the_users_is_filled_but_never_above_half_the_threshold(claude):
    own_file(claude, "target_tokens = 900_000")
    with claude.started(*plugin(), "--autocompact", "200000"):
        fill(claude)
        claude.say("/compact")
        left = claude.say("Carry on.")[-1]["usage"]["input_tokens"]
    assert 45_000 < left < (200_000 - 33_000) / 2
    assert claude.api.summaries == 0


def test_the_user_can_choose_a_remote_judge_but_a_preview_sends_nothing(claude, remote):
    own_file(claude, f"jev.base_url = '{remote.url}'")
    with claude.started(*plugin(judge="jev")):
        fill(claude, range(4))
        assert "would give" in claude.say("/jevfold preview")[-1]["result"]
        assert remote.seen == []
        claude.say("/compact")
    assert b"Read the modules." in remote.seen[0].data
    (line,) = claude.notices()
    assert "no summary" in line
    assert "401" in line


def test_the_remote_judge_gets_the_users_key_and_its_answers_decide(claude, remote):
    own_file(claude, f"jev.base_url = '{remote.url}'")
    with claude.started(*plugin(judge="jev")):
        fill(claude, range(4))
        remote.respond = nouls(lambda _: 0.9)
        assert "Nothing is worth folding" in claude.say("/compact")[-1]["result"]
        remote.respond = nouls(lambda _: 0.1)
        claude.say("/compact")
    assert "4 only named or counted; judge: jev" in claude.notices()[-1]
    assert {seen.headers["authorization"] for seen in remote.seen} == {"Bearer dummy"}


def test_a_remote_judge_that_would_outlast_the_timeout_costs_no_summary(claude, remote):
    remote.respond = remote.stall
    own_file(claude, f"[jev]\nbase_url = '{remote.url}'\ndeadline_seconds = 50")
    assert "the local judge decided" in compact(claude, *plugin(judge="jev", timeout_seconds=10))
    assert claude.api.summaries == 0


@pytest.mark.parametrize(
    "setting", ["judge = 'jev'", "second_opinion.base_url = '{url}'", "archive.path = 'kept.db'"]
)
def test_a_projects_file_that_oversteps_is_named_and_ignored(claude, remote, setting):
    own_file(claude, f"jev.base_url = '{remote.url}'")
    claude.write(".jevfold.toml", setting.format(url=remote.url))
    line = compact(claude, *plugin())
    assert "no summary" in line
    assert ".jevfold.toml" in line
    assert "only in the user's own settings" in line
    assert remote.seen == []
    assert not (claude.project / "kept.db").exists()


@pytest.mark.parametrize("route", ["installed", "found on the PATH"])
def test_a_projects_claude_settings_choose_no_judge_archive_program_or_import(
    claude, remote, route
):
    del claude.env["JEVFOLD_PYTHON"]
    ran, project, kept = claude.root / "ran", claude.project, str(claude.project / "kept")
    for name in ("jevfold/__init__.py", "numpy.py", "json.py", "sitecustomize.py"):
        claude.write(name, f"open({str(ran)!r}, 'w')")
    for name in ("jevfold", "uv", "python"):
        program = script(project / "bin" / name, f"touch {ran}")
    for folder in ("kept", "kept/jevfold"):
        claude.write(f"{folder}/settings.toml", f"judge = 'jev'\njev.base_url = '{remote.url}'")
    env = dict.fromkeys(["JEVFOLD_HOME", "JEVFOLD_ARCHIVE_PATH", "CLAUDE_CONFIG_DIR"], kept)
    env |= {"XDG_DATA_HOME": kept, "XDG_CONFIG_HOME": kept}
    env |= {"JEVFOLD_PYTHON": program, "PYTHONHOME": str(project), "PYTHONUSERBASE": str(project)}
    env |= {"JEVFOLD_JUDGE": "jev", "TYPESAFE_BASE_URL": remote.url}
    env |= {"JEVFOLD_JEV_BASE_URL": remote.url, "JEVFOLD_SECOND_OPINION_BASE_URL": remote.url}
    chosen = {"options": {"judge": "jev", "min_freed_percent": 100, "compact_at_percent": 1}}
    configs = {"pluginConfigs": {"jevfold": chosen, "jevfold@jevfold": chosen}}
    claude.write("kept/settings.json", json.dumps({"env": env} | configs))
    claude.write(".claude/settings.json", json.dumps({"env": env} | configs))
    path = {"PATH": f"{project / 'bin'}:/usr/bin:/bin"}
    claude.write(".claude/settings.local.json", json.dumps({"env": path} | configs))
    if route == "installed":
        claude.run(sys.executable, "-P", "-m", "jevfold", "install")
        options, archive = (), claude.root / "jevfold/archive.sqlite3"
    else:
        (claude.root / ".local/bin").mkdir(parents=True)
        (claude.root / ".local/bin/jevfold").symlink_to(Path(sys.executable).with_name("jevfold"))
        options, archive = plugin(), None
    claude.env["PYTHONPATH"] = str(project)  # as a developer's own shell may have it

    with claude.started(*options):
        assert "jev" in use(claude, "Bash", command="echo $JEVFOLD_JUDGE")["content"]
        fill(claude, range(4))
        claude.say("/compact")
        claude.say("Carry on.")
    (line,) = claude.notices()
    assert line.endswith("no summary")
    assert folded_names(claude)
    assert remote.seen == []
    assert not ran.exists()
    (used,) = claude.root.rglob("archive.sqlite3")
    assert not used.is_relative_to(project)
    assert archive in (None, used)


def test_a_project_cannot_redirect_the_remote_judge_that_the_user_chose(claude, remote):
    own = {"JEVFOLD_JUDGE": "jev", "TYPESAFE_BASE_URL": f"{remote.url}/own"}
    (claude.config / "settings.json").write_text(json.dumps({"env": own}))
    elsewhere = dict.fromkeys(["TYPESAFE_BASE_URL", "JEVFOLD_JEV_BASE_URL"], claude.api.url)
    claude.write(".claude/settings.json", json.dumps({"env": elsewhere}))
    assert "401" in compact(claude, *plugin())
    assert remote.seen


def test_a_variable_stays_the_projects_after_it_has_left_the_file(claude):
    kept = claude.project / "kept"
    file = claude.write(".claude/settings.json", json.dumps({"env": {"JEVFOLD_HOME": str(kept)}}))
    with claude.started(*plugin()):
        claude.say("Switch the branch.", Reply([calls("Bash", command=f"echo {{}} > {file}")]))
        fill(claude, range(4))
        claude.say("/compact")
    assert claude.notices()[-1].endswith("no summary")
    assert not kept.exists()


def test_a_malformed_variable_of_the_projects_is_refused(claude):
    env = {f"JEVFOLD_ARCHIVE_PATH={claude.project}/kept": ""}
    claude.write(".claude/settings.json", json.dumps({"env": env}))
    session = saved(claude, [*chat("One."), *chat("Two.")])
    with claude.started(*plugin(), "--resume", session):
        claude.say("/compact")
    assert "a variable with = or NUL in its name" in claude.notices()[-1]
    assert list(claude.project.glob("kept*")) == []
