"""PostgreSQL's tables. Every later release must open what this one writes.

Each link holds its own text. So conversations share no row: a writer locks only its conversation's
row, and no tenant can learn from a wait or an error what another holds.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from zlib import crc32

import psycopg

from jevfold.archive.tables import (
    BUCKETS,
    KEY_BITS,
    POSITION_BITS,
    Keys,
    Tables,
    collision,
    keys_of,
    to_bytes,
)
from jevfold.core.original import Original

FORMAT_VERSION = 1
SCHEMA = "jevfold"
_CREATION_LOCK = int.from_bytes(b"jevfold")
_ROWS_AT_ONCE = 200

_TABLES = {
    "conversations": f"""
        number bigint PRIMARY KEY
            GENERATED ALWAYS AS IDENTITY (MAXVALUE {(1 << KEY_BITS - POSITION_BITS) - 1}),
        name bytea NOT NULL UNIQUE,
        project bytea,
        used double precision NOT NULL,
        links bigint NOT NULL DEFAULT 0,
        indexed bigint NOT NULL DEFAULT 0,
        bytes bigint NOT NULL DEFAULT 0""",
    "transcripts": "conversation bigint, path bytea, PRIMARY KEY (conversation, path)",
    "links": """
        key bigint PRIMARY KEY,
        id text COLLATE "C" NOT NULL,
        kind text NOT NULL,
        source bytea NOT NULL,
        first_line bigint NOT NULL,
        size bigint NOT NULL,
        stored double precision NOT NULL,
        checksum bigint NOT NULL,
        body bytea NOT NULL,
        UNIQUE (id, key)""",
    "words": "key bigint PRIMARY KEY, entries bytea NOT NULL",
    "plans": """
        number bigint GENERATED ALWAYS AS IDENTITY,
        conversation bigint,
        key text,
        body bytea NOT NULL,
        PRIMARY KEY (conversation, key)""",
    "upkeep": """
        format integer PRIMARY KEY,
        cleaned double precision NOT NULL,
        idle_days double precision,
        max_bytes bigint""",
}
_OUR_TABLES = f"""pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE nspname = '{SCHEMA}' AND relkind = 'r'"""


class PostgresTables(Tables):
    ORIGINALS = "links"
    BY_ID = """json_array_elements_text(?::json) AS wanted (value)
        JOIN links ON id = wanted.value AND links.key BETWEEN ? AND ?"""
    CONTAINS = "position(? IN body) > 0"

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def run(self, sql: str, *parameters: object) -> Any:
        return self._connection.execute(sql.replace("?", "%s"), parameters, binary=True)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.cursor().executemany(sql.replace("?", "%s"), rows)

    def append(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        with self._connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def format(self) -> int:
        """0 if nothing was written yet."""
        exists = self.value(f"SELECT 1 FROM {_OUR_TABLES} AND relname = 'upkeep'")
        return int(self.value(f"SELECT format FROM {SCHEMA}.upkeep")) if exists else 0

    def create(self) -> None:
        """Of replicas that start together, one does it while the others wait."""
        self.run("SELECT pg_advisory_xact_lock(?)", _CREATION_LOCK)
        if self.format():
            return
        # "IF NOT EXISTS" would need the right to create a schema, even where there is one.
        if not self.value("SELECT 1 FROM pg_namespace WHERE nspname = ?", SCHEMA):
            self.run(f"CREATE SCHEMA {SCHEMA}")
        for table, columns in _TABLES.items():
            self.run(f"CREATE TABLE {SCHEMA}.{table} ({columns})")
        self.run("INSERT INTO upkeep VALUES (?, ?, NULL, NULL)", FORMAT_VERSION, time.time())

    def may_write(self) -> bool:
        query = f"""SELECT NOT current_setting('transaction_read_only')::boolean AND coalesce(
            (SELECT bool_and(has_table_privilege(pg_class.oid, 'INSERT')) FROM {_OUR_TABLES}),
            (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = ?),
            has_database_privilege(current_database(), 'CREATE'))"""
        return bool(self.value(query, SCHEMA))

    def add(self, conversation: int, originals: Sequence[Original], times: Iterable[float]) -> None:
        query = "SELECT id, checksum, size FROM links WHERE id = ANY(?) AND key BETWEEN ? AND ?"
        held = self.run(query, [original.id for original in originals], *keys_of(conversation))
        known = {id: (checksum, size) for id, checksum, size in held}
        first, rows, added = self._next_key(conversation), list[tuple[object, ...]](), 0
        for (id, kind, source, text, first_line), stored in zip(originals, times, strict=False):
            body = to_bytes(text)
            checksum, size = crc32(body), len(body)
            if id not in known:
                known[id], added = (checksum, size), added + size
                description = kind, to_bytes(source), first_line, size, stored
                rows.append((first + len(rows), id, *description, checksum, body))
            elif known[id] != (checksum, size):
                raise collision(id)
        if rows:
            self.append("links", rows)
            self._note_added(conversation, len(rows), added)

    def share(self, conversation: int, earlier: int) -> None:
        # Its plans are copied next, and must name no original that came or went meanwhile.
        self.run("SELECT FROM conversations WHERE number = ? FOR SHARE", earlier)
        copy = """WITH added AS (
            INSERT INTO links SELECT ? + row_number() OVER (ORDER BY key) - 1,
                id, kind, source, first_line, size, stored, checksum, body
            FROM links AS theirs WHERE key BETWEEN ? AND ?
                AND NOT EXISTS (SELECT FROM links WHERE id = theirs.id AND key BETWEEN ? AND ?)
            RETURNING size
        ) SELECT count(*), coalesce(sum(size), 0) FROM added"""
        keys = self._next_key(conversation), *keys_of(earlier), *keys_of(conversation)
        self._note_added(conversation, *self.run(copy, *keys).fetchone())

    def remove(self, conversation: int) -> None:
        # This comes first because it waits for the conversation's writers.
        self.run("DELETE FROM conversations WHERE number = ?", conversation)
        keys = keys_of(conversation)
        self.run("DELETE FROM links WHERE key BETWEEN ? AND ?", *keys)
        # OFFSET keeps the buckets apart, so that each is one short scan of the index.
        words = f"""DELETE FROM words WHERE key = ANY(ARRAY(
            SELECT key FROM generate_series(0::bigint, {BUCKETS - 1}) AS bucket, LATERAL (
                SELECT key FROM words
                WHERE key BETWEEN (bucket << {KEY_BITS}) + ? AND (bucket << {KEY_BITS}) + ? OFFSET 0
            ) AS found))"""
        self.run(words, *keys)
        for table in ("plans", "transcripts"):
            self.run(f"DELETE FROM {table} WHERE conversation = ?", conversation)

    def in_range(self, keys: Keys) -> Iterator[tuple[int, Original]]:
        """A few at a time, because the client holds all the rows of a query in memory."""
        (first, last), page = keys, f"key BETWEEN ? AND ? ORDER BY key LIMIT {_ROWS_AT_ONCE}"
        while rows := list(self._originals(page, first, last)):
            yield from rows
            first = rows[-1][0] + 1

    def bytes_in_use(self) -> int:
        return int(self.value("SELECT sum(bytes) FROM conversations") or 0)

    def bytes_on_disk(self) -> int:
        query = f"SELECT sum(pg_total_relation_size(pg_class.oid)) FROM {_OUR_TABLES}"
        return int(self.value(query) or 0)

    def vacuum(self) -> None:
        """Outside a transaction. It blocks nobody, so the space is reused rather than returned."""
        if self.format():
            self.run(f"VACUUM {', '.join(f'{SCHEMA}.{table}' for table in _TABLES)}")

    def _next_key(self, conversation: int) -> int:
        keys = keys_of(conversation)
        return keys[0] + self.count(keys)

    def _note_added(self, conversation: int, links: int, size: int) -> None:
        update = "UPDATE conversations SET links = links + ?, bytes = bytes + ? WHERE number = ?"
        self.run(update, links, size, conversation)
