"""Worker processes, for work that would hold up a server or can use several cores."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Self, TypeVar

from jevfold.errors import JevfoldError

Progress = Callable[[str], None]
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_BY_DEFAULT = 8
_MOST = 61  # what Windows can wait for


class WorkerDiedError(JevfoldError):
    """A process was killed, most likely for using too much memory."""


class Workers:
    """One queue, and up to `jobs` processes that start when needed and end with `with`."""

    def __init__(self, jobs: int | None = None, progress: Progress = lambda text: None) -> None:
        self.jobs = min(jobs or min(_cores(), _MOST_BY_DEFAULT), _MOST)
        self.progress = progress
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(
        self, work: Callable[[_Item], _Result], items: Sequence[_Item], doing: str
    ) -> Iterator[_Result]:
        """The results in the items' order, so they do not depend on the number of processes."""
        self.progress(f"{doing}: 0 of {len(items):,}")
        try:
            spread = map if 1 in (self.jobs, len(items)) else self._started().map
            for done, result in enumerate(spread(work, items), 1):
                self.progress(f"{doing}: {done:,} of {len(items):,}")
                yield result
        except BrokenExecutor as error:
            message = "a worker process died; if memory ran out, try --jobs 1"
            raise WorkerDiedError(message) from error

    async def run(self, work: Callable[[], _Result]) -> _Result:
        """`work` must be safe to repeat: a process that dies breaks all work in its pool."""
        import asyncio

        for _ in range(2):
            pool = self._started()
            try:
                return await asyncio.wrap_future(pool.submit(work))
            except BrokenExecutor:
                if self._pool is pool:
                    self._pool = None
        raise WorkerDiedError("the worker died, perhaps for want of memory; nothing was compacted")

    def _started(self) -> ProcessPoolExecutor:
        self._pool = self._pool or ProcessPoolExecutor(
            self.jobs, multiprocessing.get_context("spawn"), _start, (gc.get_threshold()[0],)
        )
        return self._pool


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start(collection_threshold: int) -> None:
    gc.set_threshold(collection_threshold)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
