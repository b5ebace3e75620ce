"""Transactions on an archive, in a file or in memory.

A file is open only during a transaction, so there is nothing to close, and threads and processes
exclude each other through SQLite's own locks. It has a rollback journal and no write-ahead log:
new text is written once, reading creates no file, and no log outlives a transaction.
"""

import os
import sqlite3
import threading
import time
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from urllib.parse import quote

from jevfold.archive import schema
from jevfold.errors import ArchiveError

PATIENCE_SECONDS = 60.0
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
# Closing any descriptor of a file drops the process's locks on it, another thread's included.
_CREATING = threading.Lock()


class Database(ABC):
    name: str

    @abstractmethod
    def _connection(
        self, write: bool, patience: float
    ) -> AbstractContextManager[sqlite3.Connection]:
        pass

    @abstractmethod
    def _make_private(self) -> None:
        pass

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent state. An archive that was never written reads as an empty one."""
        with self._reported(), self._connection(False, PATIENCE_SECONDS) as db, db:
            db.execute("BEGIN")
            if self._has_tables(db):
                yield db
                return
        with closing(_in_memory()) as empty:
            schema.create(empty, time.time())
            yield empty

    @contextmanager
    def writing(self, patience: float = PATIENCE_SECONDS) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when the block ends."""
        with self._reported(), self._connection(True, patience) as db, db:
            db.execute("BEGIN IMMEDIATE")
            if not self._has_tables(db):
                self._make_private()
                schema.create(db, time.time())
            yield db

    def rewrite(self) -> None:
        """Give back free space. Rows that SQLite once moved leave copies that only this erases."""
        with self._reported(), self._connection(True, PATIENCE_SECONDS) as db:
            db.execute("VACUUM")

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        (application,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if application == schema.APPLICATION_ID and version > schema.FORMAT_VERSION:
            raise ArchiveError(
                f"{self.name} has format {version}, and this jevfold reads up to format "
                f"{schema.FORMAT_VERSION}. Upgrade jevfold"
            )
        if application == schema.APPLICATION_ID:
            return True
        # SQLite takes some files that are not empty for empty ones.
        (file,) = db.execute("SELECT CAST(file AS BLOB) FROM pragma_database_list").fetchone()
        if file and Path(os.fsdecode(file)).stat().st_size:
            raise ArchiveError(f"{self.name} is damaged or is no archive, and was left as it is")
        return False

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            trouble = _TROUBLE.get(code, "cannot be used")
            raise ArchiveError(f"{self.name} {trouble} ({error})") from error
        except (schema.DamageError, UnicodeDecodeError) as error:
            raise ArchiveError(f"{self.name} {_DAMAGED} ({error})") from error
        except OSError as error:
            raise ArchiveError(f"{self.name} cannot be opened ({error})") from error


class FileDatabase(Database):
    def __init__(self, path: Path, read_only: bool) -> None:
        self.name = f"the archive {path}"
        self._path, self._read_only = path, read_only

    @contextmanager
    def _connection(self, write: bool, patience: float) -> Iterator[sqlite3.Connection]:
        if write and self._read_only:
            raise ArchiveError(f"{self.name} was opened read-only")
        with _CREATING:
            exists = may_exist(self._path)
            if write and not exists:
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._path.touch(mode=0o600)
        # A reader asks for "rw" too, to roll back what a killed writer left. Where the file is
        # protected, SQLite falls back to reading.
        address = f"file:{quote(os.fsencode(self._path), safe='')}?mode=rw"
        address = address if write or exists else ":memory:"
        with closing(sqlite3.connect(address, patience, isolation_level=None, uri=True)) as db:
            for setting in _WRITER_SETTINGS if write else ():
                db.execute(f"PRAGMA {setting}")
            yield db

    def _make_private(self) -> None:
        """The file may be an empty one that the caller made. Its journal inherits the mode."""
        self._path.chmod(0o600)


class MemoryDatabase(Database):
    name = "the archive in memory"

    def __init__(self) -> None:
        self._db, self._lock = _in_memory(), threading.Lock()
        weakref.finalize(self, self._db.close).atexit = False
        for setting in ("secure_delete = ON", "temp_store = MEMORY"):
            self._db.execute(f"PRAGMA {setting}")

    @contextmanager
    def _connection(self, write: bool, patience: float) -> Iterator[sqlite3.Connection]:
        with self._lock:
            yield self._db

    def _make_private(self) -> None:
        pass


def _in_memory() -> sqlite3.Connection:
    return sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)


def may_exist(path: Path) -> bool:
    """A file that cannot be looked at is not known to be gone."""
    try:
        path.stat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True
