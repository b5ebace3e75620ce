"""What is particular to pi. `test_shims.py` has what it shares with OpenCode."""

import json

import pytest

from rig.fake_api import Reply, says
from rig.fixtures import real
from rig.pi import Client
from rig.scenario import RULE
from rig.shared_scenario import folded_names, reading, result_of, work


@pytest.fixture
def pi(tmp_path):
    with real(Client, tmp_path) as agent:
        agent.run("jevfold", "install", "pi")
        yield agent


def set_compaction(pi, **settings):
    (pi.config / "settings.json").write_text(json.dumps({"compaction": settings}))


def test_a_subagents_run_without_a_session_file_compacts_recalls_and_ends(pi):
    """pi has no subagents of its own. Its extensions start them in this way."""
    set_compaction(pi, modelOverrides={pi.model: {"reserveTokens": 910_000}})
    steps = [*reading(pi, range(14)), Reply([pi.recalls("step_0_150")]), Reply([says("Surveyed.")])]
    pi.api.script.extend(steps)
    assert pi.run("pi", "-p", "--no-session", "--model", pi.model, RULE).strip() == "Surveyed."
    assert max(len(json.dumps(request["messages"])) for request in pi.api.requests) < 300_000
    assert "def step_0_150(order)" in pi.last_result()["content"]
    assert pi.api.summaries == 0


def test_what_pi_cannot_edit_stays_and_an_interrupted_call_is_no_obstacle(pi):
    with pi.opened():
        pi.say("Hello.")
        pi.ask("bash", command="echo typed-by-hand")
        pi.api.script.append(Reply([pi.runs("sleep 5")]))
        pi.ask("prompt", "tool_execution_start", message="Wait.")
        pi.kill()
    with pi.opened("resume"):
        work(pi, range(6))
        pi.compact()
        pi.say("Carry on.")
        assert folded_names(pi)
        assert "typed-by-hand" in pi.last_sent()


def test_a_fork_keeps_the_pins_and_never_sees_what_its_parent_did_later(pi):
    with pi.opened():
        work(pi, range(4))
        pi.command("keep module_9.py")
        pi.compact()
    parent = pi.transcript
    with pi.opened("fork"):
        assert "module_9.py" in pi.command("keep")
        pi.say("Another way.")
    fork, pi.transcript = pi.transcript, parent
    with pi.opened("resume"):
        work(pi, range(4, 8))
        pi.compact()
        assert "def step_4_150(order)" in result_of(pi, pi.recalls("step_4_150"))
    pi.transcript = fork
    with pi.opened("resume"):
        assert "def step_4_150(order)" not in result_of(pi, pi.recalls("step_4_150"))


def test_with_automatic_compaction_turned_off_only_the_command_compacts(pi):
    set_compaction(pi, enabled=False, reserveTokens=960_000)
    pi.env["JEVFOLD_PLUGIN_STATUS_LINE"] = "true"
    with pi.opened():
        work(pi, range(6))
        assert folded_names(pi) == []
        pi.compact()
        pi.say("Carry on.")
        assert folded_names(pi)
    statuses = [event["statusText"] for event in pi.events if event.get("method") == "setStatus"]
    assert " 0 folded" in statuses[0]
    assert " 0 folded" not in statuses[-1]
    assert " 0 not sent" not in statuses[-1]
