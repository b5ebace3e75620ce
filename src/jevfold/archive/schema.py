"""The archive's tables. Every later release must open what this one writes.

Text from users is stored as bytes, because SQLite's text holds no lone surrogate.
A link's key is its conversation's number followed by its position there, so one conversation's
links are one range of keys, in the order of their arrival.
"""

import sqlite3

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"jevf")
IDLE_DAYS = 90
POSITION_BITS = 26
KEY_BITS = 54
ALL_KEYS = (0, (1 << KEY_BITS) - 1)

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


class DamageError(Exception):
    """Stored bytes are not what was written. Leaves a transaction as an `ArchiveError`."""


def create(db: sqlite3.Connection, now: float) -> None:
    for statement in _TABLES:
        db.execute(statement)
    db.execute("INSERT INTO upkeep VALUES (?, ?, NULL)", (now, IDLE_DAYS))
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def keys_of(conversation: int) -> tuple[int, int]:
    """The first and the last key that a conversation's links can have."""
    return conversation << POSITION_BITS, ((conversation + 1) << POSITION_BITS) - 1


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def to_text(stored: object) -> str:
    if not isinstance(stored, bytes):
        raise DamageError("a stored text has the wrong type")
    return str(stored, "utf-8", "surrogatepass")
