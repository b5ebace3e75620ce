"""Spread work over the machine's cores, in the same way on every platform."""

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


class Workers:
    """Processes that start when there is first more than one thing to do, and end with `with`."""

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
        results = map(work, items) if 1 in (self.jobs, len(items)) else self._spread(work, items)
        self.progress(f"{doing}: 0 of {len(items):,}")
        for done, result in enumerate(results, 1):
            self.progress(f"{doing}: {done:,} of {len(items):,}")
            yield result

    def _spread(
        self, work: Callable[[_Item], _Result], items: Sequence[_Item]
    ) -> Iterator[_Result]:
        self._pool = self._pool or ProcessPoolExecutor(
            self.jobs, multiprocessing.get_context("spawn"), _start, (gc.get_threshold()[0],)
        )
        try:
            yield from self._pool.map(work, items)
        except BrokenExecutor as error:
            raise JevfoldError("a worker process died; if memory ran out, try --jobs 1") from error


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
