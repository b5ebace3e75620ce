"""A server's answer, and the figures about it that go to the log and the metrics."""

import json
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from jevfold.core.plan import Stats
from jevfold.errors import JevfoldError

Facts = Mapping[str, int]
"""Numbers only, so that no conversation's text can reach the log."""

FACTS = {
    "compactions": "Compactions that changed a history.",
    "tokens_before": "Estimated tokens of those histories before they were compacted.",
    "tokens_after": "Estimated tokens of those histories afterwards.",
    "shortfalls": "Compactions that could not reach their target.",
    "recalls": "Recalls answered.",
    "refusals": "Tool calls refused because they would destroy work.",
    "retries": "Requests that the proxy changed and sent again after the upstream refused them.",
    "stale_thinking": "Thinking blocks that the proxy left out for their stale signatures.",
    "fallbacks": "Failures of jevfold that the proxy went on without.",
}
NO_ARCHIVE = "the archive is out of reach; the server's log says why"
_MESSAGE_CHARS = 1000


class Reply(NamedTuple):
    status: int
    body: bytes
    facts: Facts | None = None
    fault: str = ""
    """For the log: what went wrong on the server's side. It quotes no conversation."""


class Refusal(JevfoldError):
    """Ends a request with this status and `{"error": message}`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def reply(value: object, facts: Facts | None = None) -> Reply:
    return Reply(200, json.dumps(value, separators=(",", ":")).encode(), facts)


def failure(status: int, message: str) -> Reply:
    return reply({"error": message[:_MESSAGE_CHARS]})._replace(status=status)


def own_failure(status: int, message: str) -> Reply:
    """One that the operator should see too."""
    return failure(status, message)._replace(fault=message)


def crash(error: Exception) -> Reply:
    """It gives the error's type and place. Its message may quote a conversation."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return own_failure(500, f"jevfold has a fault: {type(error).__name__} at {places}")


def facts_of(stats: Stats) -> Facts:
    facts = {"shortfalls": 1} if stats.shortfall else {}
    if stats.tokens_after == stats.tokens_before:
        return facts
    sizes = {"tokens_before": stats.tokens_before, "tokens_after": stats.tokens_after}
    return {"compactions": 1, **sizes, **facts}
