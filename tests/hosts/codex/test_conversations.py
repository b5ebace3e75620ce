"""What the shared scenario leaves out: folds that Codex does not know of, faults, subagents."""

import json
import shutil

import pytest

from rig.fake_api import TOO_LONG, Reply, calls, says
from rig.scenario import RULE, UNREAD, module
from rig.shared_scenario import folded_names, reading, result_of, work

FEW = range(4)


@pytest.fixture
def codex(codex):
    codex.run("jevfold", "install", "codex")
    return codex


def configure(codex, text):
    (codex.root / "jevfold").mkdir(exist_ok=True)
    (codex.root / "jevfold" / "settings.toml").write_text(text)


def compacted(codex):
    work(codex, FEW)
    codex.compact()
    codex.say("Carry on.")


def test_it_folds_before_codex_would_and_a_new_proxy_sends_the_same_prefix(codex):
    configure(codex, "[proxy]\nwindow_tokens = 60_000")
    with codex.opened():
        work(codex, range(6))
        assert folded_names(codex) and "tokens" in codex.notices()[0]
        sent = codex.api.requests[-1]["input"]
        codex.stop_proxy()
        assert codex.say("Still there?")["status"] == "completed"
    assert codex.api.requests[-1]["input"][: len(sent)] == sent
    with codex.opened("fork"):
        codex.say("Another way.")
        assert codex.api.requests[-1]["input"][: len(sent)] == sent
    assert "auto" in codex.run("jevfold", "doctor", "codex").partition("Last compactions")[2]
    codex.run("jevfold", "uninstall", "codex")
    with codex.opened("resume"):
        codex.say("Without it.")
    assert folded_names(codex) and RULE in codex.last_sent() and "Another way." in codex.last_sent()
    assert json.dumps(codex.api.requests[-1]).count("You are Codex") == 1


def test_an_unread_result_survives_where_codex_holds_more_than_its_window(codex):
    codex.config.write_text(f"model_context_window = 60000\n{codex.config.read_text()}")
    codex.write("unread.txt", UNREAD)
    folded = [Reply(reply.content, context_tokens=1000) for reply in reading(codex, range(10))]
    with codex.opened():
        codex.say("Work.", *folded, Reply([codex.runs("cat unread.txt")], context_tokens=59_000))
    assert "[jevfold" in codex.last_sent() and UNREAD in codex.last_result()["content"]


def test_a_rewound_conversation_is_listed_once_and_goes_on_after_uninstall(codex):
    with codex.opened():
        compacted(codex)
        turn = codex.say("A mistake.")
        codex.ask("thread/revert", threadId=codex.conversation_id, beforeTurnId=turn["id"])
        name = folded_names(codex)[0]
        assert f"def {name}(order)" in result_of(codex, codex.recalls(name))
    (listed,) = json.loads(codex.run("jevfold", "--json"))
    assert listed["resume"] == f"codex resume {codex.conversation_id}"
    codex.run("jevfold", "uninstall", "codex")
    with codex.opened("resume"):
        codex.say("Without it.")
    assert RULE in codex.last_sent() and "A mistake." not in codex.last_sent()


def test_a_proxy_that_dies_in_mid_turn_is_started_again(codex):
    def dies(_):
        codex.stop_proxy()
        return Reply([says("lost")])

    with codex.opened():
        turn = codex.say("Hello.", dies, Reply([says("arrived")]))
    assert turn["status"] == "completed" and "arrived" in codex.transcript().read_text()


def test_a_request_that_is_too_long_is_folded_and_sent_again(codex):
    with codex.opened():
        work(codex, FEW)
        assert codex.say("More.", TOO_LONG)["status"] == "completed"
    assert folded_names(codex) and codex.api.summaries == 0


@pytest.mark.parametrize("fault", ["settings", "archive"])
def test_after_a_fault_the_turn_goes_on_with_what_was_kept_and_the_user_is_told_once(codex, fault):
    with codex.opened():
        compacted(codex)
        codex.stop_proxy()
        if fault == "settings":
            configure(codex, "judge = 3 +")
        else:
            shutil.rmtree(codex.root / "jevfold")
            configure(codex, "")
            (codex.root / "jevfold" / "archive.sqlite3").write_text("not a database" * 100)
        assert "still here" in result_of(codex, codex.runs("echo still here"))
        assert RULE in codex.last_sent() and "[jevfold" in codex.last_sent()
        assert codex.compact()["status"] == "completed" and codex.api.summaries == 1
    (told,) = codex.notices()[1:]
    assert "Not folding" in told and fault in told


