"""Pins, undo and the status line, in the real client."""

import json
import re

import pytest

from rig.client import wait_for
from rig.fake_api import Reply, calls, says, thinks
from rig.scenario import read_modules
from rig.sessions import IMAGE, fill, folded_names, plugin

pytestmark = pytest.mark.slow


def command(claude, line):
    return claude.say(f"/jevfold {line}")[-1]["result"]


def lines_in_view(claude, number):
    return len(set(re.findall(rf"def step_{number}_\d+\(", claude.last_sent())))


def resumed_copy(claude):
    answer = command(claude, "undo")
    assert "--resume" in answer
    return tuple(answer.split()[-2:])


def test_a_pin_keeps_a_file_whole_in_a_fork_too_until_it_is_dropped(claude):
    with claude.started(*plugin()):
        fill(claude, range(8))
        assert re.search(r"module_2.py: 1 call in view", command(claude, "keep module_2.py"))
        assert "nothing.py: 0 calls" in command(claude, "keep nothing.py")
        assert "nothing.py" not in command(claude, "keep --drop nothing.py")
        assert "is not pinned" in command(claude, "keep --drop nothing.py")
        claude.say("Go on.")
    with claude.started(*plugin(), "--resume", claude.conversation_id, "--fork-session"):
        assert "module_2.py" in command(claude, "keep")
        claude.say("/compact")
        claude.say("Carry on.")
        assert lines_in_view(claude, 2) == 300 > lines_in_view(claude, 3)
        command(claude, "keep --drop module_2.py")
        fill(claude, range(8, 16))
        claude.say("/compact")
        claude.say("Carry on.")
        assert lines_in_view(claude, 2) < 300


def test_a_focus_that_names_a_file_says_how_much_stays_and_its_advice_works(claude):
    claude.env["JEVFOLD_TARGET_TOKENS"] = "7000"
    with claude.started(*plugin()):
        fill(claude, range(8))
        claude.say("/compact keep module_2.py whole")
        kept = re.search(r"module_2.py keeps (\d+) of 900 lines", claude.notices()[0])[1]
        claude.say("Carry on.")
        assert int(kept) == pytest.approx(3 * lines_in_view(claude, 2), abs=20)
        assert int(kept) > 100
        copy = resumed_copy(claude)
    claude.env["JEVFOLD_TARGET_TOKENS"] = "20000"
    with claude.started(*plugin(), *copy):
        command(claude, "keep module_2.py")
        claude.say("/compact keep module_2.py whole")
        claude.say("Carry on.")
    assert lines_in_view(claude, 2) == 300
    assert "module_2.py keeps" not in claude.notices()[-1]


def test_undo_restores_the_request_exactly_and_keeps_the_work_since(claude):
    with claude.started(*plugin()):
        claude.say([says("Look."), IMAGE])
        assert "no compaction to undo" in command(claude, "undo")
        fill(claude, range(6))
        whole = json.loads(claude.last_sent())[:-2]
        claude.say("/compact")
        since = Reply([thinks("stale"), calls("Bash", command="echo work-since")])
        claude.say("Said since.", since, Reply([says("Answered since.")]))
        assert folded_names(claude)
        copy = resumed_copy(claude)
    with claude.started(*plugin(), *copy):
        assert "Not sent so far: 0 tokens here" in command(claude, "")
        claude.say("Carry on.")
    sent = claude.last_sent()
    assert json.loads(sent)[: len(whole)] == whole
    assert [sent.count(t) for t in ("Said since.", "Answered since.", "Read the modules.")] == [
        1
    ] * 3
    assert sent.count("work-since") == 2


def test_undo_goes_back_through_automatic_compactions_one_at_a_time(claude):
    def full(text):
        return Reply([calls("Bash", command=f"echo {text}")], context_tokens=370_000)

    with claude.started(*plugin()):
        claude.say("Hello.")
        claude.say("Read.", *read_modules(claude, range(24)), full("mid-turn"))
        claude.say("More.", *read_modules(claude, range(24, 48)), Reply([says("Full.")], 370_000))
        claude.say("This prompt compacts.")
        assert len(claude.notices()) == 2
        copy = resumed_copy(claude)
    with claude.started(*plugin(), *copy):
        copy = resumed_copy(claude)
    with claude.started(*plugin(), *copy):
        command(claude, "keep module_2.py")
        claude.say("Twice undone, and too large to stay so.")
    assert lines_in_view(claude, 2) == 300 > lines_in_view(claude, 3)
    for said in ("Read.", "More.", "Full.", "This prompt compacts."):
        assert claude.last_sent().count(said) == 1
    assert claude.api.summaries == 0


def test_the_terminal_shows_a_status_line_and_goes_on_in_the_undone_copy(claude):
    with claude.started(*plugin()):
        fill(claude, range(6))
    with claude.terminal(*plugin(status_line=True), "--resume", claude.conversation_id) as terminal:
        terminal.enter("/compact", until="no summary")
        wait_for(lambda: re.search(r"jevfold: \d+k of \d+k · \d+k folded", terminal.screen()))
        terminal.enter("/jevfold undo", until="You are in it now")
        claude.api.script.append(Reply([says("All is back.")]))
        terminal.enter("Carry on.", until="All is back.")
        terminal.wait_for("· 0 folded")
    assert not folded_names(claude)
