"""Where a server listens, and how it runs until it is told to stop."""

import os
import signal
import socket
import threading
from ipaddress import ip_address
from types import FrameType
from typing import Any

import uvicorn

from jevfold.errors import JevfoldError, UsageError
from jevfold.hosts.serving.gate import Gate
from jevfold.hosts.serving.tenants import TOKEN_VARIABLE

_GRACE_SECONDS, _LAST_SECONDS = 25, 28  # Kubernetes kills after 30
# Longer than nginx and the common load balancers keep an idle connection, so that they never
# send a request on one that is just being closed.
_KEEP_ALIVE_SECONDS = 75


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Python waits for its threads before it exits, even for one that an archive has stuck."""
        deadline = threading.Timer(_LAST_SECONDS, os._exit, [1])
        deadline.daemon = True
        deadline.start()
        super().handle_exit(sig, frame)


def listen(host: str, port: int, has_token: bool) -> socket.socket:
    """The name is resolved once, so the address that is checked is the one that is bound."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not (has_token or ip_address(address[0]).is_loopback):
            raise UsageError(
                f"{host} is not loopback; set {TOKEN_VARIABLE} or give --tenants to listen there"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise JevfoldError(f"cannot listen on {host} port {port}: {error}") from None
    # asyncio leaves this out for a socket that it did not make, and each reply then waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def is_public(listener: socket.socket) -> bool:
    return not ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(gate: Gate, listener: socket.socket, **options: Any) -> bool:
    """Serve until SIGTERM or Ctrl-C, then finish the requests under way. False: it never started.

    `options` go to `uvicorn.Config`.
    """
    config = uvicorn.Config(
        gate,
        interface="asgi3",
        log_level="error",
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        **options,
    )
    server = _Server(config)
    # Once it has stopped, uvicorn raises the signal again, which by default would kill the process.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    try:
        server.run([listener])
    finally:
        gate.log.close()
    return server.started
