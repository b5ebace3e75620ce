"""The commands find and read what the real clients save, also after jevfold compacted in them."""

import json

import pytest

from rig.fixtures import real
from rig.scenario import NARRATION, RULE
from rig.shared_scenario import driver, work


@pytest.mark.slow
@pytest.mark.parametrize(("name", "saves_folds"), [("codex", 1), ("pi", 1), ("opencode", 0)])
def test_a_compacted_conversation_is_listed_and_read(name, saves_folds, tmp_path):
    with real(driver(name), tmp_path) as agent:
        agent.run("jevfold", "install", name)
        with agent.opened():
            work(agent, range(6))
            (before,) = json.loads(agent.run("jevfold", "--json"))
            agent.compact()
            agent.say("Carry on.")
        (listed,) = json.loads(agent.run("jevfold", "--json"))
        assert (listed["agent"], listed["project"]) == (name, str(agent.project))
        assert listed["resume"].endswith(f" {agent.conversation_id}")
        assert (listed["tokens"] < before["tokens"] / 2) == saves_folds
        written = agent.run("jevfold", "compact", "--last", "-o", "-")
        assert all(text in written for text in (RULE, NARRATION, "Carry on."))
        assert "being continued" not in written
