"""The command line and the real client, on each other's transcripts."""

import json
import re

import pytest

from rig.fake_api import Reply, calls, says
from rig.sessions import RECALL, fill, plugin, use


@pytest.mark.parametrize("name", ["my 🚀 café", "deep/" * 45 + "end"], ids=["emoji", "long"])
def test_last_finds_the_folder_that_the_client_named_and_says_when_it_leaves_it(claude, name):
    elsewhere = claude.project
    claude.project = elsewhere / name
    claude.project.mkdir(parents=True)
    with claude.started():
        claude.say("Mine.")
    own, claude.project = claude.project, elsewhere
    with claude.started():
        claude.say("Another project's.")
    claude.project = own
    assert "Mine." in claude.run("jevfold", "preview", "--last")
    claude.project = claude.root
    said = claude.run("sh", "-c", "jevfold preview --last 2>&1")
    assert f"this folder has no conversation; using one of {elsewhere}" in said


def test_after_the_plugin_has_compacted_preview_reads_what_the_client_sends(claude):
    with claude.started(*plugin()):
        fill(claude, range(8))
        claude.say("Run it.", Reply([calls("Bash", command="echo hi")]), Reply([says("Done.")]))
        claude.say("/compact")
        claude.say("Carry on.")
    seen = json.loads(claude.run("jevfold", "preview", "--last", "--json"))
    assert len(claude.last_sent()) / 4 < seen["tokens_before"] < len(claude.last_sent()) / 1.5
    assert seen["tokens_after"] == seen["tokens_before"]


def test_a_fork_of_a_copy_has_recall_and_the_guard(claude):
    with claude.started():
        fill(claude, range(6))
    copy = claude.run("jevfold", "compact", "--last").split()[-1]
    with claude.started(*plugin(), "--resume", copy, "--fork-session"):
        claude.say("Hello.")
        id = re.search(r"module_0.py \[jevfold (\w{10})", claude.last_sent())[1]
        refused = use(claude, "Bash", command="echo x > src/module_0.py")
        assert "Read the file first" in refused["content"]
        assert "def step_0_150(order)" in use(claude, RECALL, query=id)["content"]
