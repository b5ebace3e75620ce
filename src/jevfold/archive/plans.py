"""What a `Compactor` needs to repeat its output after a restart, kept with the conversation."""

import sqlite3
import zlib
from collections.abc import Collection

from jevfold.archive.schema import DamageError


def put(db: sqlite3.Connection, conversation: int, key: str, plan: bytes) -> None:
    row = (conversation, key, zlib.compress(plan, 1))
    db.execute("INSERT OR IGNORE INTO plans (conversation, key, body) VALUES (?, ?, ?)", row)


def keys(db: sqlite3.Connection, conversation: int | None) -> list[str]:
    query = "SELECT key FROM plans WHERE conversation = ? ORDER BY number"
    return [key for (key,) in db.execute(query, (conversation,))]


def get(
    db: sqlite3.Connection, conversation: int | None, wanted: Collection[str]
) -> dict[str, bytes]:
    query = "SELECT body FROM plans WHERE conversation = ? AND key = ?"
    try:
        return {
            key: zlib.decompress(body)
            for key in wanted
            for (body,) in db.execute(query, (conversation, key)).fetchall()
        }
    except (zlib.error, TypeError) as error:
        raise DamageError("a plan is not what was stored") from error


def copy(db: sqlite3.Connection, conversation: int, earlier: int | None) -> None:
    db.execute(
        """INSERT OR IGNORE INTO plans (conversation, key, body)
        SELECT ?, key, body FROM plans WHERE conversation = ? ORDER BY number""",
        (conversation, earlier),
    )
