"""The conversations of Codex, pi and OpenCode: the list, --last and ids."""

import lzma
from pathlib import Path

import pytest

from jevfold import conversations
from jevfold.cli import Exit
from jevfold.conversations import opencode
from rig.saved import SAVE, save_codex, save_opencode, save_pi


def test_the_list_has_every_agent_newest_first_and_no_subagent(jevfold):
    here = str(Path.cwd())
    ids = [save(n, here, f"Task {n}.") for n, save in enumerate(SAVE.values(), 1)]
    save_codex(8, here, "Help.", source={"subagent": {"thread_spawn": {}}})
    save_opencode(9, here, "Help.", parent=ids[2])
    before = opencode.place().read_bytes()
    listed = [(e["agent"], e["title"], e["resume"]) for e in jevfold("--json").json()]
    assert listed == [
        ("opencode", "Task 3.", f"opencode --session {ids[2]}"),
        ("pi", "Task 2.", f"pi --session {ids[1]}"),
        ("codex", "Task 1.", f"codex resume {ids[0]}"),
    ]
    assert opencode.place().read_bytes() == before


@pytest.mark.parametrize("agent", SAVE)
def test_last_prefers_the_working_folder_and_a_listed_id_names_one_conversation(jevfold, agent):
    SAVE[agent](1, str(Path.cwd()), "Here.")
    SAVE[agent](2, '/srv/"Zoë"', "Elsewhere.")
    assert b"Here." in jevfold("compact", "--last", "-o", "-").out
    newest = jevfold().out.decode().splitlines()[1].split()[0]
    assert b"Elsewhere." in jevfold("compact", newest, "-o", "-").out
    assert conversations.named(newest).project() == '/srv/"Zoë"'
    assert jevfold("preview", newest, "--json").json()["format"] == agent


@pytest.mark.parametrize("agent", SAVE)
def test_compact_says_that_only_claude_code_resumes_a_copy(jevfold, agent):
    done = jevfold("compact", SAVE[agent](1, "/p", "Hello."))
    assert done.code == Exit.USAGE and f"jevfold install {agent}" in done.err


def test_a_packed_rollout_is_found_once():
    id = save_codex(1, "/p", "Hello.")
    plain = conversations.named(id).path
    plain.with_suffix(".jsonl.zst").write_bytes(lzma.compress(plain.read_bytes()))
    assert [found.path for found in conversations.recent()] == [plain]
    plain.unlink()
    assert [found.project() for found in conversations.recent()] == ["/p"]


def test_a_damaged_database_hides_no_other_agents_conversations(jevfold):
    save_opencode(1, "/p", "Hello.")
    opencode.place().write_bytes(b"not a database" * 100)
    id = save_pi(2, "/p", "Hello.")
    assert [entry["id"] for entry in jevfold("--json").json()] == [id]
