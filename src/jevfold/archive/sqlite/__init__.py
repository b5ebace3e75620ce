"""The archive in a SQLite file, or in memory.

A file is open only during a transaction, so there is nothing to close, and threads and processes
exclude each other through SQLite's own locks. It has a rollback journal and no write-ahead log:
new text is written once, reading creates no file, and no log outlives a transaction.
"""

import os
import re
import sqlite3
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from types import EllipsisType
from typing import cast
from urllib.parse import quote

from jevfold.archive.protocols import AnyPath
from jevfold.archive.sqlite.tables import (
    APPLICATION_ID,
    FORMAT_VERSION,
    Format1Tables,
    SqliteTables,
)
from jevfold.archive.store import Store, may_exist
from jevfold.archive.tables import PATIENCE_SECONDS, DamageError
from jevfold.errors import ArchiveError, UsageError
from jevfold.settings.home import data_folder

FILE_NAME = "archive.sqlite3"
_WRITER_SETTINGS = (
    "page_size = 8192",
    "cache_size = -32768",
    "synchronous = EXTRA",
    "secure_delete = ON",
)
_DAMAGED = "is damaged, and was left as it is. Restore it, or move it away to start a new one"
_TROUBLE = {
    sqlite3.SQLITE_BUSY: "is locked by another process. Try again",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check its permissions, and its folder's",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. Free some space",
    sqlite3.SQLITE_IOERR: "cannot be read or written. Check the disk and its free space",
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: "is read-only. Check its permissions, and its folder's",
}
# A URL that went through `Path`, or libpq's other notation.
_LIKE_A_CONNECTION = re.compile(r"\bpostgres(?:ql)?:[/\\]|(?:^|[/\\ ])(?:host|dbname|password)=")
# Closing any descriptor of a file drops the process's locks on it, another thread's included.
_CREATING = threading.Lock()
_OF_THREAD = threading.local()


class SqliteArchive(Store):
    """The archive in a file, or in the file `archive.sqlite3` of an existing folder.

    With no path it is the user's own. Nothing is created before the first write, and with
    `read_only` not even a time of use is written. `idle_days` and `max_bytes` govern the daily
    cleaning; None turns either off. Left out, each is as it was last given: at first, off.
    """

    def __init__(
        self,
        path: AnyPath | None = None,
        *,
        idle_days: float | EllipsisType | None = ...,
        max_bytes: int | EllipsisType | None = ...,
        read_only: bool = False,
    ) -> None:
        self.path = data_folder() / FILE_NAME if path is None else _file_at(os.fspath(path))
        super().__init__(_File(self.path, read_only), idle_days=idle_days, max_bytes=max_bytes)

    def __repr__(self) -> str:
        return f"SqliteArchive({self.location!r})"


class MemoryArchive(Store):
    """An archive that lasts as long as this object, and never touches the disk."""

    def __init__(self) -> None:
        super().__init__(_Memory(), idle_days=None)


class _Database(ABC):
    location: str

    @abstractmethod
    def _connection(
        self, write: bool, patience: float
    ) -> AbstractContextManager[sqlite3.Connection]:
        pass

    def size(self) -> int:
        return 0

    def _create(self, db: SqliteTables) -> None:
        db.create()

    @contextmanager
    def reading(self) -> Iterator[SqliteTables]:
        with self._reported(), self._connection(False, PATIENCE_SECONDS) as connection, connection:
            db = SqliteTables(connection)
            db.run("BEGIN")
            if version := self._format(db):
                yield Format1Tables(connection) if version == 1 else db
                return
        yield empty_tables()

    @contextmanager
    def writing(self, patience: float = PATIENCE_SECONDS) -> Iterator[SqliteTables]:
        with self._reported(), self._connection(True, patience) as connection, connection:
            db = SqliteTables(connection)
            db.run("BEGIN IMMEDIATE")
            version = self._format(db)
            if version == 0:
                self._create(db)
            elif version == 1:
                Format1Tables(connection).upgrade()
            yield db

    def ping(self) -> None:
        with self.reading():
            pass

    def tidy(self, shrink: bool = False) -> None:
        """Rewrites the file once most of it is free, so the cost follows what was removed."""
        with self.reading() as db:
            names_remain, free = db.names_remain(), db.bytes_free()
            must_rewrite = db.rows_moved() or free > (0 if shrink else db.bytes_in_use())
        if names_remain or must_rewrite:
            with self.writing() as db:
                db.rewrite_names()
                if must_rewrite:
                    db.delete_blank_rows()
        if must_rewrite:
            with self._reported(), self._connection(True, PATIENCE_SECONDS) as connection:
                connection.execute("VACUUM")
                SqliteTables(connection).note_vacuumed()

    def _format(self, db: SqliteTables) -> int:
        """0 if nothing was written yet."""
        if db.value("PRAGMA application_id") != APPLICATION_ID:
            # Ask the disk, because SQLite takes some short files for empty databases.
            if db.value("SELECT file != '' FROM pragma_database_list") and self.size():
                raise self._error("is damaged or is no archive, and was left as it is")
            return 0
        version = max(int(db.value("PRAGMA user_version")), 1)
        if version > FORMAT_VERSION:
            raise self._error(
                f"has format {version}, and this jevfold reads up to format {FORMAT_VERSION}. "
                "Upgrade jevfold"
            )
        return version

    def _error(self, trouble: str) -> ArchiveError:
        return ArchiveError(f"the archive {self.location} {trouble}")

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            raise self._error(f"{_TROUBLE.get(code, 'cannot be used')} ({error})") from error
        except (DamageError, UnicodeDecodeError) as error:
            raise self._error(f"{_DAMAGED} ({error})") from error
        except OSError as error:
            raise self._error(f"cannot be opened ({error})") from error


