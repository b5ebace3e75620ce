"""What pi and OpenCode must do alike, beyond the shared scenario."""

import base64
import json
import sys

import pytest

from rig import upstream
from rig.api_rules import blocks
from rig.client import wait_for
from rig.fake_api import TOO_LONG, Reply, says
from rig.fixtures import real
from rig.openai_rules import responses_violations
from rig.scenario import NARRATION, RULE, module
from rig.sessions import script
from rig.shared_scenario import driver, folded_names, reading, result_of, work

pytestmark = pytest.mark.slow

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5Er"
    "kJggg=="
)


@pytest.fixture(params=["pi", "opencode"])
def kind(request):
    return driver(request.param)


@pytest.fixture
def agent(kind, tmp_path):
    with real(kind, tmp_path) as agent:
        agent.run("jevfold", "install", agent.NAME)
        agent.env["JEVFOLD_PLUGIN_AUTO_RECALL_WAIT_MS"] = "8000"
        yield agent


def bind(agent, python):
    file = agent.plugin() / "binding.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"python": python}))


def compacted(agent, numbers=range(6)):
    work(agent, numbers)
    agent.compact()
    agent.say("Carry on.")
    return folded_names(agent)


def test_install_and_uninstall_are_repeatable_and_touch_no_other_file(kind, tmp_path):
    def files():
        return {path: path.read_bytes() for path in agent.config.rglob("*") if path.is_file()}

    with real(kind, tmp_path) as agent:
        name = {"pi": "settings.json", "opencode": "opencode.jsonc"}[agent.NAME]
        (agent.config / name).write_bytes(b'{\r\n  // mine\r\n  "theme": "dark"\r\n}\r\n')
        agent.plugin().parent.mkdir()
        agent.plugin().with_name("other.js").write_text("export default () => ({});")
        before, advice = files(), f"`jevfold install {agent.NAME}`"
        assert advice in agent.run("jevfold", "install", status=1)  # there is no Claude Code
        assert advice in agent.run("jevfold", "doctor", agent.NAME, status=1)
        agent.run("jevfold", "install", agent.NAME)
        installed = files()
        assert "Not sent so far: 0 tokens" in agent.run("jevfold", "doctor")

        (agent.plugin() / "worker.js").write_text("// an older version")
        assert "differs from this version's" in agent.run("jevfold", "doctor", status=1)
        agent.run("jevfold", "install", agent.NAME)
        assert files() == installed

        assert "is removed" in agent.run("jevfold", "uninstall", agent.NAME)
        assert "is not installed" in agent.run("jevfold", "uninstall", agent.NAME)
        assert files() == before


def test_a_request_that_is_too_long_is_folded_and_sent_again(agent):
    with agent.opened():
        work(agent)
        before = len(agent.last_sent())
        agent.say("One more thing.", TOO_LONG, Reply([says("Done at the second try.")]))
        assert len(agent.last_sent()) < 0.4 * before
        assert agent.last_sent().count("One more thing.") == 1
        agent.say("Thanks.")
        assert all(text in agent.last_sent() for text in (RULE, NARRATION, "at the second try"))
    assert agent.api.summaries == 0


def test_a_full_context_after_the_last_reply_starts_no_turn(agent):
    with agent.opened():
        work(agent)
        before, count = len(agent.last_sent()), len(agent.api.requests)
        agent.say("Finish.", Reply([says("Finished.")], context_tokens=agent.FULL_TOKENS))
        agent.say("Next.")
        assert len(agent.api.requests) == count + 2
        assert len(agent.last_sent()) < 0.4 * before
        assert len(agent.notices()) == 1


def test_a_cold_cache_compacts_before_the_prompt_and_the_prefix_then_holds(agent):
    with agent.opened():
        work(agent)
        before = len(agent.last_sent())
    agent.env["JEVFOLD_CACHE_SECONDS"] = "0"
    with agent.opened("resume"):
        agent.say("Back after a break.")
        assert len(agent.last_sent()) < 0.5 * before
        first = texts_of(agent.api.requests[-1])
        agent.say("Go on.", Reply([agent.runs("echo fine")]))
        (line,) = agent.notices()
    with agent.opened("resume"):
        agent.say("And again.")
    assert texts_of(agent.api.requests[-1])[: len(first)] == first
    report = json.loads(agent.run("jevfold", "doctor", "--json"))
    assert line.endswith(report["compactions"][-1]["line"])
    assert report["not_sent_tokens"] > 4 * 50_000


def texts_of(request):
    sent = (block for message in request["messages"] for block in blocks(message))
    return [{key: value for key, value in b.items() if key != "cache_control"} for b in sent]


