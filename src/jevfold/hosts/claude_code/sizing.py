"""Relate jevfold's estimate of the messages to the client's own count of the whole context."""

from collections.abc import Mapping
from typing import Any, NamedTuple

# These are sent inside the messages, where the estimate has them already.
_IN_MESSAGES = ("messages", "memory_files", "skills")
_SCALES = (0.7, 1.6)
"""A count further from the estimate than this describes some other state of the conversation."""
_SMALLEST_MODELS_THRESHOLD = 167_000


class Gauge(NamedTuple):
    threshold: int
    overhead: int
    """The system prompt and the tools, which count toward the threshold too."""
    scale: float

    def context(self, estimate: int) -> int:
        return self.overhead + round(estimate * self.scale)

    @property
    def ceiling(self) -> int:
        """The estimate at which the context is half full.

        Where the overhead alone comes near that, the messages get a third of what it leaves.
        """
        room = max(self.threshold / 2 - self.overhead, (self.threshold - self.overhead) / 3)
        return max(1, int(room / max(self.scale, 1)))


def gauge(usage: Mapping[str, Any], estimate: int, is_full: bool, is_subagent: bool) -> Gauge:
    """`usage` is always the main conversation's, as of its last response."""
    used = (category for category in usage["categories"] if category["kind"] == "used")
    overhead = sum(
        category["tokens"] for category in used if category.get("id") not in _IN_MESSAGES
    )
    reported = 0 if is_subagent else usage.get("tokens") or 0
    scale = (reported - overhead) / max(estimate, 1)
    scale = min(scale, _SCALES[1]) if scale >= _SCALES[0] else 1.0
    measured = Gauge(usage["threshold"], overhead, scale)
    if is_full and reported < measured.threshold:
        # The API refused the prompt, or a subagent's model is smaller: the limit is about here.
        limit = max(measured.context(estimate), _SMALLEST_MODELS_THRESHOLD)
        return measured._replace(threshold=min(measured.threshold, limit))
    return measured
