"""When to compact, and how far."""

from collections.abc import Sequence
from typing import NamedTuple

from jevfold.core.view import Media, Opaque, Part, Text, Voice
from jevfold.errors import UsageError

DEFAULT_WINDOW_TOKENS = 200_000


class Triggers(NamedTuple):
    trigger: int
    """Past this size, the next user's turn compacts."""
    limit: int
    """Past this one, any request does."""

    @classmethod
    def checked(cls, window: int, trigger: int | None, reserve: int | None) -> "Triggers":
        check_size("window_tokens", window, 10)
        check_size("trigger_tokens", trigger, 2)
        check_size("reserve_tokens", reserve, 0)
        limit = window - (window // 10 if reserve is None else reserve)
        if limit < (trigger or 3):
            raise UsageError(
                f"a window of {window:,} tokens, less a reserve of {window - limit:,}, leaves "
                f"{f'less than the trigger of {trigger:,}' if trigger else 'no room for messages'}"
            )
        return cls(trigger or limit * 5 // 6, limit)

    def is_due(self, tokens: int, tokens_left: int, surplus: int, at_users_turn: bool) -> bool:
        """`tokens_left` is what the last compaction left; `surplus` is what the API counts more.

        A history that cannot be made small must grow first, or each request would compact it.
        """
        has_grown = tokens - tokens_left >= self.trigger // 4
        if tokens + surplus > self.limit:
            return has_grown or tokens_left + surplus <= self.limit
        return tokens + surplus > self.trigger and has_grown and at_users_turn

    def ceiling(self, fixed: int, surplus: int) -> int:
        """Half the trigger on top of what is `fixed`, or half the room that the window has left.

        A surplus is believed only so far: a count that adds up a server's own tool rounds would
        leave no room at all.
        """
        room = max(self.limit - surplus, self.trigger // 2) - fixed
        return max(1, fixed + max(0, min(room, self.trigger)) // 2)


def check_size(name: str, size: int | None, least: int) -> None:
    if size is not None and (type(size) is not int or size < least):
        raise UsageError(f"{name} must be a whole number from {least} up, not {size!r}")


def is_users_turn(parts: Sequence[Part]) -> bool:
    """Whether a person has just spoken, so that no round of tool calls is open."""
    for part in reversed(parts):
        if isinstance(part, Text) and part.voice in (Voice.TYPED, Voice.ASSISTANT):
            return part.voice is Voice.TYPED
        if not isinstance(part, Text | Opaque):
            return isinstance(part, Media) and part.call_id is None
    return False
