"""The recall tool, automatic recall, the guards and /jevfold, in the real client."""

import base64
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from jevfold import recalling
from rig.api_rules import blocks
from rig.client import wait_for
from rig.fake_api import Reply, calls, says, thinks
from rig.scenario import module, read_modules
from rig.sessions import (
    PNG,
    RECALL,
    chat,
    exchange,
    fill,
    folded_names,
    id_holding,
    plugin,
    saved,
    script,
    use,
)

HINT = "jevfold found these"


def compacted(claude, numbers=range(8)):
    fill(claude, numbers)
    claude.say("/compact")
    claude.say("Carry on.")


def next_page(text):
    found = re.search(r"For the next page, recall (\{.*\})", text)
    return json.loads(found[1]) if found else None


def test_the_tool_is_there_from_the_first_request_and_no_process_starts_before_a_compaction(claude):
    starts, asked_of_it = claude.root / "starts", claude.root / "requests"
    counting = f'echo $$ >> {starts}\ntee {asked_of_it} | {sys.executable} "$@"'
    claude.env["JEVFOLD_PYTHON"] = script(claude.root / "python", counting)
    claude.write(".jevfold.toml", "profile = 'coding'")
    long, shot = "".join(map(module, range(70, 75))), claude.project / "shot.png"
    shot.write_bytes(base64.b64decode(PNG))
    with claude.started(*plugin()):
        claude.say("[jevfold k3f9x2a1qd] What of step_0_150?")
        tool = next(tool for tool in claude.api.requests[0]["tools"] if tool["name"] == RECALL)
        assert tool["description"] == recalling.TOOL_DESCRIPTION
        assert tool["input_schema"] == recalling.TOOL_SCHEMA
        assert not tool.get("defer_loading")
        assert "Nothing has been folded" in use(claude, RECALL, query="anything")["content"]
        assert use(claude, "Bash", command="echo '[jevfold k3f9x2a1qd]' a_name; false")["is_error"]
        use(claude, "Read", file_path=str(shot))
        use(claude, "Write", file_path=str(claude.project / "long.py"), content=long)
        assert not starts.exists()

        compacted(claude)
        pages, asked = [], {"query": id_holding(claude, "step_71_150")}
        while asked:
            page = use(claude, RECALL, **asked)["content"]
            asked = next_page(page)
            pages.append(page.partition("\n")[2] if asked else page)
        assert len(pages) > 1
        assert "".join(pages).split() == long.split()
        image = re.search(
            r"id (\w{10}) \(media\)", use(claude, RECALL, query="shot.png")["content"]
        )
        assert PNG not in claude.last_sent()
        use(claude, RECALL, query=image[1])
        assert PNG in claude.last_sent()
        use(claude, "Bash", command="cat long.py 2>/dev/null | head -3")
        use(claude, "Read", file_path=str(claude.project / "long.py"), limit=3)
        use(claude, "Write", file_path=str(claude.project / "new.py"), content="new")
        assert len(starts.read_text().split()) == 1
    assert '"view":' not in asked_of_it.read_text()  # which is the costly part
    assert '"op":"recall"' in asked_of_it.read_text()
    assert all(event.get("permission_denials", []) == [] for event in claude.events)


def test_automatic_recall_quotes_what_a_prompt_or_a_failure_names_and_never_twice(claude):
    with claude.started(*plugin()):
        compacted(claude)
        first, second, third, fourth, *_ = folded_names(claude)
        in_view = re.search(r"def (step_\w+)", claude.last_sent())[1]
        claude.say(f"Is {in_view} like no_such_name?")
        use(claude, "Bash", command=f"true {fourth}")
        assert HINT not in claude.last_sent()
        claude.say(f"What does {first} return?")
        assert f"def {first}(order)" in claude.last_sent()
        assert re.search(r"id \w{10}, from line \d+, folded a moment ago", claude.last_sent())
        use(claude, "Bash", command=f"echo 'NameError: {second}'; false")
        assert f"def {second}(order)" in claude.last_sent()
        assert claude.last_sent().count(HINT) == 2
    off = Path(claude.write(".jevfold.toml", "plugin.auto_recall = false"))
    with claude.started(*plugin(), "--resume", claude.conversation_id):
        claude.say(f"And {third}?")
        assert claude.last_sent().count(HINT) == 2
    off.unlink()
    with claude.started(*plugin(), "--resume", claude.conversation_id):
        claude.say(f"And {(fifth := folded_names(claude)[0])}?")
        assert f"def {fifth}(order)" in claude.last_sent()
        claude.say(f"And {first} again?")
        assert claude.last_sent().count(HINT) == 3


