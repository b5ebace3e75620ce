"""The SQL that every database shares.

A *link* is one original as one conversation holds it. Its key is the conversation's number followed
by its position there, so a conversation's links are one range of keys, oldest first.
Text from users is stored as bytes, because SQL's text holds neither NUL nor a lone surrogate.
"""

import json
import os
import zlib
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from jevfold.archive.protocols import Entry, checked_name
from jevfold.core.original import Original
from jevfold.errors import ArchiveError

POSITION_BITS = 26
KEY_BITS = 54
BUCKETS = 512
PATIENCE_SECONDS = 60.0
_KEYS_AT_ONCE = 50

Keys = tuple[int, int]
"""A range of links, with both ends."""
ALL_KEYS = (0, (1 << KEY_BITS) - 1)
NO_KEYS = (0, -1)


class Conversation(NamedTuple):
    """`bytes` counts shared texts in full. `used` is in seconds since the epoch."""

    name: str
    originals: int
    bytes: int
    used: float
    project: Path | None
    transcripts: list[Path]


class Heading(NamedTuple):
    """What is known of a conversation without reading its links."""

    number: int
    name: str
    project: str | None
    used: float


class Limits(NamedTuple):
    idle_days: float | None
    max_bytes: int | None


class DamageError(Exception):
    """Stored bytes are not what was written. Leaves a transaction as an `ArchiveError`."""


class Database(Protocol):
    location: str

    def reading(self) -> AbstractContextManager["Tables"]:
        """One consistent state. An archive that was never written reads as an empty one."""

    def writing(self, patience: float = PATIENCE_SECONDS) -> AbstractContextManager["Tables"]:
        """All or nothing, and durable when the block ends. Waits so many seconds for a lock."""

    def tidy(self, shrink: bool = False) -> None:
        """Finish what `Tables.remove` began. With `shrink`, give back all free space too."""

    def ping(self) -> None:
        """Raise `ArchiveError` unless a write could succeed now."""

    def size(self) -> int:
        """Bytes on disk."""


