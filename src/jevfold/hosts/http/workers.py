"""Processes that compact: in a thread, parsing a large body would hold up every other request."""

import asyncio
import gc
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from jevfold.hosts.http.answers import answer_compact
from jevfold.hosts.http.bodies import Reply, failure
from jevfold.settings import Settings

_OBJECTS_BETWEEN_COLLECTIONS = 500_000  # a parsed conversation is many objects and no cycles


class Workers:
    """One queue, and up to `count` processes that serve it. They start as they are needed."""

    def __init__(self, count: int, settings: Settings) -> None:
        self._count, self._settings = count, settings
        self._pool = self._new_pool()

    async def warm_up(self) -> None:
        await asyncio.wrap_future(self._pool.submit(os.getpid))

    async def compact(self, data: bytes) -> Reply:
        """A worker that dies takes its pool along. Compacting twice is harmless, so try again."""
        for _ in range(2):
            pool = self._pool
            try:
                return await asyncio.wrap_future(pool.submit(answer_compact, self._settings, data))
            except BrokenProcessPool:
                if self._pool is pool:
                    self._pool = self._new_pool()
        return failure(503, "the worker died, perhaps for want of memory; nothing was compacted")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"), _start_worker)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server decides when to stop
    threading.Thread(target=_leave_with_server, daemon=True).start()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def _leave_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
