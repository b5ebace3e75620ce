"""Transactions on a PostgreSQL server, and what its errors mean."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from jevfold.archive.postgres.pool import parameters_in, pool_for
from jevfold.archive.postgres.tables import FORMAT_VERSION, SCHEMA, PostgresTables
from jevfold.archive.sqlite import empty_tables
from jevfold.archive.tables import PATIENCE_SECONDS, DamageError, Tables
from jevfold.errors import ArchiveError
from jevfold.settings.urls import without_password

_PING_SECONDS = 1.0
# Every query has an index. The planner would pass it over while its statistics are behind.
_SETTINGS = f"SET LOCAL search_path = {SCHEMA}; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# Markers are handed out after the commit, so it must be on disk even where the default is not to.
# A replica that freezes inside a transaction loses its locks.
_WRITE = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off';
    SET LOCAL idle_in_transaction_session_timeout = '{PATIENCE_SECONDS / 2:.0f}s'"""
_CANNOT_WRITE = "cannot be written. Check the role's privileges, and that the server is no standby"
_DAMAGED = "is damaged or is no archive, and was left as it is"
_TROUBLE = {
    "25006": _CANNOT_WRITE,
    "40P01": "is locked by another process. Try again",
    "42501": f"is closed to this role, which needs to own or create the schema {SCHEMA}",
    "42703": _DAMAGED,
    "42P01": _DAMAGED,
    "42P07": _DAMAGED,
    "53100": "cannot grow: the server's disk is full. Free some space",
    "55P03": "is locked by another process. Try again",
    "XX001": _DAMAGED,
    "XX002": _DAMAGED,
}


class PostgresDatabase:
    def __init__(self, url: str, read_only: bool) -> None:
        parameters_in(url)  # a mistake shows now, not at the first compaction
        self.location, self._url, self._read_only = without_password(url), url, read_only

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        with self._transaction(_READ, PATIENCE_SECONDS) as db:
            if self._exists(db):
                yield db
                return
        yield empty_tables()

    @contextmanager
    def writing(self, patience: float = PATIENCE_SECONDS) -> Iterator[Tables]:
        if self._read_only:
            raise self._error("was opened read-only")
        with self._transaction(_WRITE, patience) as db:
            if not self._exists(db):
                db.create()
            yield db

    def tidy(self, shrink: bool = False) -> None:
        """Otherwise the server's own vacuum frees the rows."""
        if shrink and not self._read_only:
            with self._connection(PATIENCE_SECONDS) as connection:
                PostgresTables(connection).vacuum()

    def ping(self) -> None:
        with self._transaction("BEGIN", _PING_SECONDS) as db:
            self._exists(db)
            if not db.may_write():
                raise self._error(_CANNOT_WRITE)

    def size(self) -> int:
        with self._transaction(_READ, PATIENCE_SECONDS) as db:
            return db.bytes_on_disk()

    def _exists(self, db: PostgresTables) -> bool:
        version = db.format()
        if version > FORMAT_VERSION:
            raise self._error(
                f"has format {version}, and this jevfold reads up to format {FORMAT_VERSION}. "
                "Upgrade jevfold"
            )
        return version > 0

    @contextmanager
    def _transaction(self, begin: str, patience: float) -> Iterator[PostgresTables]:
        with self._connection(patience) as connection:
            try:
                timeout = f"SET LOCAL lock_timeout = {patience * 1000:.0f}"
                connection.execute(f"{begin}; {_SETTINGS}; {timeout}")
                yield PostgresTables(connection)
                connection.commit()
            finally:
                with suppress(psycopg.Error):  # a lost connection is rolled back by the server
                    connection.rollback()

    @contextmanager
    def _connection(self, patience: float) -> Iterator[psycopg.Connection]:
        trouble = "cannot be reached"
        try:
            with pool_for(self._url).connection(patience) as connection:
                trouble = "cannot be used"
                try:
                    yield connection
                finally:
                    if connection.closed:
                        trouble = "lost its connection. Try again"
        except psycopg.Error as error:
            trouble = _TROUBLE.get(error.sqlstate or "", trouble)
            # The lines after the first can quote a row, which holds a conversation's text.
            reason = str(error).strip().partition("\n")[0]
            raise self._error(f"{trouble} ({reason})") from None
        except (DamageError, UnicodeDecodeError) as error:
            raise self._error(f"is damaged. Restore it from a backup ({error})") from error

    def _error(self, trouble: str) -> ArchiveError:
        return ArchiveError(f"the archive {self.location} {trouble}")
