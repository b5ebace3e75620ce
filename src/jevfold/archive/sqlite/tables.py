"""SQLite's tables. Every later release must open what this one writes.

A text is stored once, however many conversations link to it.

Forgetting must leave no copy without rewriting the file. `secure_delete` zeroes what is deleted,
but when SQLite moves a row to another page, its old bytes can stay behind. Rows move when one is
deleted, or inserted before the last. So `texts`, `links`, `words` and `plans` are only appended
to, their indexes hold no text, and a forgotten row is blanked where it is. The two small tables
that hold names and paths are written afresh.
"""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from zlib import crc32

from jevfold.archive.tables import (
    BUCKETS,
    DamageError,
    Keys,
    Limits,
    Tables,
    bucket_keys,
    collision,
    keys_of,
    to_bytes,
)
from jevfold.core.original import Original

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"jevf")
_FORMAT_1_IDLE_DAYS = 90
_ROW_BYTES = 30  # about what a row takes beside its text

_LINKS = (
    """CREATE TABLE links (
        key INTEGER UNIQUE,
        text INTEGER,
        kind TEXT NOT NULL,
        source BLOB NOT NULL,
        first_line INTEGER NOT NULL,
        size INTEGER NOT NULL,
        stored REAL NOT NULL
    )""",
    "CREATE INDEX links_to_text ON links (text)",
)
_WORDS = "CREATE TABLE words (key INTEGER UNIQUE, entries BLOB NOT NULL)"
_REMOVALS = """CREATE TABLE removals (
    blank_bytes INTEGER NOT NULL, names_remain INTEGER NOT NULL, rows_moved INTEGER NOT NULL
)"""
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
        id TEXT NOT NULL,
        checksum INTEGER NOT NULL,
        body BLOB NOT NULL
    )""",
    "CREATE INDEX texts_by_id ON texts (substr(id, 1, 5))",  # half an id gives no text away
    *_LINKS,
    _WORDS,
    """CREATE TABLE plans (
        number INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL,
        key TEXT NOT NULL,
        body BLOB NOT NULL,
        UNIQUE (conversation, key)
    )""",
    "CREATE TABLE upkeep (cleaned REAL NOT NULL, idle_days REAL, max_bytes INTEGER)",
    _REMOVALS,
    "INSERT INTO removals VALUES (0, 0, 0)",
)
_TEXTS_BY_ID = """json_each(?) AS wanted CROSS JOIN texts
    ON substr(texts.id, 1, 5) = substr(wanted.value, 1, 5) AND texts.id = wanted.value"""


class SqliteTables(Tables):
    ORIGINALS = "links LEFT JOIN texts ON number = text"
    # CROSS JOIN fixes the order: from the few ids to their links, never through a range of links.
    BY_ID = f"""{_TEXTS_BY_ID}
        CROSS JOIN links INDEXED BY links_to_text ON text = number AND links.key BETWEEN ? AND ?"""
    CONTAINS = "instr(body, ?)"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def run(self, sql: str, *parameters: object) -> Any:
        return self._connection.execute(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)

    def append(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self.run_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def create(self) -> None:
        for statement in _TABLES:
            self.run(statement)
        self.run("INSERT INTO upkeep VALUES (?, NULL, NULL)", time.time())
        self.run(f"PRAGMA application_id = {APPLICATION_ID}")
        self.run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def add(self, conversation: int, originals: Sequence[Original], times: Iterable[float]) -> None:
        query = f"SELECT texts.id, number, body FROM {_TEXTS_BY_ID}"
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
        self.append("texts", texts)
        self._link(conversation, links)

    def share(self, conversation: int, earlier: int) -> None:
        rows = self.run(
            "SELECT * FROM links WHERE key BETWEEN ? AND ? ORDER BY key", *keys_of(earlier)
        )
        self._link(conversation, [row[1:] for row in rows])

    def remove(self, conversation: int) -> None:
        if self.value("SELECT pk FROM pragma_table_info('links') WHERE name = 'key'"):
            self._replace_format_1_links()
        keys, free_before = keys_of(conversation), self._pages("freelist_count")
        in_range = "key BETWEEN ? AND ?"
        unshared = f"""number IN (SELECT text FROM links WHERE {in_range})
            AND NOT EXISTS (SELECT 1 FROM links WHERE text = number AND NOT {in_range})"""
        buckets = [bucket_keys(bucket, keys) for bucket in range(BUCKETS)]
        no_text = "id = CAST(number AS BLOB), checksum = 0"
        blanked = self._blank("texts", "body", no_text, unshared, [keys * 2])
        blanked += self._blank("links", "source", "key = NULL, text = NULL", in_range, [keys])
        blanked += self._blank("words", "entries", "key = NULL", in_range, buckets)
        no_plan = "conversation = 0, key = number"
        blanked += self._blank("plans", "body", no_plan, "conversation = ?", [(conversation,)])
        blanked -= self._pages("freelist_count") - free_before  # long values free whole pages
        self.run("UPDATE removals SET blank_bytes = blank_bytes + ?, names_remain = 1", blanked)
        self.run("DELETE FROM transcripts WHERE conversation = ?", conversation)
        self.run("DELETE FROM conversations WHERE number = ?", conversation)

    def names_remain(self) -> bool:
        return bool(self.value("SELECT names_remain FROM removals"))

    def rewrite_names(self) -> None:
        for table in ("conversations", "transcripts"):
            rows = self.run(f"SELECT * FROM {table}").fetchall()
            self.run(f"DELETE FROM {table}")
            self.append(table, rows)
        self.run("UPDATE removals SET names_remain = 0")

    def rows_moved(self) -> bool:
        """Whether stray copies of rows may exist, which only VACUUM erases."""
        return bool(self.value("SELECT rows_moved FROM removals"))

    def delete_blank_rows(self) -> None:
        """VACUUM must follow, and then `note_vacuumed`."""
        self.run("DELETE FROM texts WHERE typeof(id) = 'blob'")
        self.run("DELETE FROM links WHERE key IS NULL")
        self.run("DELETE FROM words WHERE key IS NULL")
        self.run("DELETE FROM plans WHERE conversation = 0")
        self.run("UPDATE removals SET blank_bytes = 0, rows_moved = 1")

    def note_vacuumed(self) -> None:
        self.run("UPDATE removals SET rows_moved = 0")

    def bytes_free(self) -> int:
        return self._pages("freelist_count") + int(self.value("SELECT blank_bytes FROM removals"))

    def bytes_in_use(self) -> int:
        return self._pages("page_count") - self.bytes_free()

    def verify(self) -> None:
        if (verdict := self.value("PRAGMA integrity_check(1)")) != "ok":
            raise DamageError(" ".join(verdict.split()))
        super().verify()

    def _pages(self, figure: str) -> int:
        """A count of pages, in bytes."""
        return int(self.value(f"PRAGMA {figure}") * self.value("PRAGMA page_size"))

    def _blank(
        self, table: str, column: str, others: str, where: str, values: Sequence[Sequence[int]]
    ) -> int:
        """Empty the column in the rows that match, set the `others`, and count the bytes."""
        measure = f"SELECT total(length({column}) + {_ROW_BYTES}) FROM {table} WHERE {where}"
        size = sum(self.value(measure, *parameters) for parameters in values)
        self.run_many(f"UPDATE {table} SET {column} = x'', {others} WHERE {where}", values)
        return int(size)

    def _replace_format_1_links(self) -> None:
        """Those are kept in the order of their keys, so they move."""
        self.run("DROP INDEX links_to_text")
        self.run("ALTER TABLE links RENAME TO old_links")
        for statement in _LINKS:
            self.run(statement)
        self.run("INSERT INTO links SELECT * FROM old_links")
        self.run("DROP TABLE old_links")
        self.run("UPDATE removals SET rows_moved = 1")

    def _link(self, conversation: int, links: Iterable[tuple[Any, ...]]) -> None:
        """Each is a row of `links` without its key."""
        first, last = keys_of(conversation)
        held = self.run("SELECT text FROM links WHERE key BETWEEN ? AND ?", first, last)
        texts, rows = {text for (text,) in held}, []
        for link in links:
            if link[0] not in texts:
                rows.append((first + len(texts), *link))
                texts.add(link[0])
        self.append("links", rows)
        self.run("UPDATE conversations SET links = ? WHERE number = ?", len(texts), conversation)


class Format1Tables(SqliteTables):
    """Reads what version 0.1 wrote. Its word index lacks escaped and decomposed text."""

    INDEXED = "0"

    def bucket(self, bucket: int, keys: Keys) -> Iterator[tuple[int, bytes]]:
        return iter(())

    def limits(self) -> Limits:
        """That version recorded 90 days without being asked, so it is not the owner's choice."""
        limits = super().limits()
        is_default = limits.idle_days == _FORMAT_1_IDLE_DAYS
        return limits._replace(idle_days=None) if is_default else limits

    def names_remain(self) -> bool:
        return False

    def rows_moved(self) -> bool:
        return False

    def bytes_free(self) -> int:
        return self._pages("freelist_count")

    def upgrade(self) -> None:
        """Only the quick part, since a compaction may wait. The first removal does the rest."""
        self.set_limits(self.limits())
        self.run("PRAGMA secure_delete = OFF")  # the first removal rewrites the file anyway
        self.run("DROP TABLE words")
        self.run("PRAGMA secure_delete = ON")
        self.run(_WORDS)
        self.run("UPDATE conversations SET indexed = 0")
        self.run(_REMOVALS)
        self.run("INSERT INTO removals VALUES (0, 0, 0)")
        self.run(f"PRAGMA user_version = {FORMAT_VERSION}")
