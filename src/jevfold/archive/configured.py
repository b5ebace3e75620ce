"""The user's own archive, where and how the settings say."""

from typing import Any

from jevfold.archive.sqlite import SqliteArchive
from jevfold.settings import Settings
from jevfold.settings.loading import load_archive


def own_archive(settings: Settings | None = None, *, read_only: bool = False) -> SqliteArchive:
    chosen = settings.archive if settings else load_archive()
    return SqliteArchive(
        chosen.path,
        idle_days=_limit(chosen.idle_days),
        max_bytes=_limit(chosen.max_bytes),
        read_only=read_only,
    )


def _limit(setting: Any) -> Any:
    return ... if setting is None else None if setting == "off" else setting
