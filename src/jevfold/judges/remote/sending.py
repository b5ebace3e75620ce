"""Send requests, a few at a time, and be back by a deadline whatever the server does."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlsplit

from jevfold.errors import UsageError, require_extra

if TYPE_CHECKING:
    from httpx2 import AsyncClient

Answer = TypeVar("Answer")

_HINTS = {
    401: "the key was refused",
    404: "no such route or model",
    413: "the request is too large for it",
    422: "it rejected the request",
    429: "its rate limit was reached",
    529: "it is overloaded",
}

JudgeRequest = dict[str, Any]
"""A `url` and a `body`: all that leaves, but for the headers, which hold the key."""
Show = Callable[[JudgeRequest], object]


class RemoteError(Exception):
    """Why a remote judge gave no verdict. It becomes a warning, and never reaches the caller."""


class Replies(NamedTuple, Generic[Answer]):
    answers: dict[int, Answer]
    """By the request's index."""
    failure: str | None


class Connection(NamedTuple):
    base_url: str
    key_variable: str
    environ: Mapping[str, str]
    """The environment that the user vouches for. The process's own is never consulted."""

    @property
    def key(self) -> str:
        return self.environ.get(self.key_variable, "").strip()

    def check(self, module: str, extra: str) -> None:
        """Raise if sending would be pointless."""
        try:
            require_extra("it", extra, module)
        except UsageError as error:
            raise RemoteError(str(error)) from None
        if self.key_variable and not self.key and not self._is_loopback():
            raise RemoteError(f"{self.key_variable} is not set")

    def client(self) -> "AsyncClient":
        from httpx2 import AsyncClient

        return AsyncClient(trust_env=False, proxy=self._proxy(), timeout=None)

    def _proxy(self) -> str | None:
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        url = urlsplit(self.base_url)
        lowered = {name.lower(): value for name, value in sorted(self.environ.items())}
        exceptions = {"no": lowered.get("no_proxy", "")}
        if self._is_loopback() or proxy_bypass_environment(url.netloc, exceptions):
            return None
        return lowered.get(f"{url.scheme}_proxy") or None

    def _is_loopback(self) -> bool:
        host = urlsplit(self.base_url).hostname or ""
        with suppress(ValueError):
            return ip_address(host).is_loopback
        return host == "localhost"


def send_all(
    connection: Connection,
    requests: Sequence[JudgeRequest],
    ask: Callable[["AsyncClient", JudgeRequest], Awaitable[Answer]],
    concurrency: int,
    deadline: float,
) -> Replies[Answer]:
    """Stop at the first failure, or at the `deadline` on the monotonic clock."""
    answers: dict[int, Answer] = {}
    failures: list[str] = []
    waiting = iter(enumerate(requests))

    async def work(client: "AsyncClient") -> None:
        for index, request in waiting:
            answers[index] = await ask(client, request)

    async def work_all() -> None:
        async with (
            asyncio.timeout(deadline - time.monotonic()),
            connection.client() as client,
            asyncio.TaskGroup() as group,
        ):
            for _ in range(concurrency):
                group.create_task(work(client))

    def run() -> None:
        try:
            asyncio.run(work_all())
        except TimeoutError:
            pass
        except Exception as error:  # whatever went wrong, the compaction must go on
            first = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            failures.append(str(first) or type(first).__name__)

    # A thread of its own: the caller's may run a loop, and a name lookup cannot be cancelled.
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(deadline - time.monotonic())
    arrived = answers.copy()
    if len(arrived) == len(requests):
        return Replies(arrived, None)
    return Replies(arrived, failures[0] if failures else "it missed its deadline")


def refusal(status: int, content_type: str, detail: str) -> RemoteError:
    if "html" in content_type or detail.lstrip().startswith("<"):
        return RemoteError(f"HTTP {status}, a web page: a firewall or a proxy may be in the way")
    return RemoteError(", ".join(filter(None, (f"HTTP {status}", _HINTS.get(status), detail))))