class Tables(ABC):
    """One open transaction. Each database adds how it stores and removes texts."""

    ORIGINALS: str
    """What to select from, for the columns of links and of their texts."""
    BY_ID: str
    """The same, for the ids in a JSON list and a range of keys, which are its three parameters."""
    CONTAINS: str
    """The condition that `body` contains the parameter."""
    INDEXED = "indexed"
    """How many of a conversation's links the word index covers."""

    @abstractmethod
    def run(self, sql: str, *parameters: object) -> Any:
        """Returns a cursor. Parameters are marked with `?`."""

    @abstractmethod
    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        pass

    @abstractmethod
    def append(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        """Insert whole rows, in this order."""

    @abstractmethod
    def add(self, conversation: int, originals: Sequence[Original], times: Iterable[float]) -> None:
        """Link those that are new. A text's first link stays: folds rest on its line numbers."""

    @abstractmethod
    def share(self, conversation: int, earlier: int) -> None:
        """Link all that the earlier conversation holds."""

    @abstractmethod
    def remove(self, conversation: int) -> None:
        """Remove all that is stored for it alone."""

    @abstractmethod
    def bytes_in_use(self) -> int:
        pass

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.run(sql, *parameters).fetchall()
        return rows[0][0] if rows else None

    # Conversations

    def number_of(self, conversation: str) -> int | None:
        name = to_bytes(checked_name(conversation))
        number = self.value("SELECT number FROM conversations WHERE name = ?", name)
        return None if number is None else int(number)

    def last_used(self, conversation: str) -> float:
        query = "SELECT used FROM conversations WHERE name = ?"
        return float(self.value(query, to_bytes(conversation)) or 0)

    def keys_of(self, conversation: str) -> Keys:
        number = self.number_of(conversation)
        return NO_KEYS if number is None else keys_of(number)

    def keys_of_project(self, project: Path) -> list[Keys]:
        query = "SELECT number FROM conversations WHERE project = ? ORDER BY number"
        return [keys_of(number) for (number,) in self.run(query, os.fsencode(project))]

    def beginning_with(self, prefix: str) -> list[tuple[int, str]]:
        """The number and the name of each conversation whose name has this prefix."""
        start = to_bytes(checked_name(prefix))
        query = "SELECT number, name FROM conversations WHERE name >= ? AND name < ? ORDER BY name"
        rows = self.run(query, start, start + b"\xff")  # UTF-8 never holds that byte
        return [(number, to_text(name)) for number, name in rows]

    def enter(self, conversation: str, now: float) -> int:
        """Its number, new if need be. It counts as used, and stays locked for other writers."""
        name = to_bytes(checked_name(conversation))
        if not self.run("UPDATE conversations SET used = ? WHERE name = ?", now, name).rowcount:
            self.run(
                """INSERT INTO conversations (name, used) VALUES (?, ?)
                ON CONFLICT (name) DO UPDATE SET used = excluded.used""",
                name,
                now,
            )
        return self.number_of(conversation) or 0

    def conversations(self, project: Path | None) -> list[Conversation]:
        transcripts, links = self.transcripts(), 1 << POSITION_BITS
        rows = self.run(
            f"""SELECT number, name, links, used, project, (
                SELECT coalesce(sum(size), 0) FROM links
                WHERE key >= number * {links} AND key < (number + 1) * {links}
            ) FROM conversations {"WHERE project = ?" if project else ""}
            ORDER BY used DESC, number DESC""",
            *([os.fsencode(project)] if project else []),
        )
        return [
            Conversation(to_text(name), count, int(size), used, at and _path(at), transcripts[n])
            for n, name, count, used, at, size in rows
        ]

    def headings(self) -> list[Heading]:
        query = "SELECT number, name, project, used FROM conversations ORDER BY used DESC, number"
        return [
            Heading(number, to_text(name), project and os.fsdecode(project), used)
            for number, name, project, used in self.run(query)
        ]

    def note_transcript(self, conversation: int, path: Path) -> None:
        insert = "INSERT INTO transcripts VALUES (?, ?) ON CONFLICT DO NOTHING"
        self.run(insert, conversation, os.fsencode(path))

    def note_project(self, conversation: int, project: Path) -> None:
        update = "UPDATE conversations SET project = ? WHERE number = ?"
        self.run(update, os.fsencode(project), conversation)

    def transcripts(self) -> defaultdict[int, list[Path]]:
        paths = defaultdict(list)
        for number, path in self.run("SELECT conversation, path FROM transcripts ORDER BY path"):
            paths[number].append(_path(path))
        return paths

    # Originals

    def by_id(self, keys: Keys, ids: Collection[str]) -> dict[int, Original]:
        """By key. Where several conversations hold a text, the newest one's link describes it."""
        query = f"SELECT max(links.key) FROM {self.BY_ID} GROUP BY wanted.value"
        newest = self.run(query, json.dumps(list(ids)), *keys).fetchall()
        found = dict(self.at_keys([key for (key,) in newest]))
        if not {original.id for original in found.values()}.issubset(ids):
            raise DamageError("an id leads to another original")
        return found

    def at_keys(self, keys: Sequence[int]) -> Iterator[tuple[int, Original]]:
        """In the order given. They are read a few at a time, so stopping early saves work."""
        for condition, batch in _batches(keys):
            found = dict(self._originals(condition, *batch))
            yield from ((key, found[key]) for key in batch if key in found)

    def stored_since(self, keys: Sequence[int], since: float) -> Iterator[tuple[Original, float]]:
        """Like `at_keys`, each with its time."""
        for condition, batch in _batches(keys):
            query = f"SELECT key, stored FROM links WHERE stored >= ? AND {condition}"
            times = dict(self.run(query, since, *batch).fetchall())
            for key, original in self.at_keys([key for key in batch if key in times]):
                yield original, times[key]

    def in_range(self, keys: Keys) -> Iterator[tuple[int, Original]]:
        return self._originals("key BETWEEN ? AND ? ORDER BY key", *keys)

    def listings(self, keys: Keys) -> list[Original]:
        found = self._originals("key BETWEEN ? AND ? AND kind = 'ledger' ORDER BY key", *keys)
        return [original for _, original in found]

    def containing(self, keys: Keys, literal: str, limit: int) -> list[int]:
        """The newest links whose text has these very characters."""
        query = f"""SELECT key FROM {self.ORIGINALS} WHERE key BETWEEN ? AND ?
            AND kind != 'media' AND {self.CONTAINS} ORDER BY key DESC LIMIT ?"""
        return [key for (key,) in self.run(query, *keys, to_bytes(literal), limit)]

    def entries(self, keys: Keys) -> list[Entry]:
        query = f"""SELECT id, kind, source, size, stored FROM {self.ORIGINALS}
            WHERE key BETWEEN ? AND ? ORDER BY key"""
        rows = self.run(query, *keys)
        return [Entry(id, kind, to_text(source), size, at) for id, kind, source, size, at in rows]

    def holders(self, ids: Collection[str]) -> dict[str, dict[str, Entry]]:
        query = f"""SELECT (
                SELECT name FROM conversations WHERE number = links.key >> {POSITION_BITS}
            ), wanted.value, kind, source, size, stored FROM {self.BY_ID} ORDER BY links.key DESC"""
        held: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
        for name, id, kind, source, size, at in self.run(query, json.dumps(list(ids)), *ALL_KEYS):
            held[to_text(name)][id] = Entry(id, kind, to_text(source), size, at)
        return dict(held)

    def stored_times(self, keys: Keys, ids: Collection[str]) -> dict[str, float]:
        query = f"SELECT wanted.value, min(stored) FROM {self.BY_ID} GROUP BY wanted.value"
        return dict(self.run(query, json.dumps(list(ids)), *keys).fetchall())

    def count(self, keys: Keys) -> int:
        query = "SELECT sum(links) FROM conversations WHERE number BETWEEN ? AND ?"
        return int(self.value(query, *_numbers(keys)) or 0)

    def verify(self) -> None:
        for _ in self.in_range(ALL_KEYS):
            pass

    def _originals(self, condition: str, *parameters: object) -> Iterator[tuple[int, Original]]:
        columns = "key, id, kind, source, first_line, checksum, body"
        rows = self.run(f"SELECT {columns} FROM {self.ORIGINALS} WHERE {condition}", *parameters)
        for key, id, kind, source, first_line, checksum, body in rows:
            if not isinstance(body, bytes) or zlib.crc32(body) != checksum:
                raise DamageError(f"the original {id} is not what was stored")
            yield key, Original(id, kind, to_text(source), to_text(body), first_line)

    # The word index. A row's key is its bucket followed by the key of its segment's first link.

    def unindexed(self, keys: Keys) -> list[Keys]:
        query = f"""SELECT number, {self.INDEXED}, links FROM conversations
            WHERE number BETWEEN ? AND ? AND {self.INDEXED} < links ORDER BY used DESC"""
        rows = self.run(query, *_numbers(keys))
        return [(keys_of(n)[0] + done, keys_of(n)[0] + count - 1) for n, done, count in rows]

    def save_segment(self, keys: Keys, buckets: dict[int, bytes]) -> None:
        """Unless another process has indexed or forgotten these links meanwhile."""
        conversation, position = divmod(keys[0], 1 << POSITION_BITS)
        update = "UPDATE conversations SET indexed = indexed + ? WHERE number = ? AND indexed = ?"
        if self.run(update, keys[1] - keys[0] + 1, conversation, position).rowcount:
            rows = [(bucket << KEY_BITS | keys[0], buckets[bucket]) for bucket in sorted(buckets)]
            self.append("words", rows)

    def bucket(self, bucket: int, keys: Keys) -> Iterator[tuple[int, bytes]]:
        """The bucket's row of each segment, with the key of the segment's first link."""
        query = "SELECT key, entries FROM words WHERE key BETWEEN ? AND ?"
        for key, entries in self.run(query, *bucket_keys(bucket, keys)):
            if not isinstance(entries, bytes):
                raise DamageError("the word index has a row of the wrong type")
            yield key & ALL_KEYS[1], entries

    # Plans

    def put_plan(self, conversation: int, key: str, plan: bytes) -> None:
        insert = """INSERT INTO plans (conversation, key, body) VALUES (?, ?, ?)
            ON CONFLICT DO NOTHING"""
        self.run(insert, conversation, key, zlib.compress(plan, 1))

    def plan_keys(self, conversation: int | None) -> list[str]:
        query = "SELECT key FROM plans WHERE conversation = ? ORDER BY number"
        return [key for (key,) in self.run(query, conversation)]

    def plans(self, conversation: int | None, keys: Collection[str]) -> dict[str, bytes]:
        query = "SELECT body FROM plans WHERE conversation = ? AND key = ?"
        try:
            return {
                key: zlib.decompress(body)
                for key in keys
                for (body,) in self.run(query, conversation, key).fetchall()
            }
        except (zlib.error, TypeError) as error:
            raise DamageError("a plan is not what was stored") from error

    def share_plans(self, conversation: int, earlier: int) -> None:
        insert = """INSERT INTO plans (conversation, key, body) SELECT ?, key, body FROM plans
            WHERE conversation = ? ORDER BY number ON CONFLICT DO NOTHING"""
        self.run(insert, conversation, earlier)

    # Cleaning

    def unused_since(self, keys: Iterable[int], since: float) -> list[int]:
        """The conversations of these links whose last noted use is older."""
        query = "SELECT 1 FROM conversations WHERE number = ? AND used < ?"
        numbers = sorted({key >> POSITION_BITS for key in keys})
        return [number for number in numbers if self.value(query, number, since)]

    def note_use(self, conversations: Iterable[int], now: float) -> None:
        update = "UPDATE conversations SET used = ? WHERE number = ?"
        self.run_many(update, [(now, number) for number in conversations])

    def least_used(self, until: float) -> list[tuple[int, str, float]]:
        """The number, name and time of each conversation last used by then, the stalest first."""
        query = "SELECT number, name, used FROM conversations WHERE used <= ? ORDER BY used, number"
        return [(number, to_text(name), used) for number, name, used in self.run(query, until)]

    def lock_if_unused(self, conversation: int, since: float) -> bool:
        update = "UPDATE conversations SET used = used WHERE number = ? AND used = ?"
        return bool(self.run(update, conversation, since).rowcount)

    def limits(self) -> Limits:
        return Limits(*self.run("SELECT idle_days, max_bytes FROM upkeep").fetchone())

    def set_limits(self, limits: Limits) -> None:
        self.run("UPDATE upkeep SET idle_days = ?, max_bytes = ?", *limits)

    def last_cleaned(self) -> float:
        return float(self.value("SELECT cleaned FROM upkeep"))

    def note_cleaned(self, now: float) -> None:
        self.run("UPDATE upkeep SET cleaned = ?", now)


def keys_of(conversation: int) -> Keys:
    """The first and the last key that a conversation's links can have."""
    return conversation << POSITION_BITS, ((conversation + 1) << POSITION_BITS) - 1


def bucket_keys(bucket: int, keys: Keys) -> Keys:
    return (bucket << KEY_BITS) + keys[0], (bucket << KEY_BITS) + keys[1]


def collision(id: str) -> ArchiveError:
    return ArchiveError(
        f"the archive holds a different text under the id {id}, so nothing was stored. "
        "`jevfold doctor` tells whether it is damaged"
    )


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(stored: object) -> str:
    if not isinstance(stored, bytes):
        raise DamageError("a stored text has the wrong type")
    return str(stored, "utf-8", "surrogatepass")


def _batches(keys: Sequence[int]) -> Iterator[tuple[str, Sequence[int]]]:
    """Each with the condition that selects it."""
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        batch = keys[start : start + _KEYS_AT_ONCE]
        yield f"key IN ({', '.join('?' * len(batch))})", batch


def _numbers(keys: Keys) -> tuple[int, int]:
    return keys[0] >> POSITION_BITS, keys[1] >> POSITION_BITS


def _path(stored: bytes) -> Path:
    return Path(os.fsdecode(stored))
