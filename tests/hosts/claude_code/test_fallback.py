"""When jevfold cannot do the job, the built-in summary does, and the user is told why."""

import json
import sys

from rig.fake_api import Reply, calls
from rig.sessions import RECALL, fill, plugin, script, use


def test_a_full_context_that_will_not_shrink_is_archived_and_then_summarised(claude):
    with claude.started(*plugin()):
        claude.say("Hello.")
        claude.say("The launch code is tangerine-4471.")
        full = Reply([calls("Bash", command="echo done")], context_tokens=370_000)
        claude.say("Go on.", full)
        assert claude.api.summaries == 1
        assert "tangerine" not in claude.last_sent()
        assert "is archived. Use recall" in claude.last_sent()
        (line,) = claude.notices()
        assert "can free only 0%" in line
        assert "archived for recall, and the built-in summary runs" in line
    with claude.started(*plugin(), "--resume", claude.conversation_id, "--fork-session"):
        assert "tangerine-4471" in use(claude, RECALL, query="launch code")["content"]


def test_the_share_to_free_is_a_setting(claude):
    with claude.started(*plugin(min_freed_percent=99)):
        fill(claude, range(6))
        claude.say("Go on.", Reply([calls("Bash", command="echo done")], context_tokens=370_000))
    assert claude.api.summaries == 1


def test_a_hung_process_is_ended_and_a_fresh_one_archives_the_history(claude):
    hang_once = f"mkdir {claude.root}/hung 2>/dev/null && exec sleep 600"
    python = script(claude.root / "python", f'{hang_once}\nexec {sys.executable} "$@"')
    claude.env["JEVFOLD_PYTHON"] = python
    with claude.started(*plugin(timeout_seconds=2)):
        fill(claude, range(2))
        claude.say("/compact")
        assert claude.api.summaries == 1
        assert "no answer within 2 s. The history is archived" in claude.notices()[0]
        assert "def step_1_150(order)" in use(claude, RECALL, query="step_1_150")["content"]


def test_an_archive_that_cannot_be_written_folds_nothing_and_doctor_shows_why(claude):
    (claude.root / "jevfold").write_text("a file where the folder should be")
    with claude.started(*plugin()):
        fill(claude, range(4))
        claude.say("/compact")
        claude.say("Carry on.")
    assert claude.api.summaries == 1
    assert "[jevfold" not in claude.last_sent()
    (line,) = claude.notices()
    assert "archive" in line
    assert "The history is not archived, and the built-in summary runs." in line
    report = json.loads(claude.run("jevfold", "doctor", "--json", status=1))
    assert [entry["line"] for entry in report["failures"]] == [line]
    assert [check["name"] for check in report["checks"] if not check["ok"]] == ["plugin", "archive"]
