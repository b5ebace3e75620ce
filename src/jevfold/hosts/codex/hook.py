"""Answer one of Codex's hooks: JSON on stdin, and JSON on stdout.

Codex starts it for every request and call, so it imports only what the event needs.
"""

import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jevfold.errors import JevfoldError, UsageError
from jevfold.hosts.codex import notices, process

Event = Mapping[str, Any]
Answer = dict[str, Any]

MATCHERS = {
    "UserPromptSubmit": None,
    "PreModelRequest": None,
    "PreToolUse": "Bash|apply_patch",
    "PostCompact": None,
    "Stop": None,
    "SubagentStop": None,
}
"""The events that are hooked, and for which tools."""
_COMMAND = re.compile(r"jevfold: *(?:undo|keep( .*|))")  # Codex has no commands for us to add to


def answer(event: Event) -> Answer:
    name, thread = event["hook_event_name"], event.get("agent_id") or event["session_id"]
    if name == "PreModelRequest":  # also before each retry. Codex ignores what it answers.
        with suppress(JevfoldError):
            process.ensure_running()
        return {}
    if name == "UserPromptSubmit":
        command = _COMMAND.fullmatch(event["prompt"].strip())
        return _steer(event, thread, command[1]) if command else _at_prompt()
    guarded = _guard(event, thread) if name == "PreToolUse" else {}
    return guarded | _notice(event, thread)


def _at_prompt() -> Answer:
    """Without the proxy Codex would wait for ever, or send its key to whoever has the port."""
    try:
        process.ensure_running()
    except (JevfoldError, OSError) as error:
        advice = "Run `jevfold install codex` or `jevfold uninstall codex`, and restart Codex."
        return _withheld(f"{error}. {advice}")
    return {}


def _steer(event: Event, thread: str, pin: str | None) -> Answer:
    from jevfold.hosts.codex import steering

    rollout = Path(path) if (path := event.get("transcript_path")) else None
    try:
        text = steering.undo(thread, rollout) if pin is None else steering.keep(thread, pin)
    except (JevfoldError, OSError) as error:
        text = str(error)
    return _withheld(text)


def _withheld(reason: str) -> Answer:
    """The prompt does not reach the model."""
    return {"decision": "block", "reason": f"jevfold: {reason}"}


def _guard(event: Event, thread: str) -> Answer:
    from dataclasses import replace

    from jevfold.archive import own_archive
    from jevfold.session import Session
    from jevfold.session.visible import Visible
    from jevfold.settings import load

    session = Session(thread, archive := own_archive())
    if not archive.holds(thread):
        return {}
    with suppress(UsageError):  # the settings may name tools, but are not needed
        session = replace(session, settings=load(project=None))

    def in_view() -> Visible:
        from jevfold.hosts.loop.stored_view import StoredView

        return StoredView(archive, thread, session.settings.tool_kinds).current()

    tool, given = event["tool_name"], event["tool_input"]
    arguments = {"input": given["command"]} if tool == "apply_patch" else given
    if refusal := session.refusal(tool, arguments, in_view, Path(event["cwd"])):
        denial = {"permissionDecision": "deny", "permissionDecisionReason": refusal}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}
    return {}


def _notice(event: Event, thread: str) -> Answer:
    if not (notice := notices.take(thread)):
        return {}
    from jevfold.archive import own_archive

    path = event.get("agent_transcript_path") or event.get("transcript_path")
    if path and notice["outcome"] == "folded":  # after a fault, the archive may keep us waiting
        with suppress(JevfoldError):
            own_archive().note_transcript(thread, path, event["cwd"])  # its originals last as long
    return {"systemMessage": f"jevfold: {notice['line']}"}


def main() -> None:
    """If it fails, Codex goes on as if there were no hook."""
    event = json.loads(sys.stdin.buffer.read())
    with suppress(JevfoldError):  # the proxy meets the same fault, and tells the user once
        if found := answer(event):
            print(json.dumps(found))


if __name__ == "__main__":
    main()