def test_a_call_that_holds_a_marker_is_refused_and_a_look_alike_is_not(claude):
    new = claude.project / "new.txt"
    with claude.started(*plugin()):
        compacted(claude)
        id = re.search(r"\[jevfold (\w{10})", claude.last_sent())[1]
        for tool, arguments in (
            ("Write", {"file_path": str(new), "content": f"[jevfold {id}]"}),
            ("Bash", {"command": f"echo 'a [jevfold {id}: 3 of 9 lines] b' > {new}"}),
        ):
            result = use(claude, tool, **arguments)
            assert result["is_error"]
            assert f"Recall {id}" in result["content"]
            assert not new.exists()
        use(claude, "Write", file_path=str(new), content="[jevfold k3f9x2a1qd]")
    assert new.read_text() == "[jevfold k3f9x2a1qd]"


@pytest.mark.parametrize("model", ["claude-opus-5-6", "claude-sonnet-4-5"])
def test_a_file_seen_only_as_a_fold_is_not_overwritten_until_it_is_read_or_recalled(claude, model):
    insists_on_a_read = "sonnet" in model
    claude.api.binds_thinking = not insists_on_a_read
    read, recalled, edited = (str(claude.project / f"src/module_{n}.py") for n in (1, 2, 3))

    def overwritten(path):
        use(claude, "Write", file_path=path, content="new")
        return Path(path).read_text() == "new"

    with claude.started(*plugin(), "--model", model):
        fill(claude, range(8))
        claude.say("Go on.", Reply([thinks("lately"), says("Yes.")]))
        claude.say("/compact")
        claude.say("Carry on.")
        assert ('"thinking": "lately"' in claude.last_sent()) == insists_on_a_read
        id = id_holding(claude, "step_2_150")
        assert not overwritten(read)
    with claude.started(*plugin(), "--model", model, "--resume", claude.conversation_id):
        use(claude, "Read", file_path=read, offset=1, limit=5)
        assert not overwritten(read)
        use(claude, "Read", file_path=read)
        assert overwritten(read)

        assert not overwritten(recalled)
        use(claude, RECALL, query=id)
        assert overwritten(recalled) or "not been read" in claude.last_result()["content"]
        assert insists_on_a_read or Path(recalled).read_text() == "new"

        change = {"file_path": edited, "old_string": "step_3_150(", "new_string": "renamed("}
        if use(claude, "Edit", **change).get("is_error"):
            assert insists_on_a_read
            use(claude, "Read", file_path=edited)
            use(claude, "Edit", **change)
        assert Path(edited).read_text() == module(3).replace("step_3_150(", "renamed(")
        assert overwritten(str(claude.project / "brand_new.py"))


def test_a_shell_command_does_not_overwrite_a_folded_file_either(claude):
    path = claude.project / "src/module_1.py"
    with claude.started(*plugin()):
        compacted(claude)
        for command in (
            "cat > src/module_1.py <<'EOF'\nnew\nEOF",
            f"cat <<EOF >{path}\nnew\nEOF\npython3 --version",
            "python3 --version && cat > src/module_1.py <<E\nnew\nE",
            "set -e\ncat > new.py <<A\nnew\nA\ncat > src/module_1.py <<B\nnew\nB",
            "{ echo a; echo b; } > src/module_1.py",
            "cd src && echo new | tee module_1.py",
            "echo 'a = 1; b = 2' > src/module_1.py",
            'printf "one \\" && \ntwo" 1> src/module_1.py',
        ):
            assert "Read the file first" in use(claude, "Bash", command=command)["content"]
        use(claude, "Bash", command="echo last >> src/module_1.py")
        assert path.read_text() == module(1) + "last\n"
        use(claude, "Bash", command="head -5 src/module_1.py")
        assert use(claude, "Bash", command="echo new > src/module_1.py")["is_error"]
        use(claude, "Read", file_path=str(path))
        use(claude, "Bash", command="echo new > src/module_1.py")
    assert path.read_text() == "new\n"


