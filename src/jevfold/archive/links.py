"""Texts, stored once, and the links through which a conversation reaches them."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from zlib import crc32

from jevfold.archive.protocols import Entry, checked_name
from jevfold.archive.schema import ALL_KEYS, DamageError, keys_of, to_bytes, to_text
from jevfold.core.original import Original
from jevfold.errors import ArchiveError

Keys = tuple[int, int]
_NO_KEYS = (0, -1)
_COLUMNS = "key, id, kind, source, first_line, checksum, body"
# CROSS JOIN fixes the order: from the few ids to their links, never through a range of links.
_BY_ID = """FROM json_each(?) AS wanted CROSS JOIN texts ON texts.id = wanted.value
    CROSS JOIN links INDEXED BY links_to_text ON text = number AND links.key BETWEEN ? AND ?"""


class Link(NamedTuple):
    text: int
    kind: str
    source: bytes
    first_line: int
    size: int
    stored: float


def name_of(conversation: str) -> bytes:
    return to_bytes(checked_name(conversation))


def number_of(db: sqlite3.Connection, conversation: str) -> int | None:
    found = db.execute("SELECT number FROM conversations WHERE name = ?", (name_of(conversation),))
    return next((int(number) for (number,) in found.fetchall()), None)


def reach(db: sqlite3.Connection, conversation: str | None) -> Keys:
    """The keys of the links that a conversation may see. None is the owner, who sees all."""
    if conversation is None:
        return ALL_KEYS
    number = number_of(db, conversation)
    return _NO_KEYS if number is None else keys_of(number)


def enter(db: sqlite3.Connection, conversation: str, now: float) -> int:
    """The conversation's number, new if need be. It counts as used."""
    number = number_of(db, conversation)
    if number is None:
        insert = "INSERT INTO conversations (name, used) VALUES (?, ?)"
        return db.execute(insert, (name_of(conversation), now)).lastrowid or 0
    db.execute("UPDATE conversations SET used = ? WHERE number = ?", (now, number))
    return number


def store(db: sqlite3.Connection, originals: Sequence[Original], now: float) -> list[Link]:
    """Add the texts that are new, and return a link to each original."""
    held = db.execute(
        "SELECT id, number, body FROM texts WHERE id IN (SELECT value FROM json_each(?))",
        (json.dumps([original.id for original in originals]),),
    )
    known = {id: (number, body) for id, number, body in held}
    (last,) = db.execute("SELECT coalesce(max(number), 0) FROM texts").fetchone()
    rows: list[tuple[int, str, int, bytearray]] = []
    links = []
    for id, kind, source, text, first_line in originals:
        # sqlite3 binds a bytearray directly, where for bytes it first looks for an adapter.
        body = bytearray(text, "utf-8", "surrogatepass")
        if id not in known:
            last += 1
            known[id] = last, body
            rows.append((last, id, crc32(body), body))
        number, stored_body = known[id]
        if stored_body != body:
            raise ArchiveError(
                f"the archive holds a different text under the id {id}, so nothing was stored. "
                "`jevfold doctor` tells whether it is damaged"
            )
        links.append(Link(number, kind, to_bytes(source), first_line, len(body), now))
    db.executemany("INSERT INTO texts VALUES (?, ?, ?, ?)", rows)
    return links


def link(db: sqlite3.Connection, conversation: int, links: Iterable[Link]) -> None:
    """A text's first link stays, because the line numbers in earlier folds rest on it."""
    first, last = keys_of(conversation)
    held = db.execute("SELECT text FROM links WHERE key BETWEEN ? AND ?", (first, last))
    texts = {text for (text,) in held}
    rows = []
    for new in links:
        if new.text not in texts:
            rows.append((first + len(texts), *new))
            texts.add(new.text)
    db.executemany("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
    db.execute("UPDATE conversations SET links = ? WHERE number = ?", (len(texts), conversation))


def links_in(db: sqlite3.Connection, keys: Keys) -> list[Link]:
    rows = db.execute("SELECT * FROM links WHERE key BETWEEN ? AND ? ORDER BY key", keys)
    return [Link(*row[1:]) for row in rows]


def by_id(db: sqlite3.Connection, keys: Keys, ids: Collection[str]) -> dict[int, Original]:
    """By key. Where several conversations hold a text, the newest one's link describes it."""
    newest = db.execute(
        f"SELECT max(links.key) {_BY_ID} GROUP BY texts.id", (json.dumps(list(ids)), *keys)
    )
    found = dict(row for (key,) in newest.fetchall() for row in by_key(db, (key, key)))
    if not {original.id for original in found.values()}.issubset(ids):
        raise DamageError("an id leads to another original")
    return found


def by_key(db: sqlite3.Connection, keys: Keys) -> Iterator[tuple[int, Original]]:
    query = f"""SELECT {_COLUMNS} FROM links LEFT JOIN texts ON number = text
        WHERE key BETWEEN ? AND ? ORDER BY key"""
    return map(_verified, db.execute(query, keys))


def entries(db: sqlite3.Connection, keys: Keys) -> list[Entry]:
    rows = db.execute(
        """SELECT id, kind, source, size, stored FROM links JOIN texts ON number = text
        WHERE key BETWEEN ? AND ? ORDER BY key""",
        keys,
    )
    return [Entry(id, kind, to_text(source), size, at) for id, kind, source, size, at in rows]


def stored_times(db: sqlite3.Connection, keys: Keys, ids: Collection[str]) -> dict[str, float]:
    query = f"SELECT texts.id, min(stored) {_BY_ID} GROUP BY texts.id"
    return dict(db.execute(query, (json.dumps(list(ids)), *keys)))


def _verified(row: tuple[Any, ...]) -> tuple[int, Original]:
    key, id, kind, source, first_line, checksum, body = row
    if not isinstance(body, bytes) or crc32(body) != checksum:
        raise DamageError(f"the original {id} is not what was stored")
    return key, Original(id, kind, to_text(source), to_text(body), first_line)
