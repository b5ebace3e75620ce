"""Supplies `idle_seconds` for a host whose messages carry no time."""

import threading
import time

_CONVERSATIONS_REMEMBERED = 10_000


class IdleClock:
    """It knows only the requests of this process."""

    def __init__(self) -> None:
        self._times: dict[str, float] = {}
        self._lock = threading.Lock()

    def lap(self, conversation: str) -> float | None:
        """Note a request, and return the seconds since the one before, if there was one."""
        now = time.time()  # a monotonic clock would stop while the machine sleeps
        with self._lock:
            before = self._times.pop(conversation, None)
            self._times[conversation] = now
            if len(self._times) > _CONVERSATIONS_REMEMBERED:
                del self._times[next(iter(self._times))]
        return None if before is None else max(0.0, now - before)
