"""Bounds on the requests that a server has taken and not yet answered."""

from collections import Counter
from dataclasses import dataclass, field

from jevfold.hosts.serving.replies import Refusal

_LARGEST_BODIES = 8


@dataclass
class Backlog:
    """Where tenants share a server, each may fill half, so that none can shut the others out."""

    most_requests: int
    most_body_bytes: int
    is_shared: bool = False
    requests: Counter[str] = field(default_factory=Counter)
    bytes: Counter[str] = field(default_factory=Counter)

    def enter(self, tenant: str) -> None:
        self._take(self.requests, tenant, 1, self.most_requests)

    def add_bytes(self, tenant: str, size: int) -> None:
        self._take(self.bytes, tenant, size, _LARGEST_BODIES * self.most_body_bytes)

    def leave(self, tenant: str, size: int) -> None:
        self.requests -= Counter({tenant: 1})  # which drops the counts that reach zero
        self.bytes -= Counter({tenant: size})

    def _take(self, held: Counter[str], tenant: str, amount: int, most: int) -> None:
        if self.is_shared and held[tenant] + amount > max(most // 2, 1):
            raise Refusal(429, "you have too many requests under way; try again shortly")
        if held.total() + amount > most:
            raise Refusal(503, "the server has too many requests under way; try again shortly")
        held[tenant] += amount
