"""Scripted work, and past conversations, for tests and benchmarks of the plugin."""

import json
import re
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from jevfold.hosts.claude_code import BUNDLE
from rig.api_rules import Json
from rig.client import ClaudeCode
from rig.fake_api import Reply, calls, says
from rig.scenario import read_modules

RECALL = "mcp__jevfold__recall"
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR4"
    "2mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}


def plugin(**options: object) -> tuple[str, ...]:
    """The client's flags that load the plugin by path. A slow machine may take its time."""
    configs = {"jevfold": {"options": {"auto_recall_wait_ms": 8000} | options}}
    return "--plugin-dir", str(BUNDLE), "--settings", json.dumps({"pluginConfigs": configs})


def fill(claude: ClaudeCode, numbers: range = range(12)) -> None:
    """Read modules of about 11,000 tokens each, and leave them behind the newest turns."""
    claude.say("Read the modules.", *read_modules(claude, numbers))
    for _ in range(3):
        claude.say("Go on.")


def compact(claude: ClaudeCode, *options: str) -> str:
    """Start the client, fill it a little and compact. Returns the line that the user is shown."""
    with claude.started(*options):
        fill(claude, range(4))
        claude.say("/compact")
        claude.say("Carry on.")
    return claude.notices()[-1]


def script(path: Path, body: str) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n", encoding="utf-8")
    path.chmod(0o755)
    return str(path)


def use(claude: ClaudeCode, tool: str, **arguments: object) -> Json:
    """Let the model make one call, and return the result that it is sent."""
    claude.say("Go on.", Reply([calls(tool, **arguments)]))
    return claude.last_result()


def folded_names(claude: ClaudeCode, numbers: range = range(4)) -> list[str]:
    """Functions of those modules that the model no longer sees, far apart from each other."""
    sent = claude.last_sent()
    names = (f"step_{number}_{line}" for line in range(100, 300, 20) for number in numbers)
    return [name for name in names if name not in sent]


def id_holding(claude: ClaudeCode, name: str) -> str:
    """Let the model search for a name, and return the id of the best hit."""
    return re.search(r"id (\w{10})", use(claude, RECALL, query=name)["content"])[1]


def saved(claude: ClaudeCode, rows: Iterable[Json], hours_ago: float = 0) -> str:
    """Write messages (`role`, `content`) and attachments as a transcript. Returns its session."""
    session, parent, lines = str(uuid.uuid4()), None, []
    time = f"{datetime.now(UTC) - timedelta(hours=hours_ago):%Y-%m-%dT%H:%M:%S}.000Z"
    for number, row in enumerate(rows):
        record = {"parentUuid": parent, "uuid": str(uuid.uuid4()), "sessionId": session}
        record |= {"timestamp": time, "cwd": str(claude.project)}
        if "role" not in row:
            record |= {"type": "attachment", "attachment": row}
        else:
            response = {"id": f"msg_saved_{number}", "model": "claude-opus-5-6", "type": "message"}
            extra = response if row["role"] == "assistant" else {}
            record |= {"type": row["role"], "message": row | extra}
        lines.append(json.dumps(record) + "\n")
        parent = record["uuid"]
    folder = claude.config / "projects" / re.sub("[^a-zA-Z0-9]", "-", str(claude.project.resolve()))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{session}.jsonl").write_text("".join(lines), encoding="utf-8")
    return session


def exchange(call: Json, output: str) -> list[Json]:
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


def chat(prompt: str, answer: str = "ok") -> list[Json]:
    return [{"role": "user", "content": prompt}, {"role": "assistant", "content": [says(answer)]}]
