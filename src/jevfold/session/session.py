"""Every policy for one conversation. A host only supplies the facts, and carries out the answers.

`engine` is imported late, because it loads numpy, which recall and the guard must not wait for.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jevfold.archive import FullArchive, checked_name
from jevfold.core.options import Options
from jevfold.core.providers import provider_of
from jevfold.core.view import Part, View
from jevfold.recalling import recall_media, recall_page
from jevfold.session import auto_recall, guard, pace, pins, triggers
from jevfold.session.proposal import Proposal
from jevfold.session.triggers import Cause, Gauge, Usage
from jevfold.session.visible import Visible
from jevfold.settings import Settings

if TYPE_CHECKING:
    from jevfold.core.history import History
    from jevfold.core.ranking import Judge

InView = Callable[[], Sequence[Part]]
"""Gives what the model sees now. It is called only if needed, because a host may have to ask."""


class Recalled(NamedTuple):
    text: str
    """One page, or what went wrong."""
    media: dict[str, Any] | None
    """The image or document that the query names, for a host that can show it in its place."""


@dataclass(frozen=True)
class Session:
    """It holds no state of its own, so a host may make one for each request."""

    conversation: str
    archive: FullArchive
    settings: Settings = field(default_factory=Settings)
    judge: "Judge | None" = None
    """None: the one that the settings name."""

    def __post_init__(self) -> None:
        checked_name(self.conversation)

    def due(
        self,
        usage: Usage,
        at_users_turn: bool = True,
        model: str = "",
        is_own_trigger: bool = False,
    ) -> Cause | None:
        """Why to propose a compaction before the next request, or None."""
        settings, percent = self.settings, self.settings.plugin.compact_at_percent
        if triggers.is_due(usage, at_users_turn, percent):
            return "early"
        cache = self.cache(usage, model)
        is_warm = not cache.has_expired(usage)
        if is_warm and settings.pace == "balanced" and (is_own_trigger or percent):
            return None  # the user has said at what size a warm cache is worth rewriting
        return "paced" if pace.is_promising(settings.pace, usage, cache, at_users_turn) else None

    def cache(self, usage: Usage, model: str) -> pace.Cache:
        name = model or self.settings.model or ""
        return pace.cache_for(name, usage.cache_seconds, self.settings.cache)

    def propose(
        self,
        view: View,
        usage: Usage | None = None,
        cause: Cause = "manual",
        *,
        model: str = "",
        focus: str | None = None,
        is_capped: bool = True,
        explains: bool = False,
    ) -> Proposal:
        """Plan a compaction, and write nothing.

        It gets below a ceiling that follows from `usage`, unless `is_capped` is false.
        """
        from jevfold.judges.choice import judge_for
        from jevfold.session import engine

        provider = provider_of(model or self.settings.model or "")
        options = replace(
            self.settings.options(getattr(view, "recall_tool", Options.recall_tool)),
            focus=focus or self.settings.focus,
            keep_thinking=self.settings.keep_thinking or not provider.binds_thinking,
            explains=explains,
            keep_replies=provider.needs_reasoning,
        )
        options = replace(
            options, keep=options.keep + pins.pins_of(self.archive, self.conversation)
        )
        where = (self.archive, self.conversation, judge_for(self.settings, self.judge))
        if usage is None:
            plan = engine.plan(view, options, *where)
            return Proposal(view, plan, plan.stats.tokens_before, plan.stats.tokens_after)

        def capped(history: "History") -> Options:
            gauge = Gauge.of(usage, sum(unit.tokens for unit in history.units), cause)
            ceiling = gauge.ceiling(sum(u.tokens for u in history.units if u.kind == "opaque"))
            sized = replace(options, ceiling_tokens=min(ceiling, options.ceiling_tokens or ceiling))
            return (
                pace.with_depth(self.settings.pace, sized, history) if cause == "paced" else sized
            )

        plan = engine.plan(view, capped if is_capped else options, *where)
        gauge = Gauge.of(usage, plan.stats.tokens_before, cause)
        before, after = map(gauge.context, (plan.stats.tokens_before, plan.stats.tokens_after))
        fixed = sum(d.tokens_before for d in plan.decisions if d.kind == "opaque")
        fits = plan.stats.tokens_after <= gauge.ceiling(fixed)
        verdict = gauge.verdict(cause, before, after, fits, self.settings.plugin.min_freed_percent)
        if cause == "paced":
            cache = self.cache(usage, model)
            pays = pace.pays(
                self.settings.pace, usage._replace(tokens=before), cache, before - after
            )
            verdict = "folded" if pays else "skipped"
        return Proposal(view, plan, before, after, verdict, focus or "", options.keep)

    def commit(self, proposal: Proposal) -> list[Any]:
        """Archive what leaves, and only then hand over the edited messages."""
        from jevfold.session import engine

        return engine.commit(proposal.view, proposal.plan, self.archive, self.conversation)

    def archive_whole(self, view: View) -> None:
        """Before a summary replaces the history."""
        from jevfold.session import engine

        engine.archive_whole(view, self.archive, self.conversation)

    def keep(self, words: str, in_view: InView | None = None) -> str:
        """Pin `PATTERN`, drop it with `--drop PATTERN`, or only list. Returns a text to show."""
        parts = in_view() if in_view else None  # first, because a host may have to ask again
        return pins.described(pins.change(self.archive, self.conversation, words), parts)

    def recall(self, query: str, lines: str | None = None) -> Recalled:
        """What the recall tool answers."""
        return Recalled(
            recall_page(self.archive, self.conversation, query, lines),
            recall_media(self.archive, self.conversation, query),
        )

    def refusal(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        in_view: InView | Callable[[], Visible],
        folder: Path | None,
    ) -> str | None:
        """Why a call would destroy work, in words for the model, or None.

        `folder` is where the tool works. Without it, no file is looked at.
        """
        call = (self.archive, self.conversation, tool, arguments)
        named = self.settings.tool_kinds
        refusal = guard.marker_refusal(*call, named)
        if refusal or folder is None:
            return refusal
        return guard.overwrite_refusal(*call, in_view, folder, named)

    def suggestion(
        self, question: str, in_view: InView, offered: Collection[str]
    ) -> auto_recall.Suggestion | None:
        """Archived lines for the names in a prompt or a failure. `in_view` leaves that text out."""
        if not auto_recall.names_in(question, offered):
            return None
        seen = "\n".join(map(auto_recall.text_of, in_view()))
        return auto_recall.suggest(self.archive, self.conversation, question, seen, offered)
