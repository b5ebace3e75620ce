"""Compacting before the context is full, in the real client."""

import json
import re
import time

import pytest

from rig.client import wait_for
from rig.fake_api import Reply, calls, says
from rig.scenario import module, read_modules
from rig.sessions import chat, exchange, fill, folded_names, plugin, saved, script, use

pytestmark = pytest.mark.slow


def worked(claude, hours_ago, modules=22):
    """A conversation that holds about 8,000 tokens for each module."""
    rows = chat("Read the modules.")[:1]
    for number in range(modules):
        rows += exchange(calls("Read", file_path=f"/src/module_{number}.py"), module(number))
    rows += [*chat("", "Done.")[1:], *chat("Go on."), *chat("Go on.")]
    return "--resume", saved(claude, rows, hours_ago)


def results(claude):
    return [event["result"] for event in claude.events if event["type"] == "result"]


@pytest.mark.parametrize(
    ("hours_ago", "options", "modules", "is_small"),
    [(3, {}, 22, True), (0, {}, 22, False), (3, {"pace": "late"}, 22, False), (3, {}, 2, False)],
)
def test_the_first_request_after_a_cold_resume_is_small(
    claude, hours_ago, options, modules, is_small
):
    hook = {"type": "command", "command": "env >> seen.txt"}
    hooks = {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}
    claude.write(".claude/settings.json", json.dumps(hooks))
    with claude.started(*plugin(**options), *worked(claude, hours_ago, modules)):
        claude.say("Back again.", Reply([says("Welcome.")]))
        assert bool(folded_names(claude, range(2))) == is_small
        assert "Back again." in claude.last_sent()
        assert len(claude.api.requests) == 1
        printed = use(claude, "Bash", command="printenv CLAUDE_AUTOCOMPACT_PCT_OVERRIDE; echo end")
    assert printed["content"].startswith("end")
    assert "AUTOCOMPACT" not in (claude.project / "seen.txt").read_text()
    assert results(claude) == ["Welcome.", "ok"]  # a program gets one answer for each prompt
    assert (len(claude.notices()), claude.api.summaries) == (is_small, 0)


def test_a_break_inside_a_session_counts_and_the_users_own_threshold_is_restored(claude):
    claude.env |= {"JEVFOLD_CACHE_SECONDS": "8", "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "97"}
    with claude.started(*plugin()):
        fill(claude, range(14))
        time.sleep(8)
        printed = use(claude, "Bash", command="printenv CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")
    assert printed["content"].startswith("97")
    assert folded_names(claude)
    assert claude.api.summaries == 0


def test_the_terminal_compacts_during_the_break_and_leaves_a_draft_alone(claude):
    with claude.terminal(*plugin(), *worked(claude, 3)) as terminal:
        terminal.tmux("send-keys", "-l", "Half a thought")
        terminal.wait_for("no summary")
        assert claude.api.requests == []
        terminal.enter(", finished.", until="finished.")
        wait_for(lambda: claude.api.requests, terminal.screen)
    assert "Half a thought, finished." in claude.last_sent()
    log = json.loads(next(claude.config.glob("plugins/data/*/log.json")).read_bytes())
    assert len(log) == 1  # the prompt waited for no second one
    assert folded_names(claude)
    assert claude.api.summaries == 0


@pytest.mark.parametrize(("options", "compactions"), [({}, 1), ({"compact_at_percent": 90}, 0)])
def test_a_very_large_warm_context_is_compacted_unless_the_user_set_a_trigger(
    claude, options, compactions
):
    with claude.started(*plugin(**options)):
        claude.say("Hello.")
        fill(claude, range(22))
    assert (len(claude.notices()), claude.api.summaries) == (compactions, 0)


def test_a_turn_that_ends_with_a_full_context_gives_a_program_no_stray_result(claude):
    with claude.started(*plugin()):
        claude.say("Hello.")
        claude.say("Read.", *read_modules(claude, range(12)), Reply([says("Full.")], 370_000))
        claude.say("Next.", Reply([says("Answered.")]))
    assert results(claude) == ["ok", "Full.", "Answered."]


def test_nothing_is_compacted_unasked_if_the_clients_own_compaction_is_off(claude):
    claude.env["DISABLE_AUTO_COMPACT"] = "1"
    with claude.terminal(*plugin(pace="thrifty"), *worked(claude, 3)) as terminal:
        for word in ("One", "Two"):
            claude.api.script.append(Reply([says(f"{word} answered.")]))
            terminal.enter(f"{word} asked.", until=f"{word} answered.")
    assert not folded_names(claude)


def test_thrifty_compacts_a_long_turn_but_not_a_short_one(claude):
    with claude.started(*plugin(pace="thrifty")):
        claude.say("Hello.")
        claude.say("Read.", *read_modules(claude, range(2)))
        assert claude.notices() == []
        claude.say("Read on.", *read_modules(claude, range(2, 32)), Reply([says("Read.")]))
    assert folded_names(claude)
    assert results(claude) == ["ok", "ok", "Read."]
    assert claude.api.summaries == 0


def test_an_early_compaction_that_fails_costs_no_summary_and_no_prompt(claude, tmp_path):
    fails = 'case "$line" in *\'"op":"compact"\'*) exit 1;; esac; printf "%s\\n" "$line"'
    python = claude.env["JEVFOLD_PYTHON"]
    body = f'exec bash -c \'exec "$0" "$@" < <(sh {tmp_path}/filter)\' {python} "$@"'
    script(tmp_path / "filter", f"while IFS= read -r line; do {fails}; done")
    claude.env["JEVFOLD_PYTHON"] = script(tmp_path / "python", body)
    with claude.started(*plugin(pace="thrifty"), *worked(claude, 3)):
        claude.say("Back again.", Reply([says("Welcome.")]))
        use(claude, "Bash", command="true")
    assert (results(claude), claude.api.summaries) == (["Welcome.", "ok"], 0)
    assert not folded_names(claude)
    (line,) = claude.notices()  # and it is not tried again
    assert "Folding failed" in line


def test_the_status_and_doctor_count_the_tokens_not_sent(claude):
    def not_sent():
        text = claude.say("/jevfold")[-1]["result"]
        return int(re.search(r"Not sent so far: ([\d,]+)", text)[1].replace(",", ""))

    with claude.started(*plugin()):
        fill(claude, range(8))
        claude.say("/compact")
        assert not_sent() == 0
        before, after = (int(n.replace(",", "")) for n in claude.notices()[0].split()[0:3:2])
        use(claude, "Bash", command="true")
        wait_for(lambda: not_sent() == 2 * (before - after), not_sent)
    claude.run("jevfold", "install")
    assert f"{2 * (before - after):,}" in claude.run("jevfold", "doctor")
