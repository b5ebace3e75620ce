"""A context compactor for coding agents that selects and never rewrites."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jevfold.api import Compaction as Compaction
    from jevfold.api import compact as compact
    from jevfold.archive import Archive as Archive
    from jevfold.archive import MemoryArchive as MemoryArchive
    from jevfold.archive import PlanStore as PlanStore
    from jevfold.archive import PostgresArchive as PostgresArchive
    from jevfold.archive import SqliteArchive as SqliteArchive
    from jevfold.core.original import Original as Original
    from jevfold.core.plan import Decision as Decision
    from jevfold.core.plan import Stats as Stats
    from jevfold.core.text.tokens import estimate_tokens as estimate_tokens
    from jevfold.errors import ArchiveError as ArchiveError
    from jevfold.errors import InputError as InputError
    from jevfold.errors import JevfoldError as JevfoldError
    from jevfold.errors import NotFoundError as NotFoundError
    from jevfold.errors import UsageError as UsageError
    from jevfold.hosts.loop import Compactor as Compactor
    from jevfold.recalling.library import recall as recall
    from jevfold.search.forgetting import forget as forget
    from jevfold.settings import Settings as Settings

# Loaded on first use, so that recall and --help do not wait for numpy.
_MODULE_OF = {
    "Archive": "archive",
    "ArchiveError": "errors",
    "Compaction": "api",
    "Compactor": "hosts.loop",
    "Decision": "core.plan",
    "InputError": "errors",
    "JevfoldError": "errors",
    "MemoryArchive": "archive",
    "NotFoundError": "errors",
    "Original": "core.original",
    "Settings": "settings",
    "PlanStore": "archive",
    "PostgresArchive": "archive",
    "SqliteArchive": "archive",
    "Stats": "core.plan",
    "UsageError": "errors",
    "compact": "api",
    "estimate_tokens": "core.text.tokens",
    "forget": "search.forgetting",
    "recall": "recalling.library",
}
__all__ = list(_MODULE_OF)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'jevfold' has no attribute {name!r}")
        return getattr(import_module(f"jevfold.{_MODULE_OF[name]}"), name)
