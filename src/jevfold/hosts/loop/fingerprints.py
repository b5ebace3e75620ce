"""Name each prefix of a history by its content, without hashing all of it for every request."""

import hashlib
import json
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from jevfold.core.limits import check_depth
from jevfold.hosts.loop.plain import as_blocks, plain, unmarked

_NEVER_EDITED = ("system", "developer")


class Fingerprints:
    """It compares with copies, because callers change messages in place.

    A copy shares its strings with the caller's message, so it is small and quick to compare.
    """

    def __init__(self) -> None:
        self._copies: list[Any] = []
        self._digests: list[bytes] = []
        self._prefixes = [""]
        self.reworded: dict[int, Any] = {}
        """The system messages, as they were, that changed in the last call and kept their name."""

    def of_prefixes(self, history: Sequence[Any]) -> list[str]:
        """The entry at `n` names `history[:n]`. The list is valid until the next call."""
        copies, digests, prefixes = self._copies, self._digests, self._prefixes
        del copies[len(history) :], digests[len(history) :], prefixes[len(history) + 1 :]
        changed = [at for at, copy in enumerate(copies) if copy != history[at]]
        self.reworded = {}
        for at in (*changed, *range(len(copies), len(history))):
            check_depth(history[at], f"message {at}")
            copy, digest = deepcopy(history[at]), _digest(history[at])
            if digests[at : at + 1] != [digest]:
                del prefixes[at + 1 :]
            elif _is_system(plain(copy)):
                self.reworded[at] = copies[at]
            copies[at : at + 1], digests[at : at + 1] = [copy], [digest]
        for digest in digests[len(prefixes) - 1 :]:
            prefixes.append(hashlib.sha256(prefixes[-1].encode() + digest).hexdigest())
        return prefixes


def _digest(message: Any) -> bytes:
    """The same for an SDK's object and its saved JSON, and wherever the cache marks are."""
    fields = unmarked(plain(message))
    if isinstance(fields, dict):
        # A system message that states the time must not make each request a new conversation.
        fields["content"] = None if _is_system(fields) else as_blocks(fields.get("content"))
    return hashlib.sha256(json.dumps(_canonical(fields), default=str).encode()).digest()


def _is_system(fields: Any) -> bool:
    return isinstance(fields, dict) and fields.get("role") in _NEVER_EDITED


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        keys = sorted((key for key in value if value[key] is not None), key=str)
        return {str(key): _canonical(value[key]) for key in keys}
    return [_canonical(item) for item in value] if isinstance(value, list) else value
