"""Run jevfold's part of a request so that no fault or stall in it can end the request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from jevfold.errors import ArchiveError
from jevfold.hosts.serving.gate import Visit
from jevfold.hosts.serving.replies import crash

Value = TypeVar("Value")

# Not the event loop's own threads, which must stay free to look up the upstream's address.
_threads = ThreadPoolExecutor(16)


@dataclass
class Attempts:
    """Each gives None if it fails, and notes that for the log."""

    visit: Visit
    seconds: float
    has_stalled: bool = False

    def now(self, work: Callable[..., Value], *arguments: Any) -> Value | None:
        try:
            return work(*arguments)
        except Exception as error:  # only an archive's errors are sure to quote no conversation
            self._note(str(error) if isinstance(error, ArchiveError) else crash(error).fault)
            return None

    async def in_thread(self, work: Callable[..., Value], *arguments: Any) -> Value | None:
        running = asyncio.wrap_future(_threads.submit(self.now, work, *arguments))
        try:
            return await asyncio.wait_for(running, self.seconds)
        except TimeoutError:
            self.has_stalled = True
            self._note(f"jevfold took more than proxy.timeout_seconds ({self.seconds:g})")
            return None

    def later(self, work: Callable[[], None]) -> None:
        """For what nothing should wait for, not even the client's next request."""
        _threads.submit(work)

    def _note(self, fault: str) -> None:
        self.visit.fault = fault
        self.visit.note({"fallbacks": 1})