class _File(_Database):
    def __init__(self, path: Path, read_only: bool) -> None:
        self.location, self._path, self._read_only = str(path), path, read_only

    def size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def ping(self) -> None:
        super().ping()
        with self._reported():
            folder = next(parent for parent in self._path.parents if parent.exists())
            needed = [folder, self._path] if self._path.exists() else [folder]
            if not folder.is_dir() or not all(os.access(path, os.W_OK) for path in needed):
                raise self._error("cannot be written. Check its permissions, and its folder's")

    def _create(self, db: SqliteTables) -> None:
        self._path.chmod(0o600)  # the caller may have made an empty file with another mode
        db.create()

    @contextmanager
    def _connection(self, write: bool, patience: float) -> Iterator[sqlite3.Connection]:
        if write and self._read_only:
            raise self._error("was opened read-only")
        with _CREATING:
            exists = may_exist(self._path)
            if write and not exists:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(mode=0o600)
        # A reader asks for "rw" too, to roll back what a killed writer left. Where the file is
        # protected, SQLite falls back to reading.
        address = f"file:{quote(os.fsencode(self._path), safe='')}?mode=rw"
        address = address if write or exists else ":memory:"
        connection = sqlite3.connect(address, timeout=patience, isolation_level=None, uri=True)
        with closing(connection):
            for setting in _WRITER_SETTINGS if write else ():
                connection.execute(f"PRAGMA {setting}")
            yield connection


class _Memory(_Database):
    location = "in memory"

    def __init__(self) -> None:
        self._db, self._lock = _in_memory(), threading.Lock()
        weakref.finalize(self, self._db.close).atexit = False
        for setting in ("secure_delete = ON", "temp_store = MEMORY"):
            self._db.execute(f"PRAGMA {setting}")

    @contextmanager
    def _connection(self, write: bool, patience: float) -> Iterator[sqlite3.Connection]:
        with self._lock:
            yield self._db


def empty_tables() -> SqliteTables:
    """What is read in place of an archive that was never written. Each thread makes it once."""
    if not hasattr(_OF_THREAD, "empty"):
        empty = SqliteTables(connection := _in_memory())
        empty.create()
        weakref.finalize(empty, connection.close).atexit = False
        _OF_THREAD.empty = empty
    return cast(SqliteTables, _OF_THREAD.empty)


def _in_memory() -> sqlite3.Connection:
    return sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)


def _file_at(name: str) -> Path:
    if name in ("", ":memory:") or "\0" in name:
        raise UsageError(f"{name!r} names no archive file; for one in memory, use MemoryArchive()")
    if _LIKE_A_CONNECTION.search(name):  # it may hold a password, so it is not repeated
        raise UsageError("give a PostgreSQL archive as a string that begins with postgresql://")
    path = Path(name).expanduser().absolute()
    is_folder = name.endswith(("/", os.sep)) or os.path.isdir(path)  # noqa: PTH112 (never raises)
    return path / FILE_NAME if is_folder else path
