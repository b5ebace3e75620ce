"""What is particular to OpenCode. `test_shims.py` has what it shares with pi."""

import json

import pytest

from jevfold.hosts.opencode.messages import in_context
from rig.client import wait_for
from rig.fake_api import Reply, calls, says
from rig.fixtures import real
from rig.opencode import Client
from rig.scenario import RULE
from rig.shared_scenario import folded_names, reading, work


@pytest.fixture
def opencode(tmp_path):
    with real(Client, tmp_path) as agent:
        agent.run("jevfold", "install", "opencode")
        yield agent


def with_window(opencode, tokens):
    models = {"claude-sonnet-5-5": {"limit": {"context": tokens, "output": 4000}}}
    provider = opencode.settings["provider"]
    provider["anthropic"] = provider["anthropic"] | {"models": models}


def test_a_subagent_compacts_in_its_own_small_window_and_recalls_its_parents_lines(opencode):
    with_window(opencode, 100_000)
    with opencode.opened():
        work(opencode, range(4))
        opencode.compact()
        opencode.say("Carry on.")
        name, first = folded_names(opencode)[0], len(opencode.api.requests)
        task = calls("task", description="survey", prompt="Read on.", subagent_type="general")
        recalls = Reply([opencode.recalls(name), opencode.recalls("step_4_150")])
        steps = [*reading(opencode, range(4, 18)), recalls, Reply([says("Surveyed.")])]
        opencode.say("Delegate.", Reply([task]), *steps)
        assert any(line.startswith("In a subagent: ") for line in opencode.notices())
    *childs, parents = (json.dumps(r["messages"]) for r in opencode.api.requests[first + 1 :])
    assert max(map(len, childs)) < 300_000
    assert all(f"def {wanted}(order)" in childs[-1] for wanted in (name, "step_4_150"))
    assert RULE not in childs[-1]
    assert RULE in parents
    assert "Surveyed." in parents
    assert opencode.api.summaries == 0


def test_nested_instructions_outlast_the_result_that_brought_them(opencode):
    opencode.write("src/AGENTS.md", "Prices are always in cents.")
    with opencode.opened():
        work(opencode, range(6))
        assert opencode.last_sent().count("always in cents") == 1
        opencode.compact()
        opencode.say("Carry on.")
        assert folded_names(opencode)
        assert opencode.last_sent().count("always in cents") == 1


def test_plan_modes_reminder_comes_and_goes_without_losing_the_folds(opencode):
    opencode.api.binds_thinking = False  # OpenCode itself takes the reminder out again
    with opencode.opened():
        work(opencode, range(6))
        opencode.say("Plan it.", agent="plan")
        opencode.compact()
        opencode.say("Plan more.", agent="plan")
        assert opencode.last_sent().count("Plan Mode - System Reminder") == 1
        assert folded_names(opencode)
        opencode.say("Build it.", agent="build")
        assert "Plan Mode - System Reminder" not in opencode.last_sent()
        assert folded_names(opencode)
        assert len(opencode.notices()) == 1


def test_going_back_to_before_a_compaction_shows_the_whole_results_again(opencode):
    with opencode.opened():
        work(opencode, range(6))
        prompts = [
            m["info"] for m in opencode.ask_session("message") if m["info"]["role"] == "user"
        ]
        opencode.compact()
        opencode.say("Carry on.")
        assert folded_names(opencode)
        opencode.ask_session("revert", {"messageID": prompts[1]["id"]})
        opencode.say("Another way.")
        assert folded_names(opencode) == []


def test_with_automatic_compaction_turned_off_only_the_command_compacts(opencode):
    with_window(opencode, 60_000)
    opencode.settings["compaction"] = {"auto": False}
    with opencode.opened():
        work(opencode, range(6))
        assert folded_names(opencode) == []
        opencode.compact()
        opencode.say("Carry on.")
        assert folded_names(opencode)


def test_run_ends_by_itself_with_the_folds_applied(opencode):
    with opencode.opened():
        work(opencode, range(4))
        opencode.compact()
    opencode.api.script.append(Reply([says("All done.")]))
    assert "All done." in opencode.run("opencode", "run", "-s", opencode.conversation_id, "Finish.")
    assert folded_names(opencode)


def test_a_kill_inside_a_call_is_no_obstacle(opencode):
    with opencode.opened():
        opencode.api.script.append(Reply([opencode.runs("touch started; sleep 5")]))
        opencode.in_background(lambda: opencode.say("Wait."))
        wait_for((opencode.project / "started").exists)
        opencode.kill()
    with opencode.opened("resume"):
        work(opencode, range(6))
        opencode.compact()
        opencode.say("Carry on.")
        assert folded_names(opencode)
        assert "touch started" in opencode.last_sent()


def test_the_command_changes_neither_the_agent_nor_a_running_turn_nor_a_revert(opencode):
    def prompts():
        return [m["info"] for m in opencode.ask_session("message") if m["info"]["role"] == "user"]

    def command(_):
        opencode.command("nonsense")
        return Reply([opencode.writes(f"{opencode.project}/new.py", "new")])

    del opencode.settings["permission"]  # which would let plan mode write
    with opencode.opened():
        opencode.say("Plan it.", command, agent="plan", variant="high")
        assert not (opencode.project / "new.py").exists()
        assert len(prompts()) == 1
        assert "is active" in opencode.command()
        first, answer = prompts()
        assert (answer["agent"], answer["model"]) == ("plan", first["model"])
        opencode.ask_session("revert", {"messageID": first["id"]})
        opencode.command("nonsense")
        opencode.ask_session("unrevert", {})
        assert len(prompts()) == 2
        assert [line[:5] for line in opencode.notices()] == ["Usage"] * 2


def test_the_stored_messages_and_a_requests_give_one_history_after_summaries_with_tails():
    def message(at, role, part, **info):
        return {"info": {"id": at, "role": role, "time": {"created": at}, **info}, "parts": [part]}

    def summary(at, tail):
        asking = message(at, "user", {"type": "compaction", "tail_start_id": tail})
        return asking, message(at + 1, "assistant", text, summary=True, parentID=at, finish="stop")

    text = {"type": "text", "text": "words"}
    said = [message(at, "user", text) for at in range(8)]
    stored = [*said[:2], *summary(2, tail=1), said[4], *summary(5, tail=1), said[7]]
    assert in_context(stored) == [5, 6, 1, 2, 3, 4, 7]
    assert in_context([stored[at] for at in in_context(stored)]) == list(range(7))
