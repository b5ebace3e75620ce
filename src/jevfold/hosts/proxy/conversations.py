"""What the proxy keeps in memory between requests. Losing it changes no prefix."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache, partial

from jevfold.api import Compaction
from jevfold.archive import Store
from jevfold.hosts.loop import Compactor
from jevfold.hosts.loop.clock import IdleClock
from jevfold.hosts.loop.compactor import DEFAULT_WINDOW_TOKENS
from jevfold.hosts.proxy.bodies import Piece
from jevfold.hosts.proxy.hidden_rounds import HiddenRounds
from jevfold.recalling import TOOL_NAME
from jevfold.settings import Settings

_MOST_CONVERSATIONS, _MOST_HISTORIES, _MOST_COMPACTORS = 10_000, 64, 8


@dataclass
class Conversation:
    name: str
    lock: threading.RLock = field(default_factory=threading.RLock)
    has_inherited: bool = False
    reported: tuple[int, int | None] = (0, None)
    """The length of the last history that was answered, and the API's count of its tokens."""
    windows: dict[str, int] = field(default_factory=dict)
    """By model, those that an API's error has stated."""


class Conversations:
    def __init__(self, settings: Settings, archive: Store, is_guarded: bool) -> None:
        self._is_guarded = is_guarded
        self.settings, self.archive, self.clock = settings, archive, IdleClock()
        self.window = settings.proxy.window_tokens or DEFAULT_WINDOW_TOKENS
        self.compactions: dict[str, Compaction] = {}
        """By conversation, one that was just made, until its request takes it."""
        self._lock = threading.Lock()
        self._conversation = lru_cache(_MOST_CONVERSATIONS)(Conversation)
        self.hidden_rounds = lru_cache(_MOST_HISTORIES)(partial(HiddenRounds, archive))
        self.recent_messages = lru_cache(_MOST_HISTORIES)(_no_messages)
        self.compactor = lru_cache(_MOST_COMPACTORS)(self._new_compactor)
        self.compactor(TOOL_NAME, self.window)  # a mistake in the sizes shows at the start

    def named(self, name: str) -> Conversation:
        with self._lock:
            return self._conversation(name)

    def _new_compactor(self, recall_name: str, window: int) -> Compactor:
        """In a smaller window than the user's, the trigger and the reserve take their defaults."""
        own, is_users = self.settings.proxy, window == self.window
        return Compactor(
            window_tokens=window,
            trigger_tokens=own.trigger_tokens if is_users else None,
            reserve_tokens=own.reserve_tokens if is_users else None,
            auto_recall=own.auto_recall,
            recall_name=recall_name or None,
            workspace="." if self._is_guarded else None,
            on_compaction=lambda made: self.compactions.update({made.conversation: made}),
            settings=self.settings,
            archive=self.archive,
        )


def _no_messages(tenant: str, credentials: str, id: str | None) -> list[Piece]:
    """Each of these has a list of its own, so that no one's speed shows what another has sent."""
    return []
