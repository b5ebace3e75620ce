"""What a store of originals must do. Implement it to keep them somewhere of your own."""

from collections.abc import Collection, Sequence
from typing import Protocol, runtime_checkable

from jevfold.core.original import Original


@runtime_checkable
class Archive(Protocol):
    """Every method sees one conversation's originals only, and fails with `ArchiveError`."""

    def put(self, conversation: str, originals: Sequence[Original]) -> None:
        """Store all of them or none, durably, before returning. Storing one again is harmless."""
        ...

    def get(self, conversation: str, ids: Collection[str]) -> dict[str, Original]:
        """Those of the ids that this conversation holds."""
        ...

    def search(self, conversation: str, query: str, limit: int) -> list[Original]:
        """The originals that best match the words, best first."""
        ...

    def forget(self, conversation: str) -> None:
        """Remove the conversation's originals, leaving no copy."""
        ...


@runtime_checkable
class PlanStore(Protocol):
    """What an archive adds so that a `Compactor` survives a restart. `forget` removes plans too."""

    def put_plan(self, conversation: str, key: str, plan: bytes) -> None:
        """Store it durably, unless the key is taken: the first plan under a key stays."""
        ...

    def plan_keys(self, conversation: str) -> list[str]:
        """Oldest first. Called for every request."""
        ...

    def get_plans(self, conversation: str, keys: Collection[str]) -> dict[str, bytes]:
        """Those of the keys that this conversation holds."""
        ...
