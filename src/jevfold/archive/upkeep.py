"""What the archive holds, and how conversations leave it."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jevfold.archive import index, links
from jevfold.archive.database import Database, may_exist
from jevfold.archive.schema import ALL_KEYS, POSITION_BITS, DamageError, keys_of, to_text
from jevfold.errors import UsageError

DAY = 86_400


class Conversation(NamedTuple):
    """`bytes` counts shared texts in full. `used` is in seconds since the epoch."""

    name: str
    originals: int
    bytes: int
    used: float
    project: Path | None
    transcripts: list[Path]


class Limits(NamedTuple):
    idle_days: float | None
    max_bytes: int | None


def stated_limits(**limits: object) -> dict[str, Any]:
    """Those that are not left out with `...`."""
    stated = {name: value for name, value in limits.items() if value is not ...}
    for name, value in stated.items():
        if value is not None and not (isinstance(value, int | float) and value >= 0):
            raise UsageError(f"{name} must be a number, zero or more, not {value!r}")
    return stated


def due(db: sqlite3.Connection, changes: Mapping[str, object], now: float) -> Limits | None:
    """Record changed limits, and return them all if the daily cleaning is due.

    The archive keeps its limits, so that a caller who states none cannot undo its owner's.
    """
    for name, value in changes.items():
        db.execute(f"UPDATE upkeep SET {name} = ?", (value,))
    is_due = db.execute("SELECT 1 FROM upkeep WHERE abs(? - cleaned) >= ?", (now, DAY)).fetchall()
    return recorded_limits(db) if is_due else None


def recorded_limits(db: sqlite3.Connection) -> Limits:
    return Limits(*db.execute("SELECT idle_days, max_bytes FROM upkeep").fetchone())


def conversations(db: sqlite3.Connection, project: Path | None) -> list[Conversation]:
    transcripts = _transcripts(db)
    rows = db.execute(
        f"""SELECT number, name, links, used, project, (
            SELECT total(size) FROM links
            WHERE key >= number << {POSITION_BITS} AND key < (number + 1) << {POSITION_BITS}
        ) FROM conversations WHERE :project IS NULL OR project = :project
        ORDER BY used DESC, number DESC""",
        {"project": project and os.fsencode(project)},
    )
    return [
        Conversation(to_text(name), count, int(size), used, at and _path(at), transcripts[number])
        for number, name, count, used, at, size in rows
    ]


def unused_since(db: sqlite3.Connection, keys: Iterable[int], since: float) -> list[int]:
    """The conversations of these links whose last noted use is older."""
    query = "SELECT 1 FROM conversations WHERE number = ? AND used < ?"
    numbers = {key >> POSITION_BITS for key in keys}
    return [number for number in numbers if db.execute(query, (number, since)).fetchall()]


def remove(db: sqlite3.Connection, conversation: int) -> None:
    """Its links, its words, and the texts that no other conversation links to."""
    keys = keys_of(conversation)
    db.execute(
        """DELETE FROM texts WHERE number IN (SELECT text FROM links WHERE key BETWEEN ? AND ?)
        AND NOT EXISTS (SELECT 1 FROM links WHERE text = number AND key NOT BETWEEN ? AND ?)""",
        (*keys, *keys),
    )
    db.execute("DELETE FROM links WHERE key BETWEEN ? AND ?", keys)
    index.remove(db, keys)
    db.execute("DELETE FROM plans WHERE conversation = ?", (conversation,))
    db.execute("DELETE FROM transcripts WHERE conversation = ?", (conversation,))
    db.execute("DELETE FROM conversations WHERE number = ?", (conversation,))


def expire(database: Database, limits: Limits, now: float, used_before: float) -> Iterator[str]:
    """Remove conversations, least recently used first, and yield the name of each.

    Each goes in a transaction of its own, so that other writers never wait long.
    """
    with database.reading() as db:
        transcripts = _transcripts(db)
        candidates = db.execute(
            "SELECT number, name, used FROM conversations WHERE used <= ? ORDER BY used, number",
            (used_before,),
        ).fetchall()
    for number, name, used in candidates:
        if any(map(may_exist, transcripts[number])):
            continue
        idle = limits.idle_days is not None and now - used >= limits.idle_days * DAY
        if not idle and limits.max_bytes is None:
            return
        with database.writing() as db:
            if not idle and space(db)[0] <= (limits.max_bytes or 0):
                return
            still_unused = "SELECT 1 FROM conversations WHERE number = ? AND used = ?"
            if not db.execute(still_unused, (number, used)).fetchall():
                continue
            remove(db, number)
        yield to_text(name)


def space(db: sqlite3.Connection) -> tuple[int, int]:
    """The bytes in use, and the bytes free for reuse."""
    pages, free, size = (
        db.execute(f"PRAGMA {figure}").fetchone()[0]
        for figure in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size, free * size


def verify(db: sqlite3.Connection) -> None:
    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise DamageError(" ".join(verdict.split()))
    for _ in links.by_key(db, ALL_KEYS):
        pass


def _transcripts(db: sqlite3.Connection) -> defaultdict[int, list[Path]]:
    paths = defaultdict(list)
    for conversation, path in db.execute("SELECT conversation, path FROM transcripts"):
        paths[conversation].append(_path(path))
    return paths


def _path(stored: bytes) -> Path:
    return Path(os.fsdecode(stored))
