"""The stored changes that turn a history into its request: compactions and quoted lines.

A patch is keyed by the history that it was made for and by the patch before it. So the patches of a
conversation form a tree, and a history that was rewound or branched finds the very ones that its
thinking blocks and its cache entries were made under. Later releases must read this form.
"""

import hashlib
import json
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, NamedTuple

from jevfold.errors import ArchiveError, InputError
from jevfold.formats.fields import ORIGIN
from jevfold.hosts.loop.fingerprints import plain, unmarked

_BYTES = "jevfold_bytes"


class Edited(NamedTuple):
    """A message of ours, as JSON. `origin` is the place in the history of the one it replaces."""

    origin: int | None
    json: str


Entry = int | Edited
"""A number stands for the history's own message at that place."""


class Patch(NamedTuple):
    """Keep so many messages of the request, and follow them with `entries`."""

    kept: int
    entries: list[Entry]
    tokens_left: int | None = None
    """Set by a compaction."""
    quote: str = ""
    """Set by automatic recall, which adds this text and changes nothing else."""
    offered: Sequence[str] = ()
    """What it has quoted, as keys."""
    is_undo: bool = False
    """It takes back the newest compaction that was still in force."""

    def to_bytes(self) -> bytes:
        return json.dumps(self._asdict()).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Patch":
        try:
            patch = cls(**json.loads(stored))
            entries = [item if isinstance(item, int) else Edited(*item) for item in patch.entries]
        except (ValueError, TypeError) as error:
            raise ArchiveError(f"a plan in the archive cannot be read ({error})") from error
        return patch._replace(entries=entries)


class Editable:
    """A request's `messages` from `start` on, to be edited, and the patch that repeats the edit."""

    def __init__(self, messages: Sequence[Any], entries: list[Entry], start: int) -> None:
        self.messages = [_tagged(*pair) for pair in zip(messages, entries, strict=True)]
        self._entries, self._start = entries, start

    def patch_to(self, edited: Sequence[Any]) -> Patch:
        before = self._entries
        untouched = dict(zip(map(id, self.messages), before, strict=True))
        after = [untouched[id(m)] if id(m) in untouched else _edited(m) for m in edited]
        differing = (at for at, (a, b) in enumerate(zip(before, after, strict=False)) if a != b)
        kept = next(differing, min(len(before), len(after)))
        return Patch(self._start + kept, after[kept:])

    def is_changed_by(self, patch: Patch) -> bool:
        return bool(patch.entries) or patch.kept < self._start + len(self._entries)


def key_after(chain: Sequence[str], prefixes: Sequence[str]) -> str:
    """The key of a new patch for the whole history that has these fingerprints."""
    return f"{_name_of_last(chain)}:{len(prefixes) - 1}:{prefixes[-1]}"


def length_of(key: str) -> int:
    """How many messages the history had when the patch was made."""
    return int(key.split(":")[1])


def chain_for(prefixes: Sequence[str], keys: Iterable[str]) -> list[str]:
    """The patches that apply to a history, in order. Of two that could follow, the older does."""
    followers = defaultdict(list)
    for key in keys:
        parent, length, fingerprint = key.split(":")
        if int(length) < len(prefixes) and prefixes[int(length)] == fingerprint:
            followers[parent].append(key)
    chain: list[str] = []
    while found := followers.get(_name_of_last(chain)):
        chain.append(found[0])
    return chain


def _name_of_last(chain: Sequence[str]) -> str:
    return hashlib.sha256(chain[-1].encode()).hexdigest()[:16] if chain else ""


def _tagged(message: Any, entry: Entry) -> Any:
    if not isinstance(message, dict) or "role" not in message:
        return copy(message)  # an object that is in the history twice has two places
    return {**message, ORIGIN: entry if isinstance(entry, int) else entry.origin}


def message_from(saved: str) -> Any:
    return json.loads(saved, object_hook=lambda o: b64decode(o[_BYTES]) if _BYTES in o else o)


def _tag_bytes(value: object) -> dict[str, str]:
    """Bedrock's and Gemini's SDKs hold images and signatures as bytes."""
    if not isinstance(value, bytes):
        raise TypeError(f"it holds a {type(value).__name__}")
    return {_BYTES: b64encode(value).decode()}


def _edited(message: Any) -> Edited:
    fields = unmarked(plain(message))
    origin = fields.pop(ORIGIN, None)
    try:
        return Edited(origin, json.dumps(fields, default=_tag_bytes))
    except TypeError as error:
        raise InputError(f"a message must be plain JSON to be folded: {error}") from error
