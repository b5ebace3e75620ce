"""Where originals are kept, so that everything folded can be recalled."""

import os
from typing import Any

from jevfold.archive.postgres import SCHEMES, PostgresArchive
from jevfold.archive.protocols import (
    AnyPath,
    Archive,
    FullArchive,
    OneConversation,
    PlanStore,
    Reader,
    checked_name,
    completed,
)
from jevfold.archive.sqlite import MemoryArchive, SqliteArchive
from jevfold.archive.store import Store
from jevfold.errors import UsageError
from jevfold.settings import Settings
from jevfold.settings.loading import load_archive
from jevfold.settings.urls import scheme_of, without_password

__all__ = [
    "Archive",
    "FullArchive",
    "MemoryArchive",
    "OneConversation",
    "PlanStore",
    "PostgresArchive",
    "Reader",
    "SqliteArchive",
    "Store",
    "checked_name",
    "cleaning_advice",
    "open_archive",
    "own_archive",
    "store_at",
]


def open_archive(
    archive: Archive | AnyPath | None = None,
    settings: Settings | None = None,
    *,
    read_only: bool = False,
) -> FullArchive:
    """The user's own archive, the one at a path or a URL, or the one given. Touches no storage."""
    if archive is None:
        return own_archive(settings, read_only=read_only)
    if isinstance(archive, str | os.PathLike):
        return store_at(archive, read_only=read_only)
    if isinstance(archive, Archive) and not isinstance(archive, type):
        return completed(archive)
    raise UsageError(
        "archive must be a path, a URL, or an object with put, get, search and forget, not "
        + without_password(repr(archive))
    )


def own_archive(settings: Settings | None = None, *, read_only: bool = False) -> Store:
    """The archive that the settings name, with their limits."""
    chosen = settings.archive if settings else load_archive()
    limits = {"idle_days": chosen.idle_days, "max_bytes": chosen.max_bytes}
    stated = {k: None if v == "off" else v for k, v in limits.items() if v is not None}
    return store_at(chosen.path, read_only=read_only, **stated)


def cleaning_advice(archive: Store) -> str:
    idle_days, max_bytes = archive.limits()
    rules = [f"unused for {idle_days:g} days"] if idle_days is not None else []
    rules += [f"the least used beyond {max_bytes / 1e6:,g} MB"] if max_bytes is not None else []
    if rules:
        return f"Conversations are forgotten by your limits: {', and '.join(rules)}."
    return (
        "Nothing is deleted unless you ask. To free space, run `jevfold archive clean --idle-days "
        "90`, or set archive.idle_days. Markers of a forgotten conversation no longer recall."
    )


def store_at(location: AnyPath | None, **options: Any) -> Store:
    scheme = scheme_of(location)
    if scheme is None:
        return SqliteArchive(location, **options)
    if scheme in SCHEMES:
        return PostgresArchive(f"{scheme}://{str(location).partition('://')[2].strip()}", **options)
    # The rest of the URL may hold a password, so it is not repeated.
    raise UsageError(
        f"no archive can be opened at a {scheme}:// URL. Give a file's path, or a postgresql:// URL"
    )
