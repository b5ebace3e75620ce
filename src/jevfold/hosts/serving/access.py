"""Who may ask. A web page that the owner happens to visit can reach loopback, and is refused."""

import hashlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from jevfold.hosts.serving.replies import Refusal

TOKEN_HEADER = "x-jevfold-token"


class Access:
    """`tokens` gives the tenant of each. `hosts` are the server's names besides loopback's.

    A server that `is_public` listens beyond loopback, so any numeric address may be its own.
    One that forwards `Authorization` to a provider never `takes_bearer`.
    """

    def __init__(
        self,
        tokens: Mapping[str, str],
        hosts: Collection[str] = (),
        is_public: bool = False,
        takes_bearer: bool = True,
    ) -> None:
        # Looked up by hash, so that the time taken says nothing about a token.
        self._tenants = {_hash(token.encode()): tenant for token, tenant in tokens.items()}
        self._hosts = {"localhost", *(name.lower() for name in hosts)}
        self._is_public, self._takes_bearer = is_public, takes_bearer
        self.is_shared = len(set(tokens.values())) > 1

    def check_source(self, headers: Mapping[str, str]) -> None:
        host = headers.get("host", "").lower()
        if not self._is_own(host):
            raise Refusal(403, f"the Host {host!r} is not this server's; see --allow-host")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Refusal(403, f"the Origin {origin!r} is foreign")

    def tenant_of(self, headers: Mapping[str, str]) -> str:
        if not self._tenants:
            return ""
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        has_bearer = self._takes_bearer and scheme.lower() == "bearer"
        token = headers.get(TOKEN_HEADER, bearer if has_bearer else "")
        tenant = self._tenants.get(_hash(token.strip().encode("latin-1")))
        if tenant is None:
            header = "Authorization: Bearer" if self._takes_bearer else "X-Jevfold-Token:"
            raise Refusal(401, f"send your jevfold token as {header} TOKEN")
        return tenant

    def _is_own(self, host: str) -> bool:
        with suppress(ValueError):
            name = "" if "@" in host else urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or ip_address(name).is_loopback or self._is_public
        return False


def _hash(token: bytes) -> bytes:
    return hashlib.sha256(token).digest()
