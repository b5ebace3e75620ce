"""Carry out what the user types as `jevfold: keep ...` or `jevfold: undo`."""

import json
from pathlib import Path

from jevfold import files
from jevfold.archive import own_archive
from jevfold.formats import codex, codex_kept
from jevfold.hosts.codex import history
from jevfold.session import Session

_UNDONE = "The last compaction is undone. A history that is too long will be folded again."


def keep(thread: str, words: str) -> str:
    return Session(thread, own_archive()).keep(words)


def undo(thread: str, rollout: Path | None) -> str:
    """The proxy's own folds are plans. One that Codex asked for has replaced its history."""
    stored = list(codex.stored_histories(files.records_of(rollout))) if rollout else [[]]
    if history.compactor().undo(history.unpacked(stored[-1], thread), thread):
        return _UNDONE
    item = next(filter(codex_kept.is_ours, stored[-1]), None)
    if item is None or len(stored) < 2 or history.stand_in_for(item, thread):
        return "There is no compaction to undo."
    earlier = codex_kept.packed(history.unpacked(stored[-2], thread))
    own_archive().put_plan(thread, history.stand_in_key(item, thread), json.dumps(earlier).encode())
    return _UNDONE
