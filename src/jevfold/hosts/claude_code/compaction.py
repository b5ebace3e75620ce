"""One compaction for the client: plan it, choose between folding and the summary, and say so."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from jevfold.archive import Archive
from jevfold.core.agents.tools import kind_of, target_key
from jevfold.core.options import Options
from jevfold.core.original import Original, OriginalKind, id_of
from jevfold.core.plan import Plan
from jevfold.core.units import argument_text
from jevfold.core.view import Call, Media, Part, Result, Text, Thinking
from jevfold.hosts.claude_code.records import records_behind
from jevfold.hosts.claude_code.rows import Exchange, read_exchanges
from jevfold.hosts.claude_code.settings import in_force
from jevfold.hosts.claude_code.sizing import Gauge, gauge
from jevfold.hosts.claude_code.view import RowsView
from jevfold.judges import AskedOnce
from jevfold.judges.choice import judge_for
from jevfold.session import engine
from jevfold.settings import Settings

Request = Mapping[str, Any]
Outcome = Literal["folded", "skipped", "summary"]

_UNBOUND_THINKING = re.compile(r"claude-(3|(opus|sonnet|haiku)-4)(?!\d)")
_WORTH_A_NEW_CACHE_TOKENS = 1000
_PREVIEWED_CALLS = 12


@dataclass(frozen=True)
class Proposal:
    view: RowsView
    plan: Plan
    lost_thinking: list[str]
    before: int
    after: int
    outcome: Outcome
    warnings: list[str]

    @property
    def freed_percent(self) -> float:
        return 100 * (1 - self.after / max(self.before, 1))


def compact(request: Request, archive: Archive, conversation: str) -> dict[str, Any]:
    proposal = _propose(request, archive, conversation, looks_only=False)
    answer = {"outcome": proposal.outcome, "before": proposal.before, "warnings": proposal.warnings}
    if proposal.outcome != "folded":
        return answer | {"line": _declined(proposal)}
    if proposal.lost_thinking:
        lost = [_original("thinking", "thinking", text) for text in proposal.lost_thinking]
        archive.put(conversation, lost)
    rows = engine.commit(proposal.view, proposal.plan, archive, conversation)
    return answer | {"rows": rows, "after": proposal.after, "line": _folded(proposal)}


def preview(request: Request, archive: Archive, conversation: str) -> str:
    proposal = _propose(request, archive, conversation, looks_only=True)
    return "\n".join([*_foreseen(proposal), *proposal.warnings])


def _foreseen(proposal: Proposal) -> list[str]:
    if proposal.outcome == "skipped":
        return [_declined(proposal)]
    if proposal.outcome == "summary":
        return [f"{_declined(proposal)} The built-in summary would run."]
    changed = (d for d in proposal.plan.decisions if d.action != "keep" and d.kind != "thinking")
    largest = sorted(changed, key=lambda d: d.tokens_after - d.tokens_before)[:_PREVIEWED_CALLS]
    lines = (
        f"  {d.tokens_before:>7,} → {d.tokens_after:<6,} {d.tool or d.kind} {d.target}".rstrip()
        for d in largest
    )
    return [f"A compaction now would give: {_folded(proposal)}.", "Largest cuts:", *lines]


def archive_whole(request: Request, archive: Archive, conversation: str) -> None:
    """Before the built-in summary replaces the history."""
    parts = RowsView(_exchanges(request)).parts
    archive.put(conversation, [original for original in _originals(parts) if original.text])


def _exchanges(request: Request) -> list[Exchange]:
    handles = [row["handle"] for row in request["rows"]]
    records = records_behind(handles, request.get("transcript"), request["journal"])
    return read_exchanges(request["rows"], records, bool(request.get("hasQueuedMedia")))


def _propose(request: Request, archive: Archive, conversation: str, looks_only: bool) -> Proposal:
    settings, warning = in_force(request)
    exchanges = _exchanges(request)
    is_full, is_subagent = request["trigger"] == "auto", request["isSubagent"]
    options = _options(request, settings)
    judge = AskedOnce(judge_for(_in_time(settings), looks_only=looks_only))
    # One pass is the rule. The ceiling, and what the client cannot rebuild, show only in a plan.
    while True:
        view = RowsView(exchanges)
        plan = engine.plan(view, options, archive, conversation, judge)
        sizes = gauge(request["usage"], plan.stats.tokens_before, is_full, is_subagent)
        is_capped = options.ceiling_tokens is not None and options.ceiling_tokens <= sizes.ceiling
        if not is_capped and plan.stats.tokens_after > sizes.ceiling:
            options = replace(options, ceiling_tokens=sizes.ceiling)
            continue
        rebuilt = view.rebuild(plan.edits)
        if all(message.pinned for message in rebuilt.stuck):
            break
        for message in rebuilt.stuck:
            message.pinned = True
        judge.ranking = None
    before, after = map(sizes.context, (plan.stats.tokens_before, plan.stats.tokens_after))
    outcome = _outcome(request["trigger"], before, after, plan, sizes, settings)
    warnings = list(filter(None, [warning, *plan.stats.warnings]))
    return Proposal(view, plan, rebuilt.thinking, before, after, outcome, warnings)


def _in_time(settings: Settings) -> Settings:
    """A late remote judge must leave the local one time to finish before the shim gives up."""
    most = settings.plugin.timeout_seconds / 2
    jev, second = settings.jev, settings.second_opinion
    return replace(
        settings,
        jev=replace(jev, deadline_seconds=min(jev.deadline_seconds, most)),
        second_opinion=replace(second, deadline_seconds=min(second.deadline_seconds, most)),
    )


def _options(request: Request, settings: Settings) -> Options:
    # The client does not say which model a subagent runs on.
    is_unbound = not request["isSubagent"] and bool(_UNBOUND_THINKING.search(request["model"]))
    return replace(
        settings.options(),
        focus=request.get("focus") or settings.focus,
        keep_thinking=settings.keep_thinking or is_unbound,
    )


def _outcome(
    trigger: str, before: int, after: int, plan: Plan, sizes: Gauge, settings: Settings
) -> Outcome:
    most = before * (1 - settings.plugin.min_freed_percent / 100)
    frees_enough = after < before and after <= most
    if trigger == "early":  # nobody asked for it, so it never costs a summary
        return "folded" if frees_enough else "skipped"
    if trigger == "auto" or plan.stats.tokens_after > sizes.ceiling:
        return "folded" if frees_enough and after < sizes.threshold else "summary"
    return "folded" if before - after >= _WORTH_A_NEW_CACHE_TOKENS else "skipped"


def _folded(proposal: Proposal) -> str:
    stats = proposal.plan.stats
    prose = ("typed", "instructions", "assistant")
    cut = sum(d.action != "keep" and d.kind in prose for d in proposal.plan.decisions)
    return (
        f"{proposal.before:,} → {proposal.after:,} tokens; "
        f"{f'{cut:,} texts cut' if cut else 'all prose kept'}; calls: {stats.calls_kept:,} kept, "
        f"{stats.calls_folded:,} folded, {stats.calls_dropped:,} reduced to a note"
        + ("" if stats.judge == Settings.judge else f"; judge: {stats.judge}")
    )


def _declined(proposal: Proposal) -> str:
    if proposal.outcome == "skipped":
        return f"Nothing is worth folding in {proposal.before:,} tokens."
    return (
        f"Folding can free only {max(proposal.freed_percent, 0):.0f}% "
        f"of {proposal.before:,} tokens."
    )


def _originals(parts: Sequence[Part]) -> Iterator[Original]:
    sources: dict[str | None, str] = {None: "pasted"}
    for part in parts:
        if isinstance(part, Call):
            key = target_key(kind_of(part.tool, part.arguments), part.arguments)
            source = sources[part.id] = f"{part.tool} {part.arguments[key]}" if key else part.tool
            for value in part.arguments.values():
                yield _original("argument", source, argument_text(value))
        elif isinstance(part, Result):
            yield _original("result", sources.get(part.call_id, "result"), part.text)
        elif isinstance(part, Media):
            yield _original("media", sources.get(part.call_id, "result"), json.dumps(part.block))
        elif isinstance(part, Thinking):
            yield _original("thinking", "thinking", part.text)
        else:
            yield _original("text", part.voice.value if isinstance(part, Text) else "", part.text)


def _original(kind: OriginalKind, source: str, text: str) -> Original:
    return Original(id_of(text), kind, source, text)