def test_compacting_again_repeats_no_prompt_and_no_instruction(codex):
    codex.write("AGENTS.md", "Amounts are in cents.")
    with codex.opened():
        compacted(codex)
        codex.compact()
        codex.say("Again.")
    sent = json.dumps(codex.api.requests[-1]["input"])
    once = (RULE, "Carry on.", "Amounts are in cents.", "You are Codex", '"additional_tools"')
    assert {text: sent.count(text) for text in once} == dict.fromkeys(once, 1)
    assert sent.count("Go on.") == 3 and len(codex.notices()) == 2
    tools, *items = codex.api.requests[-1]["input"]
    log = next(item for item in items if item.get("name") == "recall")
    assert log["namespace"] in [tool["name"] for tool in tools["tools"]]
    (listed,) = json.loads(codex.run("jevfold", "--json"))
    assert (listed["title"], listed["project"]) == (RULE, str(codex.project))


def test_a_patch_cannot_write_a_marker_or_replace_a_folded_file(codex):
    def patch(name, line):
        text = f"*** Begin Patch\n*** Add File: {name}\n+{line}\n*** End Patch"
        return result_of(codex, calls("exec", input=f"await tools.apply_patch({json.dumps(text)})"))

    with codex.opened():
        compacted(codex)
        marker = "[jevfold" + codex.last_sent().rpartition("[jevfold")[2].partition("]")[0] + "]"
        assert "holds a jevfold marker" in patch("new.py", marker)
        assert "Read the file first" in patch("src/module_0.py", "pass")
        assert (codex.project / "src/module_0.py").read_text() == module(0)
        result_of(codex, codex.reads("src/module_0.py"))
        assert "Refused" not in patch("src/module_0.py", "pass")
    assert (codex.project / "src/module_0.py").read_text() == "pass\n"


@pytest.mark.parametrize("trigger", ["manual", "auto"])
def test_a_compaction_can_be_undone_and_a_file_pinned_for_the_next(codex, trigger):
    with codex.opened():
        work(codex, FEW)
        codex.compact() if trigger == "manual" else codex.say("More.", TOO_LONG)
        codex.say("Carry on.")
        assert folded_names(codex)
        codex.say("jevfold: undo")
        codex.say("jevfold: undo")
        assert "is undone" in codex.notices()[-2] and "no compaction" in codex.notices()[-1]
        codex.say("jevfold: keep src/module_0.py")
        codex.say("And now?")
        assert "[jevfold" not in codex.last_sent() and "jevfold:" not in codex.last_sent()
        assert "Carry on." in codex.last_sent() and not folded_names(codex)
        codex.compact()
        codex.say("Pinned?")
        assert "[jevfold" in codex.last_sent() and not folded_names(codex)


def test_an_undo_in_a_fork_leaves_its_parent_compacted(codex):
    with codex.opened():
        compacted(codex)
    parent = codex.conversation_id
    with codex.opened("fork"):
        codex.say("Another way.")
        codex.say("jevfold: undo")
        codex.say("And now?")
        assert not folded_names(codex)
    codex.conversation_id = parent
    with codex.opened("resume"):
        codex.say("Back again.")
    assert folded_names(codex)


def test_one_conversation_cannot_recall_anothers(codex):
    with codex.opened():
        compacted(codex)
        name = folded_names(codex)[0]
    with codex.opened():
        assert f"def {name}" not in result_of(codex, codex.recalls(name))


def test_a_subagent_recalls_what_it_inherits_and_is_compacted_and_guarded_on_its_own(codex):
    with codex.opened():
        compacted(codex)
        inherited = folded_names(codex)[0]
        codex.api.subagent_script += [
            *reading(codex, range(4, 10)),
            Reply([codex.runs("true")], context_tokens=codex.FULL_TOKENS),
            Reply([codex.recalls(inherited)]),
            Reply([codex.recalls("step_4_140")]),
            Reply([codex.runs("echo new > src/module_4.py")]),
        ]
        spawn = calls("collaboration.spawn_agent", task_name="helper", message="Read on.")
        wait = calls("collaboration.wait_agent", timeout_ms=100_000)
        codex.say("Delegate.", Reply([spawn]), Reply([wait]))
    sent = json.dumps(codex.api.subagent_requests[-1]["input"])
    assert f"def {inherited}(order)" in sent and "def step_4_140(order)" in sent
    assert "Read the file first" in sent and "Read on." in sent and codex.api.summaries == 0
    assert len(json.loads(codex.run("jevfold", "--json"))) == 1


def test_the_terminal_shows_one_line_after_compact(codex):
    with codex.opened():
        work(codex, FEW)
    with codex.in_tmux("codex", "resume", codex.conversation_id, prompt="Go on.") as terminal:
        terminal.enter("/compact", until="jevfold: ")
        assert terminal.screen().count("jevfold") == 1
