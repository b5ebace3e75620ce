"""Find, start and stop the proxy. This runs before every request, so it imports little."""

import hmac
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from jevfold.errors import JevfoldError
from jevfold.hosts.codex.state import HOST, Route, folder, route_file, saved_route

PROOF_PATH = "/jevfold/proof"
PATIENCE_SECONDS = 30
_POLL_SECONDS = 0.05


def name_file() -> Path:
    """It holds the proxy's process id and a secret."""
    return folder() / "proxy.pid"


def proof(name: bytes, challenge: bytes) -> bytes:
    """Only who can read the name file can give it, and no earlier answer helps."""
    return hmac.new(name, challenge, "sha256").hexdigest().encode()


def log_file() -> Path:
    return folder() / "proxy.log"


def command_for(module: str) -> list[str]:
    """Neither a project's files nor its PYTHONPATH may stand in for jevfold's modules."""
    return [sys.executable, "-E", "-P", "-m", f"jevfold.hosts.codex.{module}"]


def running(route: Route) -> int | None:
    """The proxy's process id, or None if the port is free. Another program on it is an error."""
    challenge = os.urandom(16).hex()
    try:
        with socket.create_connection((HOST, route.port), PATIENCE_SECONDS) as connection:
            connection.sendall(
                f"GET {PROOF_PATH}?{challenge} HTTP/1.0\r\nHost: {HOST}\r\n\r\n".encode()
            )
            answer = connection.makefile("rb").read(4096)
    except ConnectionError:
        return None
    except TimeoutError:
        answer = b"no answer"
    with suppress(OSError, ValueError):
        if (name := name_file().read_bytes()) and answer.endswith(proof(name, challenge.encode())):
            return int(name.split()[0])
    if not answer:  # it has just died
        return None
    raise JevfoldError(f"the program on port {route.port} does not answer as jevfold's proxy")


def ensure_running() -> None:
    """If two hooks start one each, the port goes to the first, and the other ends."""
    if (route := saved_route()) is None:
        raise JevfoldError(f"{route_file()} is missing or damaged")
    if running(route):
        return
    import subprocess

    with log_file().open("wb") as log:
        child = subprocess.Popen(
            command_for("server"),
            cwd=folder(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # it serves every Codex of this user, so it outlives this one
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        has_ended = child.poll() is not None
        if running(route):
            return
        if has_ended:
            break
        time.sleep(_POLL_SECONDS)
    last_line = log_file().read_text("utf-8", "replace").strip().rpartition("\n")[2]
    raise JevfoldError(f"the proxy did not start: {last_line or 'it gave no reason'}")


def stop(route: Route) -> None:
    """It closes its port at once, and then finishes the requests under way."""
    with suppress(JevfoldError, ProcessLookupError):  # another program is not ours to stop
        if process := running(route):
            os.kill(process, signal.SIGTERM)
            deadline = time.monotonic() + PATIENCE_SECONDS
            while running(route) == process and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