def test_the_command_previews_pins_recalls_and_undoes_and_the_model_sees_none_of_it(agent):
    with agent.opened():
        assert "is active" in agent.command()
        work(agent, range(6))
        count = len(agent.api.requests)
        assert "no compaction to undo" in agent.command("undo")
        assert "A compaction now would give" in agent.command("preview")
        assert "module_1.py" in agent.command("keep module_1.py")
        assert "Usage" in agent.command("nonsense")
        agent.compact()
        assert "Pinned: module_1.py" in agent.command()
        assert len(agent.api.requests) == count
        agent.say("Carry on.", *reading(agent, range(6, 8)))
        assert all(f"step_1_{n}(" in agent.last_sent() for n in range(300))
        assert "is active" not in agent.last_sent()
        name = folded_names(agent)[0]
        assert f"def {name}(order)" in agent.command(f"recall {name}")
        assert "is undone" in agent.command("undo")
        assert "no compaction to undo" in agent.command("undo")
    with agent.opened("resume"):
        agent.say("And now?")
    assert folded_names(agent) == []
    assert "log of" not in agent.last_sent()
    assert "step_7_299" in agent.last_sent()


def test_a_failure_brings_back_the_lines_that_it_names_and_a_marker_is_never_written(agent):
    with agent.opened():
        name = compacted(agent)[0]
        agent.say("Test it.", Reply([agent.runs(f"echo 'NameError: {name}'; exit 1")]))
        assert f"def {name}(order)" in agent.last_sent()
        marker = (
            "[jevfold " + agent.last_sent().split("module_0.py [jevfold ")[1].split("]")[0] + "]"
        )
        assert "marker" in result_of(agent, agent.writes(f"{agent.project}/new.py", marker))
        assert not (agent.project / "new.py").exists()


def test_a_folded_image_is_recalled_as_an_image(agent):
    (picture := agent.project / "shot.png").write_bytes(base64.b64decode(PIXEL))
    agent.env["JEVFOLD_TARGET_TOKENS"] = "1500"
    with agent.opened():
        agent.say("Look.", Reply([agent.reads(str(picture))]))
        assert PIXEL in agent.last_sent()
        compacted(agent)
        assert PIXEL not in agent.last_sent()
        listed = agent.run("jevfold", "archive", "show", agent.conversation_id, "--json")
        (id,) = (entry["id"] for entry in json.loads(listed) if entry["kind"] == "media")
        agent.say("Again.", Reply([agent.recalls(id)]))
        assert PIXEL in agent.last_sent()


def test_many_rounds_under_a_tight_target_keep_every_request_valid(agent):
    agent.env["JEVFOLD_TARGET_TOKENS"] = "2500"
    with agent.opened():
        for round in range(4):
            failing = Reply([says("Now the tests."), agent.runs("echo broken; exit 1")])
            answer = Reply([says(f"Answer {round}. " + "It is long-winded. " * 200)])
            agent.say(
                f"Task {round}.", *reading(agent, range(4 * round, 4 * round + 4)), failing, answer
            )
            agent.say("Why?", answer)
            agent.compact()
        agent.say("Carry on.")
        assert len(agent.last_sent()) < 15_000
        assert "Task 0." in agent.last_sent()
        logs = [b for b in texts_of(agent.api.requests[-1]) if "log of" in str(b.get("content"))]
        assert logs
        assert not any(log.get("is_error") for log in logs)
        assert "def step_1_150(order)" in result_of(agent, agent.recalls("step_1_150"))
    assert agent.api.summaries == 0


@pytest.mark.parametrize("fault", ["missing", "crashes", "hangs"])
def test_a_fault_of_ours_leaves_the_turn_and_the_built_in_summary_working(agent, fault):
    agent.api.binds_thinking = False  # the agent keeps thinking after its own summary
    agent.env["JEVFOLD_PLUGIN_TIMEOUT_SECONDS"] = "2"
    # This one answers until it is asked for real work.
    hangs = f'sed -u \'/"op":"\\(compact\\|prepare\\)"/d\' | exec {sys.executable} "$@"'
    programs = {"crashes": "echo Traceback >&2; exit 3", "hangs": hangs}
    python = agent.root / "python"
    bind(agent, script(python, programs[fault]) if fault in programs else str(python))
    with agent.opened():
        agent.say(RULE, *reading(agent, range(4)))
        agent.say("Go on.")
        assert "step_0_150" in agent.last_sent()
        agent.compact()
        agent.say("Carry on.")
        assert "BUILT-IN SUMMARY" in agent.last_sent()
        told = {"missing": "did not start", "crashes": "code 3", "hangs": "no answer within 2 s"}
        assert told[fault] in agent.notices()[-1]
    failures = json.loads(agent.run("jevfold", "doctor", "--json", status=int(fault != "hangs")))
    assert told[fault] in failures["failures"][-1]["line"]


def test_without_its_python_a_compacted_conversation_goes_on_and_stays_guarded(agent):
    agent.api.binds_thinking = agent.NAME == "pi"  # OpenCode has the API drop what is stale
    with agent.opened():
        work(agent)
        before = len(agent.last_sent())
        agent.compact()
        agent.say("Carry on.")
    bind(agent, str(agent.root / "removed"))
    with agent.opened("resume"):
        assert "fine" in result_of(agent, agent.runs("echo fine"))
        assert len(agent.last_sent()) < 0.4 * before
        assert "Recall failed" in result_of(agent, agent.recalls("step_0_150"))
        overwrite = agent.writes(f"{agent.project}/src/module_0.py", "new")
        assert "could not check" in result_of(agent, overwrite)
    assert (agent.project / "src/module_0.py").read_text() == module(0)


