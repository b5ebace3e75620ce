"""When to compact, and how far. It is arithmetic on the figures that a host reports."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from jevfold.core.view import Media, Opaque, Part, Text, Voice

Cause = Literal["manual", "auto", "early", "paced"]
"""A person asked; the context is full; it has passed a trigger; or compacting now should pay."""
Verdict = Literal["folded", "skipped", "summary"]
"""Apply the plan; change nothing; or leave it to the host's own summary."""

# A count further from our estimate than this describes some other state of the conversation.
_LEAST_SCALE, _MOST_SCALE = 0.7, 1.6
SMALLEST_LIKELY_LIMIT = 167_000
_WORTH_A_NEW_CACHE_TOKENS = 1000


class Usage(NamedTuple):
    """What a host knows of its context, in the API's tokens."""

    limit: int
    """Past this size a request must be compacted."""
    trigger: int | None = None
    """A smaller size, past which the next user's turn compacts."""
    tokens: int = 0
    """The size now, or 0 if it is unknown."""
    overhead: int | None = None
    """The part of it that is outside the messages: the system prompt and the tools."""
    tokens_left: int = 0
    """The size just after the last compaction, or at the last one that was skipped."""
    idle_seconds: float | None = None
    """How long ago the previous request was sent, if that is known."""
    cache_seconds: float | None = None
    """How long the provider keeps a request in its prompt cache, if that is known."""


def is_due(usage: Usage, at_users_turn: bool, early_percent: float = 0) -> bool:
    """`early_percent` of the limit stands in for a trigger that the host does not give."""
    trigger = usage.trigger or usage.limit * early_percent / 100 or usage.limit
    # A history that cannot be made small must grow first, or each request would compact it.
    has_grown = usage.tokens - usage.tokens_left >= trigger // 4
    if usage.tokens > usage.limit:
        return has_grown or usage.tokens_left <= usage.limit
    return usage.tokens > trigger and has_grown and at_users_turn


def is_users_turn(parts: Sequence[Part]) -> bool:
    """Whether a person has just spoken, so that no round of tool calls is open."""
    for part in reversed(parts):
        if isinstance(part, Text) and part.voice in (Voice.TYPED, Voice.ASSISTANT):
            return part.voice is Voice.TYPED
        if not isinstance(part, Text | Opaque):
            return isinstance(part, Media) and part.call_id is None
    return False


class Gauge(NamedTuple):
    """Converts between our estimate of the messages and the API's count of the whole context."""

    limit: int
    trigger: int
    overhead: int
    scale: float

    @classmethod
    def of(cls, usage: Usage, estimate: int, cause: Cause) -> "Gauge":
        limit, trigger = usage.limit, usage.trigger or usage.limit
        if usage.overhead is None:
            # Capped, because a count that adds up a server's own tool rounds would leave no room.
            overhead, scale = min(max(0, usage.tokens - estimate), trigger // 4), 1.0
        else:
            overhead, scale = usage.overhead, (usage.tokens - usage.overhead) / max(estimate, 1)
            scale = min(scale, _MOST_SCALE) if scale >= _LEAST_SCALE else 1.0
        if cause == "auto" and usage.tokens < limit:
            # The API refused the request, or a subagent's model is smaller: the limit is near.
            limit = min(limit, max(overhead + round(estimate * scale), SMALLEST_LIKELY_LIMIT))
        return cls(limit, min(trigger, limit), overhead, scale)

    def context(self, estimate: int) -> int:
        return self.overhead + round(estimate * self.scale)

    def ceiling(self, fixed: int) -> int:
        """The estimate to get below: that of a context at half the trigger.

        If the overhead is large, the messages get a third of what it leaves. `fixed` tokens, which
        no compaction can shorten, come on top, but the rest then takes only half of the free room.
        """
        room = max(self.trigger / 2 - self.overhead, (self.trigger - self.overhead) / 3)
        room = min(room, (self.limit - self.overhead - fixed) / 2)
        return max(1, fixed + max(0, int(room / max(self.scale, 1))))

    def verdict(
        self, cause: Cause, before: int, after: int, fits: bool, min_freed_percent: float
    ) -> Verdict:
        """`before` and `after` are sizes of the context. `fits` is whether the ceiling was met."""
        frees_enough = after < before and after <= before * (1 - min_freed_percent / 100)
        if cause == "early":  # nobody asked for it, so it never costs a summary
            return "folded" if frees_enough else "skipped"
        if cause == "auto" or not fits:
            return "folded" if frees_enough and after < self.limit else "summary"
        return "folded" if before - after >= _WORTH_A_NEW_CACHE_TOKENS else "skipped"
