"""Lines for the user. The proxy cannot show one, so it leaves it for the thread's next hook."""

import json
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from jevfold.hosts.codex.state import folder

_MOST_LOGGED = 50
_lock = threading.Lock()


def leave(thread: str, trigger: str, outcome: str, line: str) -> None:
    """A fault that repeats with every request is told once. Never raises."""
    from jevfold.files import write

    entry = {"thread": thread, "trigger": trigger, "outcome": outcome, "line": line}
    with _lock, suppress(OSError):
        log = logged()
        if outcome == "failed" and any((e["thread"], e["line"]) == (thread, line) for e in log):
            return
        log.append(entry | {"time": time.time() * 1000})
        write(_log_file(), json.dumps(log[-_MOST_LOGGED:]).encode())
        _waiting(thread).parent.mkdir(exist_ok=True)
        write(_waiting(thread), json.dumps(entry).encode())


def take(thread: str) -> dict[str, str] | None:
    with suppress(OSError, ValueError):
        entry = dict(json.loads(_waiting(thread).read_bytes()))
        _waiting(thread).unlink()
        return entry
    return None


def logged() -> list[dict[str, Any]]:
    """Oldest first."""
    with suppress(OSError, ValueError):
        return list(json.loads(_log_file().read_bytes()))
    return []


def _log_file() -> Path:
    return folder() / "log.json"


def _waiting(thread: str) -> Path:
    return folder() / "notices" / thread.encode().hex()[:200]  # no id can name another file
