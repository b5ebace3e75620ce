"""The worker's protocol, spoken to a real process."""

import json
import subprocess
import sys

from jevfold import SqliteArchive
from jevfold.hosts.worker import PROTOCOL

SERVE = """
import sys
from jevfold.hosts.worker import serve
serve(sys.stdin.buffer, sys.stdout.buffer.write)
assert "numpy" not in sys.modules
"""
USAGE = {"tokens": 60_000, "threshold": 100_000, "categories": []}


def answers(*requests):
    common = {"protocol": PROTOCOL, "host": "claude-code", "conversation": "c"}
    common |= {"project": ".", "transcriptPath": "", "options": {"compact_at_percent": 50}}
    lines = "".join(json.dumps(common | r | {"id": id}) + "\n" for id, r in enumerate(requests))
    output = subprocess.check_output([sys.executable, "-c", SERVE], input=lines.encode())
    answered = [json.loads(line) for line in output.splitlines()]
    assert [answer.pop("id") for answer in answered] == list(range(len(requests)))
    return answered


def test_all_but_compacting_is_answered_without_numpy(put, tmp_path):
    (tmp_path / "a.py").write_text(body := "def load_rates():\n    return 4")
    id = put(SqliteArchive(), "c", body, source=f"Read {tmp_path / 'a.py'}")
    hint = {"op": "hint", "text": "Why is load_rates slow?", "offered": []}
    guard = {"op": "guard", "tool": "Bash", "call": "t", "cwd": str(tmp_path)}
    write = guard | {"input": {"command": "echo new | tee\ta.py"}}
    opened, recalled, due, not_due, ordinary, *asked, hinted, refused = answers(
        {"op": "open"},
        {"op": "recall", "query": id},
        {"op": "due", "usage": USAGE},
        {"op": "due", "usage": USAGE | {"tokens": 40_000}},
        guard | {"input": {"command": "ls"}},
        *(hint, write),
        *(hint | {"view": []}, write | {"view": []}),
    )
    assert opened["isArchived"]
    assert recalled["text"] == body
    assert (due["isDue"], not_due["isDue"], ordinary) == (True, False, {"refusal": None})
    assert asked == [{"needsView": True}] * 2
    assert body in hinted["text"]
    assert "Read the file first" in refused["refusal"]


def test_a_plugin_of_another_protocol_is_told_to_install_and_a_fault_ends_nothing():
    other, faulty, good = answers({"op": "open", "protocol": 0}, {"op": "guard"}, {"op": "open"})
    assert "run `jevfold install`" in other["error"]
    assert "error" in faulty
    assert good["isArchived"] is False
