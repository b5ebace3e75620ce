"""What an archive must do, what it may add, and the adapter that supplies what it lacks."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Protocol, cast, runtime_checkable

from jevfold.core.original import Original, OriginalKind
from jevfold.errors import UsageError

AnyPath = str | os.PathLike[str]


class Entry(NamedTuple):
    """An original without its text. `stored` is in seconds since the epoch."""

    id: str
    kind: OriginalKind
    source: str
    bytes: int
    stored: float


@runtime_checkable
class Archive(Protocol):
    """Every method sees one conversation's originals only, and fails with `ArchiveError`."""

    def put(self, conversation: str, originals: Sequence[Original]) -> None:
        """Store all of them or none, durably, before returning. Storing one again is harmless."""

    def get(self, conversation: str, ids: Collection[str]) -> dict[str, Original]:
        """Those of the ids that this conversation holds."""

    def search(self, conversation: str, query: str, limit: int) -> list[Original]:
        """The originals that best match the words, best first."""

    def forget(self, conversation: str) -> None:
        """Remove all that is stored for the conversation, leaving no copy."""


@runtime_checkable
class PlanStore(Protocol):
    """Keeps the edits that a `Compactor` made, so that it repeats them after a restart."""

    def put_plan(self, conversation: str, key: str, plan: bytes) -> None:
        """Store it durably, unless the key is taken: the first plan under a key stays."""

    def plan_keys(self, conversation: str) -> list[str]:
        """Oldest first. Called for every request."""

    def get_plans(self, conversation: str, keys: Collection[str]) -> dict[str, bytes]:
        """Those of the keys that this conversation holds."""


@runtime_checkable
class FullArchive(Archive, PlanStore, Protocol):
    """All that any host asks of an archive. `completed` makes one of any `Archive`."""

    location: str
    """Where it is, for messages. It holds no password."""

    def search_all_words(self, conversation: str, query: str, limit: int) -> list[Original]:
        """Like `search`, but may leave out the originals that lack a word, to be quicker."""

    def index(self, conversation: str) -> None:
        """Do now the work that the next search would begin with."""

    def contents(self, conversation: str) -> list[Entry]:
        """What the conversation holds, oldest first."""

    def stored_times(self, conversation: str, ids: Collection[str]) -> dict[str, float]:
        """When each was first stored, if that is known, in seconds since the epoch."""

    def note_transcript(
        self, conversation: str, path: AnyPath, project: AnyPath | None = None
    ) -> None:
        """While this file exists, the conversation is never cleaned away."""

    def continue_from(self, conversation: str, earlier: str) -> None:
        """Let a fork or a copy reach all that `earlier` holds now, whatever becomes of it."""


class Reader(Protocol):
    """What recall reads: one conversation, or the owner's view of many."""

    def get(self, ids: Collection[str]) -> dict[str, Original]: ...

    def search(self, query: str, limit: int) -> list[Original]: ...

    def stored_times(self, ids: Collection[str]) -> dict[str, float]: ...

    def listings(self, ids: Collection[str]) -> Iterator[tuple[Collection[str], list[Original]]]:
        """For each conversation with some of the ids: those, and its listings, oldest first."""


class OneConversation:
    """The `Reader` of one conversation in any archive."""

    def __init__(self, archive: Archive, conversation: str) -> None:
        self._archive, self._name = completed(archive), checked_name(conversation)

    def get(self, ids: Collection[str]) -> dict[str, Original]:
        return self._archive.get(self._name, ids)

    def search(self, query: str, limit: int) -> list[Original]:
        return self._archive.search(self._name, query, limit)

    def stored_times(self, ids: Collection[str]) -> dict[str, float]:
        return self._archive.stored_times(self._name, ids)

    def listings(self, ids: Collection[str]) -> Iterator[tuple[Collection[str], list[Original]]]:
        if ids:
            wanted = [e.id for e in self._archive.contents(self._name) if e.kind == "ledger"]
            found = self.get(wanted)
            yield ids, [found[id] for id in wanted if id in found]


def completed(archive: Archive) -> FullArchive:
    return archive if isinstance(archive, FullArchive) else cast(FullArchive, _Adapter(archive))


def checked_name(conversation: object) -> str:
    if not isinstance(conversation, str) or not conversation:
        raise UsageError(f"conversation must be a name, not {conversation!r}")
    return conversation


class _Adapter:
    """Stands in for each method that an archive lacks. What it keeps lasts as long as it does."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._plans: dict[str, dict[str, bytes]] = {}
        self._entries: dict[str, dict[str, Entry]] = {}
        self.location = type(archive).__name__
        self.get, self.search = archive.get, archive.search
        self.search_all_words = archive.search
        optional = ["location", "search_all_words", "index", "contents", "stored_times"]
        optional += ["note_transcript", "continue_from"]
        if isinstance(archive, PlanStore):
            optional += ["put_plan", "plan_keys", "get_plans"]
        for name in optional:
            if hasattr(archive, name):
                setattr(self, name, getattr(archive, name))

    def put(self, conversation: str, originals: Sequence[Original]) -> None:
        self._archive.put(conversation, originals)
        entries = self._entries.setdefault(conversation, {})
        for id, kind, source, text, _ in originals:
            size = len(text.encode("utf-8", "surrogatepass"))
            entries.setdefault(id, Entry(id, kind, source, size, time.time()))

    def forget(self, conversation: str) -> None:
        self._archive.forget(conversation)
        self._plans.pop(conversation, None)
        self._entries.pop(conversation, None)

    def put_plan(self, conversation: str, key: str, plan: bytes) -> None:
        self._plans.setdefault(conversation, {}).setdefault(key, plan)

    def plan_keys(self, conversation: str) -> list[str]:
        return list(self._plans.get(conversation, ()))

    def get_plans(self, conversation: str, keys: Collection[str]) -> dict[str, bytes]:
        plans = self._plans.get(conversation, {})
        return {key: plans[key] for key in keys if key in plans}

    def index(self, conversation: str) -> None:
        pass

    def contents(self, conversation: str) -> list[Entry]:
        return list(self._entries.get(conversation, {}).values())

    def stored_times(self, conversation: str, ids: Collection[str]) -> dict[str, float]:
        return {}  # another process may have stored them first

    def note_transcript(
        self, conversation: str, path: AnyPath, project: AnyPath | None = None
    ) -> None:
        pass

    def continue_from(self, conversation: str, earlier: str) -> None:
        if held := self.get(earlier, [entry.id for entry in self.contents(earlier)]):
            self.put(conversation, list(held.values()))
        keys = self.plan_keys(earlier)
        plans = self.get_plans(earlier, keys)
        for key in keys:
            self.put_plan(conversation, key, plans[key])
