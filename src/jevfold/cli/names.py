"""Which archived conversation a user means."""

from jevfold.archive import SqliteArchive
from jevfold.errors import NotFoundError, UsageError

_SHORTEST_PREFIX = 4


def whole_name(archive: SqliteArchive, start: str) -> str:
    names = [conversation.name for conversation in archive.conversations()]
    if start in names:
        return start
    # Only random names may be shortened: "chat-1", forgotten twice, must not take "chat-12".
    found = [n for n in names if n.startswith(start) and len(n) == 36 and n.count("-") == 4]
    if not found or len(start) < _SHORTEST_PREFIX:
        raise NotFoundError(f"no conversation {start!r} is archived; `jevfold archive` lists them")
    if len(found) > 1:
        raise UsageError(f"{len(found)} conversations begin with {start}; give more of the name")
    return found[0]
