"""The library's entry point."""

import os
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from jevfold import engine
from jevfold.archive import open_archive
from jevfold.archive.protocol import Archive
from jevfold.core.options import Options
from jevfold.core.plan import Decision, Stats
from jevfold.errors import UsageError
from jevfold.formats.recognition import view_of
from jevfold.recalling import recall


@dataclass(frozen=True)
class Compaction:
    messages: list[Any] = field(repr=False)
    decisions: list[Decision] = field(repr=False)
    stats: Stats
    conversation: str
    archive: Archive = field(repr=False)

    def recall(self, query: str, lines: str | None = None) -> str:
        """For an id, the exact original or its `lines` ("10-40"). For words, the best hits."""
        return recall(self.archive, self.conversation, query, lines)


def compact(
    messages: Sequence[Any],
    target_tokens: int | None = None,
    focus: str | None = None,
    conversation: str | None = None,
    archive: Archive | str | os.PathLike[str] | None = None,
    *,
    ceiling_tokens: int | None = None,
    keep: Sequence[str] = (),
    keep_thinking: bool = False,
) -> Compaction:
    """Fold a conversation, and archive all that leaves it.

    Pass the result's `conversation` to later calls, so that they reach the same originals.
    """
    start = time.perf_counter()
    options = Options(
        target_tokens=target_tokens,
        ceiling_tokens=ceiling_tokens,
        focus=focus,
        keep=(keep,) if isinstance(keep, str) else tuple(keep),
        keep_thinking=keep_thinking,
    )
    if conversation is None:
        conversation = str(uuid.uuid4())
    elif not isinstance(conversation, str) or not conversation:
        raise UsageError(f"conversation must be a name, not {conversation!r}")
    view, store = view_of(messages), open_archive(archive)
    plan = engine.plan(view, options, store, conversation)
    compacted = engine.commit(view, plan, store, conversation)
    stats = plan.stats._replace(seconds=time.perf_counter() - start)
    return Compaction(compacted, plan.decisions, stats, conversation, store)
