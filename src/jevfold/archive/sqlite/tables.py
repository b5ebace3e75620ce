"""SQLite's tables. Every later release must open what this one writes.

A text is stored once, however many conversations link to it.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Any
from zlib import crc32

from jevfold.archive.tables import (
    BUCKETS,
    DamageError,
    Tables,
    bucket_keys,
    collision,
    keys_of,
    to_bytes,
)
from jevfold.core.original import Original

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"jevf")
IDLE_DAYS = 90

_TABLES = (
    """CREATE TABLE conversations (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        name BLOB NOT NULL UNIQUE,
        project BLOB,
        used REAL NOT NULL,
        links INTEGER NOT NULL DEFAULT 0,
        indexed INTEGER NOT NULL DEFAULT 0
    )""",
    """CREATE TABLE transcripts (
        conversation INTEGER NOT NULL,
        path BLOB NOT NULL,
        PRIMARY KEY (conversation, path)
    ) WITHOUT ROWID""",
    """CREATE TABLE texts (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        checksum INTEGER NOT NULL,
        body BLOB NOT NULL
    )""",
    """CREATE TABLE links (
        key INTEGER PRIMARY KEY,
        text INTEGER NOT NULL,
        kind TEXT NOT NULL,
        source BLOB NOT NULL,
        first_line INTEGER NOT NULL,
        size INTEGER NOT NULL,
        stored REAL NOT NULL
    )""",
    "CREATE INDEX links_to_text ON links (text)",
    "CREATE TABLE words (key INTEGER PRIMARY KEY, entries BLOB NOT NULL)",
    """CREATE TABLE plans (
        number INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL,
        key TEXT NOT NULL,
        body BLOB NOT NULL,
        UNIQUE (conversation, key)
    )""",
    "CREATE TABLE upkeep (cleaned REAL NOT NULL, idle_days REAL, max_bytes INTEGER)",
)


class SqliteTables(Tables):
    ORIGINALS = "links LEFT JOIN texts ON number = text"
    # CROSS JOIN fixes the order: from the few ids to their links, never through a range of links.
    BY_ID = """json_each(?) AS wanted CROSS JOIN texts ON texts.id = wanted.value
        CROSS JOIN links INDEXED BY links_to_text ON text = number AND links.key BETWEEN ? AND ?"""
    CONTAINS = "instr(body, ?)"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, sql: str, *parameters: object) -> Any:
        return self._connection.execute(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)

    def create(self) -> None:
        for statement in _TABLES:
            self.run(statement)
        self.run("INSERT INTO upkeep VALUES (?, ?, NULL)", time.time(), IDLE_DAYS)
        self.run(f"PRAGMA application_id = {APPLICATION_ID}")
        self.run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def add(self, conversation: int, originals: Sequence[Original], times: Iterable[float]) -> None:
        query = "SELECT id, number, body FROM texts WHERE id IN (SELECT value FROM json_each(?))"
        held = self.run(query, json.dumps([original.id for original in originals]))
        known = {id: (number, body) for id, number, body in held}
        last = self.value("SELECT max(number) FROM texts") or 0
        texts, links = [], []
        for (id, kind, source, text, first_line), stored in zip(originals, times, strict=False):
            # sqlite3 binds a bytearray faster than bytes.
            body = bytearray(text, "utf-8", "surrogatepass")
            if id not in known:
                last += 1
                known[id] = last, body
                texts.append((last, id, crc32(body), body))
            number, stored_body = known[id]
            if stored_body != body:
                raise collision(id)
            links.append((number, kind, to_bytes(source), first_line, len(body), stored))
        self.run_many("INSERT INTO texts VALUES (?, ?, ?, ?)", texts)
        self._link(conversation, links)

    def share(self, conversation: int, earlier: int) -> None:
        rows = self.run(
            "SELECT * FROM links WHERE key BETWEEN ? AND ? ORDER BY key", *keys_of(earlier)
        )
        self._link(conversation, [row[1:] for row in rows])

    def remove(self, conversation: int) -> None:
        keys = keys_of(conversation)
        self.run(
            """DELETE FROM texts WHERE number IN (SELECT text FROM links WHERE key BETWEEN ? AND ?)
            AND NOT EXISTS (SELECT 1 FROM links WHERE text = number AND key NOT BETWEEN ? AND ?)""",
            *keys * 2,
        )
        self.run("DELETE FROM links WHERE key BETWEEN ? AND ?", *keys)
        ranges = [bucket_keys(bucket, keys) for bucket in range(BUCKETS)]
        self.run_many("DELETE FROM words WHERE key BETWEEN ? AND ?", ranges)
        self.run("DELETE FROM plans WHERE conversation = ?", conversation)
        self.run("DELETE FROM transcripts WHERE conversation = ?", conversation)
        self.run("DELETE FROM conversations WHERE number = ?", conversation)

    def space(self) -> tuple[int, int]:
        figures = ("page_count", "freelist_count", "page_size")
        pages, free, size = (self.value(f"PRAGMA {figure}") for figure in figures)
        return (pages - free) * size, free * size

    def verify(self) -> None:
        if (verdict := self.value("PRAGMA integrity_check(1)")) != "ok":
            raise DamageError(" ".join(verdict.split()))
        super().verify()

    def _link(self, conversation: int, links: Iterable[tuple[Any, ...]]) -> None:
        """Each is a row of `links` without its key."""
        first, last = keys_of(conversation)
        held = self.run("SELECT text FROM links WHERE key BETWEEN ? AND ?", first, last)
        texts, rows = {text for (text,) in held}, []
        for link in links:
            if link[0] not in texts:
                rows.append((first + len(texts), *link))
                texts.add(link[0])
        self.run_many("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        self.run("UPDATE conversations SET links = ? WHERE number = ?", len(texts), conversation)
