"""Open the socket, on loopback unless there is a token."""

import socket
from ipaddress import ip_address

from jevfold.errors import JevfoldError, UsageError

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
