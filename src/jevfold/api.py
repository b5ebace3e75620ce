"""The library's entry point."""

import os
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jevfold.archive import Archive, open_archive
from jevfold.core.plan import Decision, Stats
from jevfold.core.ranking import Judge
from jevfold.formats.recognition import view_of
from jevfold.judges.choice import judge_for
from jevfold.recalling import recall
from jevfold.session import Session
from jevfold.settings import Settings, settings_for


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
    keep: Sequence[str | int] | None = None,
    keep_thinking: bool | None = None,
    keep_prose: bool | None = None,
    model: str | None = None,
    recall_tool: str | None = None,
    judge: str | Judge | None = None,
    profile: str | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
    show_request: Callable[[dict[str, Any]], object] | None = None,
) -> Compaction:
    """Fold a conversation, and archive all that leaves it.

    Pass the result's `conversation` to later calls, so that they reach the same originals.
    What is not given here comes from `settings`, and then from the user's settings files and
    the environment. A whole `Settings` object stands for those too, and nothing else is read.
    With `show_request`, a remote judge hands it each request and sends none, so the local judge
    decides.
    """
    start = time.perf_counter()
    chosen = settings_for(
        settings,
        target_tokens=target_tokens,
        ceiling_tokens=ceiling_tokens,
        focus=focus,
        keep=keep,
        keep_thinking=keep_thinking,
        keep_prose=keep_prose,
        model=model,
        recall_tool=recall_tool,
        judge=judge if isinstance(judge, str) else None,
        profile=profile,
    )
    store = open_archive(archive, chosen)
    deciding = judge_for(chosen, None if isinstance(judge, str) else judge, show=show_request)
    name = str(uuid.uuid4()) if conversation is None else conversation
    session = Session(name, store, chosen, deciding)
    proposal = session.propose(view_of(messages))
    compacted, plan = session.commit(proposal), proposal.plan
    stats = plan.stats._replace(seconds=time.perf_counter() - start)
    return Compaction(compacted, plan.decisions, stats, name, store)
