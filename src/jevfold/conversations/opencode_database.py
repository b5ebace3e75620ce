"""Read OpenCode's database, which OpenCode may be writing at the same time."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jevfold.errors import InputError

# A session's own time does not move while a reply is being written.
_SESSIONS = """
    SELECT id, directory, title, max(time_updated, coalesce(
        (SELECT max(time_updated) FROM message WHERE session_id = session.id), 0)) / 1000.0
    FROM session
"""


class Session(NamedTuple):
    id: str
    directory: str
    title: str
    modified: float


def sessions(path: Path) -> list[Session]:
    """Without those of subagents."""
    with _reading(path) as database:
        return [Session(*row) for row in database.execute(f"{_SESSIONS} WHERE parent_id IS NULL")]


def session(path: Path, id: str) -> Session:
    with _reading(path) as database:
        return Session(*_row(database, _SESSIONS, id))


def export(path: Path, id: str) -> bytes:
    """The session as `opencode export` prints it, as far as jevfold reads that."""
    with _reading(path) as database:
        directory, revert = _row(database, "SELECT directory, revert FROM session", id)
        parts: defaultdict[str, list[Any]] = defaultdict(list)
        query = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
        for message, data in database.execute(query, (id,)):
            parts[message].append(json.loads(data))
        query = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
        messages = [
            {"info": json.loads(data) | {"id": message}, "parts": parts[message]}
            for message, data in database.execute(query, (id,))
        ]
        info = {"id": id, "directory": directory, "revert": json.loads(revert or "null")}
    return json.dumps({"info": info, "messages": messages}).encode()


def _row(database: sqlite3.Connection, query: str, id: str) -> Any:
    if row := database.execute(f"{query} WHERE id = ?", (id,)).fetchone():
        return row
    raise InputError(f"OpenCode no longer has the conversation {id}")


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")  # so that messages and parts are of the same moment
            yield database
    except (sqlite3.Error, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
