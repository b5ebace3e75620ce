"""The CPU time of jevfold's hooks in Codex, beside that of starting Python, in the same run.

Usage, in tests/:  PYTHONPATH=. python ../benchmarks/codex_hooks.py
"""

import json
import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from jevfold.hosts.codex.process import command_for
from rig.client import loopback_only
from rig.codex import Client
from rig.shared_scenario import work

RUNS = 20
EVENTS = {
    "before a request": {"hook_event_name": "PreModelRequest"},
    "after a turn": {"hook_event_name": "Stop"},
    "before a command": {"tool_input": {"command": "git status"}},
    "before a refused overwrite": {"tool_input": {"command": "echo > src/module_0.py"}},
}


def milliseconds(codex: Client, command: list[str], stdin: str = "") -> float:
    start = os.times()
    for _ in range(RUNS):
        codex.run(*command, stdin=stdin)
    return (sum(os.times()[2:4]) - sum(start[2:4])) / RUNS * 1000


def main() -> None:
    with (
        loopback_only(),
        tempfile.TemporaryDirectory() as root,
        closing(Client(Path(root))) as codex,
    ):
        codex.run("jevfold", "install", "codex")
        with codex.opened():
            work(codex)
            codex.compact()
            codex.say("Carry on.")
        bare = milliseconds(codex, [sys.executable, "-E", "-P", "-c", "pass"])
        print(f"| Hook | CPU, ms | Times Python's start ({bare:.0f} ms) |\n|---|--:|--:|")
        common = {"session_id": codex.conversation_id, "cwd": str(codex.project)}
        common |= {"hook_event_name": "PreToolUse", "tool_name": "Bash"}
        for name, event in EVENTS.items():
            cost = milliseconds(codex, command_for("hook"), json.dumps(common | event))
            print(f"| {name} | {cost:.0f} | {cost / bare:.1f} |")


if __name__ == "__main__":
    main()
