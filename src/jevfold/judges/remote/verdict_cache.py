"""Yes/no verdicts by the hash of their request. No text of a conversation is stored."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from jevfold.judges.remote.sending import Request

_PATIENCE_SECONDS = 1.0


class VerdictCache:
    """A cache that cannot be read or written only costs time, so it reports no error."""

    def __init__(self, path: Path, most: int) -> None:
        self._path, self._most = path, most

    def get(self, requests: Sequence[Request]) -> dict[int, bool]:
        """By the request's index."""
        found: dict[int, bool] = {}
        with suppress(OSError, sqlite3.Error):
            if self._most and self._path.exists():
                with self._open() as db:
                    for index, request in enumerate(requests):
                        rows = db.execute("SELECT yes FROM verdicts WHERE key = ?", [_key(request)])
                        if row := rows.fetchone():
                            found[index] = bool(row[0])
        return found

    def put(self, verdicts: Sequence[tuple[Request, bool]]) -> None:
        if not (self._most and verdicts):
            return
        with suppress(OSError, sqlite3.Error):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._open() as db:
                db.execute("CREATE TABLE IF NOT EXISTS verdicts (key BLOB UNIQUE, yes INTEGER)")
                rows = [(_key(request), yes) for request, yes in verdicts]
                db.executemany("INSERT OR IGNORE INTO verdicts VALUES (?, ?)", rows)
                db.execute(
                    "DELETE FROM verdicts WHERE rowid <= (SELECT max(rowid) FROM verdicts) - ?",
                    [self._most],
                )

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, _PATIENCE_SECONDS)) as db, db:
            yield db


def _key(request: Request) -> bytes:
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).digest()
