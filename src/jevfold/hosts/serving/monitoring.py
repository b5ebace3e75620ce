"""The metrics and the request log. Neither holds any text that a client sent."""

import json
import os
import queue
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from jevfold.hosts.serving.backlog import Backlog
from jevfold.hosts.serving.replies import FACTS, Facts

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_MOST_WAITING_LINES = 10_000
_STDERR = 2


class Metrics:
    """No label names a tenant or a conversation, so the page needs no token."""

    def __init__(self, backlog: Backlog) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"jevfold_{name}", about, labels, registry=registry)

        self._requests = counter("requests", "Requests answered.", "route", "status")
        self._facts = {name: counter(name, about) for name, about in FACTS.items()}
        self.lost_lines = counter("log_lines_lost", "Log lines dropped because stderr was full.")
        about = "The time from a request's arrival to the end of its reply."
        self._seconds = Histogram(
            "jevfold_request_seconds", about, ["route"], registry=registry, buckets=_SECONDS
        )
        for name, about, read in (
            ("requests", "Requests under way.", lambda: backlog.requests.total()),
            ("bytes", "Bytes of their bodies.", lambda: backlog.bytes.total()),
        ):
            Gauge(f"jevfold_queued_{name}", about, registry=registry).set_function(read)

    def count(self, route: str, status: int, seconds: float, facts: Facts) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)
        for name in facts.keys() & self._facts.keys():
            self._facts[name].inc(facts[name])


class RequestLog:
    """Lines of JSON on stderr. A thread writes them, so a pipe that nobody reads stops nothing."""

    def __init__(self, lost_lines: Counter) -> None:
        self._lost_lines = lost_lines
        self._lines: queue.Queue[bytes] = queue.Queue(_MOST_WAITING_LINES)
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def add(self, fields: Mapping[str, object]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._put(json.dumps({"time": now, **fields}).encode() + b"\n")

    def close(self) -> None:
        self._put(b"")
        self._writer.join(1)

    def _put(self, line: bytes) -> None:
        try:
            self._lines.put_nowait(line)
        except queue.Full:
            self._lost_lines.inc()

    def _write(self) -> None:
        while line := self._lines.get():
            with suppress(OSError):
                os.write(_STDERR, line)  # sys.stderr has a lock, which exiting would wait for