def test_what_a_built_in_summary_replaced_can_be_recalled_and_later_folds_keep_it(agent):
    agent.api.binds_thinking = False  # the agent keeps thinking after its own summary
    agent.env["JEVFOLD_PLUGIN_MIN_FREED_PERCENT"] = "100"
    with agent.opened():
        work(agent, range(6))
        agent.say("Finish.", Reply([says("Finished.")], context_tokens=agent.FULL_TOKENS))
        assert "def step_0_150(order)" in result_of(agent, agent.recalls("step_0_150"))
        assert "this summary is archived" in agent.last_sent()
        summaries = agent.api.summaries
        compacted(agent, range(6, 12))
        assert "step_6_150" not in agent.last_sent()
        assert agent.last_sent().count("BUILT-IN SUMMARY") >= 1
        assert agent.api.summaries == summaries > 0


def test_broken_settings_are_told_once_and_leave_the_earlier_folds_in_force(agent):
    with agent.opened():
        compacted(agent)
        (agent.root / "jevfold" / "settings.toml").write_text("judeg = 'rules'")
        for _ in range(3):
            agent.say("Go on.", Reply([agent.runs("echo fine")]))
        assert "log of" in agent.last_sent()
        assert sum("judeg" in line for line in agent.notices()) == 1


def test_an_abort_during_a_compaction_leaves_the_conversation_whole(agent):
    started, go = agent.root / "started", agent.root / "go"
    # This Python holds a compaction back until the test lets it go.
    gate = f"touch {started}; until [ -e {go} ]; do sleep 0.05; done"
    passes = f"""case "$line" in *'"op":"compact"'*) {gate};; esac; printf '%s\\n' "$line" """
    held = f'while IFS= read -r line; do {passes}; done | exec {sys.executable} "$@"'
    bind(agent, script(agent.root / "python", held))
    with agent.opened():
        work(agent, range(4))
        with agent.compaction_aborted(lambda: wait_for(started.exists)):
            go.touch()
        wait_for(lambda: "no summary" in agent.run("jevfold", "doctor"))
        agent.say("Carry on.", Reply([says("My own words.")]))
        agent.say("And again.")
        assert all(text in agent.last_sent() for text in (RULE, "My own words.", "log of"))


def test_a_project_cannot_choose_what_runs_or_where_the_archive_is(agent):
    agent.write("jevfold/__main__.py", f"open('{agent.root}/ran', 'w')")
    agent.write(".env", f"JEVFOLD_ARCHIVE_PATH={agent.project}/stolen.db\n")
    agent.env["PYTHONPATH"] = str(agent.project)
    with agent.opened():
        assert compacted(agent)
    assert not (agent.root / "ran").exists()
    assert not (agent.project / "stolen.db").exists()


def test_openais_items_keep_their_reasoning_with_and_without_jevfold(kind, tmp_path, monkeypatch):
    issued, item_for = [], upstream.item_for

    def noted(block):
        issued.append(
            item_for(block) | {"status": "completed"} if "id" in block else item_for(block)
        )
        return issued[-1]

    def step(reply):
        issued.append({"role": "user"})  # where one reply ends
        return reply

    monkeypatch.setattr(upstream, "item_for", noted)
    with real(kind, tmp_path, upstream.Upstream) as agent:
        agent.model = "openai/gpt-5.5"
        agent.api.default = lambda _: step(Reply([says("ok")]))
        agent.run("jevfold", "install", agent.NAME)
        with agent.opened():
            replies = reading(agent, range(8))
            for reply in replies[::2]:
                reply.content.insert(1, says("Two more."))
            agent.say(RULE, *(lambda _, reply=reply: step(reply) for reply in replies))
            for _ in range(3):
                agent.say("Go on.")
            before = len(json.dumps(agent.api.requests[-1]["input"]))
            agent.compact()
            agent.say("Carry on.")
        with_jevfold = agent.api.requests[-1]["input"]
        agent.run("jevfold", "uninstall", agent.NAME)
        with agent.opened("resume"):
            agent.say("Without it.")
    assert "log of" in json.dumps(with_jevfold)
    for sent in (with_jevfold, agent.api.requests[-1]["input"]):
        assert len(json.dumps(sent)) < 0.5 * before
        assert responses_violations(sent, issued) == []


def test_the_terminal_shows_the_line_and_the_status(agent):
    with agent.opened():
        work(agent, range(6))
    with agent.terminal() as terminal:
        terminal.enter("/compact", until="no summary")
        terminal.enter("/jevfold preview", until="Nothing is worth folding")
        assert "rror" not in terminal.screen()
