"""Where originals are kept, so that everything folded can be recalled."""

import os

from jevfold.archive.configured import own_archive
from jevfold.archive.protocol import Archive
from jevfold.archive.sqlite import MemoryArchive, SqliteArchive
from jevfold.errors import UsageError

__all__ = ["Archive", "MemoryArchive", "SqliteArchive", "open_archive", "own_archive"]


def open_archive(archive: Archive | str | os.PathLike[str] | None = None) -> Archive:
    """The user's archive, the one at a path, or the one given. Touches nothing on disk."""
    if archive is None:
        return own_archive()
    if isinstance(archive, str | os.PathLike):
        return SqliteArchive(archive)
    if isinstance(archive, Archive) and not isinstance(archive, type):
        return archive
    raise UsageError(
        f"archive must be a path, or an object with put, get, search and forget, not {archive!r}"
    )
