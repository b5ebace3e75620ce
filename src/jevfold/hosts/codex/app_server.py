"""Ask Codex itself which hooks it has, since only Codex knows the hash by which it trusts one."""

import json
import subprocess
import threading
from typing import Any

from jevfold.errors import JevfoldError
from jevfold.hosts.codex.config import HOOK_MODULE
from jevfold.settings.home import codex_folder

_PATIENCE_SECONDS = 60
_REQUESTS = (
    {
        "id": 0,
        "method": "initialize",
        "params": {"clientInfo": {"name": "jevfold", "version": "1"}},
    },
    {"id": 1, "method": "hooks/list", "params": {}},
)


def our_hooks(program: str) -> list[dict[str, Any]]:
    """Each has `key`, `currentHash`, `trustStatus` and `enabled`."""
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [program, "app-server"]
    with subprocess.Popen(command, cwd=codex_folder(), stderr=subprocess.DEVNULL, **pipes) as codex:
        assert codex.stdin and codex.stdout
        watchdog = threading.Timer(_PATIENCE_SECONDS, codex.terminate)
        watchdog.start()
        try:
            codex.stdin.write(b"".join(json.dumps(one).encode() + b"\n" for one in _REQUESTS))
            codex.stdin.flush()
            answer = next(one for one in map(json.loads, codex.stdout) if one.get("id") == 1)
            if "error" in answer:
                raise JevfoldError(f"Codex cannot list its hooks: {answer['error']['message']}")
            listed = answer["result"]["data"][0]
        except (OSError, StopIteration, ValueError, LookupError) as error:
            raise JevfoldError(
                "Codex does not list its hooks; `codex doctor` may say why"
            ) from error
        finally:
            watchdog.cancel()
    if listed.get("errors"):
        raise JevfoldError(f"Codex cannot list its hooks: {listed['errors'][0]['message']}")
    return [hook for hook in listed["hooks"] if HOOK_MODULE in hook.get("command", "")]
