"""Where the server listens, and who may ask.

A web page that the owner happens to visit can reach loopback, and must be refused.
"""

import hmac
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from jevfold.errors import JevfoldError, UsageError
from jevfold.hosts.http.bodies import Reply, failure


@dataclass(frozen=True)
class Access:
    token: str = field(default="", repr=False)
    hosts: frozenset[str] = frozenset()
    """Names, in lower case, that the server answers to besides loopback's."""
    is_public: bool = False
    """It listens beyond loopback, so any numeric address may be its own."""

    def refusal(self, method: str, headers: Headers) -> Reply | None:
        host = headers.get("host", "").lower()
        if not self._is_own(host):
            return failure(403, f"the Host {host!r} is not this server's; see --allow-host")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return failure(403, f"the Origin {origin!r} is foreign")
        if self.token and method not in ("GET", "HEAD"):  # health and the docs hold no data
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(given.strip().encode("latin-1"), self.token.encode())
            if not (is_right and scheme.lower() == "bearer"):
                return failure(401, "send the server's token as Authorization: Bearer TOKEN")
        return None

    def _is_own(self, host: str) -> bool:
        name = ""
        with suppress(ValueError):
            name = "" if "@" in host else urlsplit(f"//{host}").hostname or ""
        if name == "localhost" or name in self.hosts:
            return True
        address = _address(name)
        return address is not None and (self.is_public or address.is_loopback)


@dataclass(frozen=True)
class Gate:
    """Refuses before any route runs, and before any body is read."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_http = scope["type"] == "http"
        refusal = self.access.refusal(scope["method"], Headers(scope=scope)) if is_http else None
        await (response_of(refusal) if refusal else self.app)(scope, receive, send)


def response_of(reply: Reply) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if reply.status == 401 else None
    return Response(reply.body, reply.status, challenge, "application/json")


def _address(name: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(name)
    return None


TOKEN_VARIABLE = "JEVFOLD_TOKEN"


def listen(host: str, port: int, has_token: bool) -> socket.socket:
    """The name is resolved once, so the address that is checked is the one that is bound."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not (has_token or ip_address(address[0]).is_loopback):
            raise UsageError(f"{host} is not loopback; set {TOKEN_VARIABLE} to listen there")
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