@pytest.mark.parametrize("options", [(), ("--no-session-persistence",)], ids=["saved", "unsaved"])
def test_the_slash_command_reports_previews_and_searches_unseen_by_the_model(claude, options):
    def answer(command):
        return claude.say(command)[-1]["result"]

    with claude.started(*plugin(), *options):
        assert "Last compaction: none" in answer("/jevfold")
        fill(claude)
        preview = answer("/jevfold preview")
        assert re.search(r"would give: [\d,]+ → [\d,]+ tokens", preview)
        assert "Read " + str(claude.project / "src/module_") in preview
        assert not (claude.root / "jevfold").exists()
        claude.say("/compact")
        claude.say("Carry on.")
        name = folded_names(claude)[0]
        assert claude.notices()[-1] in answer("/jevfold")
        assert f"def {name}(order)" in answer(f"/jevfold recall {name}")
        assert "Usage" in answer("/jevfold what")
        claude.say("Last.")
    added = {block["text"].strip() for block in blocks(claude.api.requests[-1]["messages"][-1])}
    assert added == {"(no content)", "Last."}
    assert "would give" not in claude.last_sent()
    assert "/jevfold" not in claude.last_sent().replace(str(claude.root), "")


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_in_the_terminal_one_line_reports_and_the_slash_command_leaves_no_trace(claude):
    claude.run("jevfold", "install")  # an interactive client writes into a folder loaded by path
    claude.api.script += [*read_modules(claude, range(8)), Reply([says("All are read.")])]
    with claude.terminal() as terminal:
        terminal.enter("Read them.", until="All are read.")
        terminal.enter("/compact", until="no summary")
        screen = terminal.screen()  # the client prints the kept rows again
        assert screen.index("no summary") > screen.rindex("All are read.")
        terminal.enter("/jevfold recall step_0_150", until="def step_0_150(order)")
        terminal.escape(until_gone="def step_0_150(order)")
        terminal.enter("/jevfold", until="Last compaction")
        terminal.escape(until_gone="Last compaction")
        claude.api.script += [Reply([calls(RECALL, query="step_1_150")]), Reply([says("Found.")])]
        terminal.enter("Look it up.", until="Found.")
        assert "def step_1_150(order)" in claude.last_result()["content"]

        full = Reply([calls("Bash", command="echo newest")], context_tokens=370_000)
        claude.api.script += [*read_modules(claude, range(8, 16)), full, Reply([says("Again.")])]
        terminal.enter("Read more.", until="Again.")
        wait_for(lambda: "no summary" in terminal.screen().rpartition("Read more.")[2])
    assert "recall step_0_150" not in claude.last_sent()
    assert "(no content)" not in claude.last_sent()
    assert claude.api.summaries == 0


@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
def test_rewind_lists_only_what_the_user_typed(claude):
    claude.run("jevfold", "install")
    rows = chat("FIRST-PROMPT")
    for number in range(6):
        rows += chat("<task-notification>Still waiting.</task-notification>")[:1]
        rows += exchange(calls("Bash", command=f"check {number}"), module(number))
        hook = {"hookName": "PostToolUse:Bash", "content": [f"HOOK-{number}"]}
        rows += [{"type": "hook_additional_context", **hook}, *chat("")[1:]]
    with claude.terminal("--resume", saved(claude, [*rows, *chat("LAST-PROMPT")])) as terminal:
        terminal.enter("/compact", until="no summary")
        claude.api.script.append(Reply([says("Here.")]))
        terminal.enter("NEXT-PROMPT", until="Here.")
        terminal.enter("/rewind", until="(current)")

        def listed():
            """The line under each prompt, about its code changes, is drawn a moment later."""
            menu = terminal.screen().rpartition("Restore the code")[2]
            return set(re.findall(r"(\S.*?) *\n.*code", menu)) - {"/compact"}

        typed = {"FIRST-PROMPT", "LAST-PROMPT", "NEXT-PROMPT"}
        wait_for(lambda: listed() >= typed, terminal.screen)
        assert listed() == typed
    assert "notice folded]" in claude.last_sent() and "HOOK-5" in claude.last_sent()
