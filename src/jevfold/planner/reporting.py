"""Turn the accepted draft into a plan: the originals to archive, the decisions and the totals."""

import math
from collections import Counter
from collections.abc import Collection

from jevfold.core.history import PROSE_KINDS, History, Unit
from jevfold.core.original import Original
from jevfold.core.plan import Action, Decision, Excerpt, Plan, Stats
from jevfold.core.promises import Promise, upholds
from jevfold.core.ranking import Ranking, Verdict
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.view import Edits
from jevfold.planner.folding import Folds
from jevfold.planner.logs import stands_in_listing
from jevfold.planner.writing import Draft, Writer

_CUT = Verdict(0.0, "the limit left no room for it")
_STALE = Verdict(0.0, "a later notice repeats or replaces it")
_BLANK = Verdict(0.0, "only white space")
_WHY_GONE = {
    "thinking": Verdict(0.0, "thinking after the first edit, or beyond the room"),
    "media": Verdict(0.0, "an old image"),
    "note": Verdict(0.0, "it had left already"),
    "call": Verdict(0.0, "no room"),
}


def unchanged_plan(
    history: History,
    judge: str,
    limit: float,
    warnings: tuple[str, ...] = (),
    shortfall: str | None = None,
) -> Plan:
    verdict = Verdict(
        1.0, "nothing more can leave" if shortfall else "the history is within its size"
    )
    decisions = [
        _decision(unit, "keep", verdict, unit.tokens, _kept_as_given(unit, history))
        for unit in history.units
    ]
    stats = _stats(decisions, history, history.traffic_tokens, judge, limit)
    return Plan(Edits(), [], decisions, stats._replace(shortfall=shortfall, warnings=warnings))


@upholds(Promise.NOTHING_IS_LOST)
def finished_plan(
    draft: Draft,
    writer: Writer,
    ranking: Ranking,
    stale: Collection[int],
    limit: float,
    shortfall: str | None,
) -> Plan:
    history, selection = writer.history, draft.selection
    originals: dict[str, Original] = {told.listing.id: told.listing for told, _ in draft.told}
    told_in = {unit.number: told for told, _ in draft.told for unit in told.group.units}
    tokens = _tokens_by_unit(draft)

    def excerpt(number: int, folds: Folds, is_whole: bool, has_id: bool) -> Excerpt:
        piece = history.pieces[number]
        shown, passages = folds.get(number, (piece.text if is_whole else "", []))
        if not has_id:
            return Excerpt(piece.name, piece.text, shown)
        original = originals.setdefault(writer.originals[number].id, writer.originals[number])
        kept = tuple((passage.first, passage.last) for passage in passages)
        return Excerpt(piece.name, piece.text, shown, original.id, original.first_line, kept)

    decisions = []
    for unit in history.units:
        written, told = draft.written.get(unit.number), told_in.get(unit.number)
        entry = told.entries.get(unit.number) if told else None
        action: Action = "drop"
        if written:
            action = "fold" if written.folds else "keep"
            excerpts = [excerpt(at, written.folds, True, at in written.folds) for at in unit.pieces]
        else:
            folds, is_remark = entry.folds if entry else {}, bool(entry) and unit.kind != "call"
            if is_remark or any(at in selection.paid and shown for at, (shown, _) in folds.items()):
                action = "keep" if is_remark and not folds else "fold"
            excerpts = [
                excerpt(at, folds, is_remark, not stands_in_listing(history.pieces[at]))
                for at in unit.pieces
            ]
            if entry and entry.input:
                originals.setdefault(entry.input.id, entry.input)
        verdict = _verdict(unit, action, draft, ranking)
        if action != "keep" and unit.number in stale:
            verdict = _STALE
        elif action == "drop" and unit.kind == "assistant" and not excerpts[0].original.strip():
            verdict = _BLANK
        decision = _decision(unit, action, verdict, tokens[unit.number], tuple(excerpts))
        if told:
            is_first_in_note = not told.group.is_log and unit is told.group.units[0]
            note = entry.text if entry else told.text * is_first_in_note
            decision = decision._replace(note=note, log=told.listing.id)
        decisions.append(decision)
    stats = _stats(decisions, history, draft.traffic_tokens, ranking.judge, limit)
    stats = stats._replace(shortfall=shortfall, warnings=ranking.warnings)
    return Plan(draft.edits, list(originals.values()), decisions, stats)


def _tokens_by_unit(draft: Draft) -> Counter[int]:
    """A log's own tokens count towards the first call that it stands for."""
    tokens = Counter({number: written.tokens for number, written in draft.written.items()})
    for told, rest in draft.told:
        for number, entry in told.entries.items():
            own = min(rest, estimate_tokens(entry.text))
            tokens[number] += own
            rest -= own
        units = told.group.units or draft.selection.history.units
        tokens[next((unit for unit in units if unit.kind == "call"), units[0]).number] += rest
    return tokens


def _kept_as_given(unit: Unit, history: History) -> tuple[Excerpt, ...]:
    pieces = (history.pieces[number] for number in unit.pieces)
    is_folded = unit.was_folded or (unit.from_log and unit.kind != "assistant")
    return () if is_folded else tuple(Excerpt(p.name, p.text, p.text) for p in pieces)


def _verdict(unit: Unit, action: Action, draft: Draft, ranking: Ranking) -> Verdict:
    judged, bought_for = ranking.verdicts.get(unit.number), draft.selection.reasons.get(unit.number)
    if judged is None:
        if action == "keep":
            return Verdict(1.0, bought_for or "precedes the first edit")
        return _CUT if unit.kind in PROSE_KINDS else _WHY_GONE[unit.kind]
    if action == "drop":
        return Verdict(judged.score, f"below the cut; {judged.reason}")
    if bought_for and bought_for != judged.reason:
        return Verdict(judged.score, f"{bought_for}; {judged.reason}")
    return judged


def _decision(
    unit: Unit, action: Action, verdict: Verdict, tokens_after: int, excerpts: tuple[Excerpt, ...]
) -> Decision:
    return Decision(
        unit.number,
        unit.turn,
        unit.kind,
        action,
        verdict.score,
        verdict.reason,
        unit.tokens,
        tokens_after,
        unit.tool,
        unit.target,
        unit.call_id,
        excerpts,
        parts=tuple(unit.parts),
        failed=unit.failed,
        path=unit.path,
    )


def _stats(
    decisions: list[Decision], history: History, traffic_after: int, judge: str, limit: float
) -> Stats:
    counts = Counter((decision.kind, decision.action) for decision in decisions)
    left = [d for d in decisions if d.kind in PROSE_KINDS and d.action != "keep"]
    cut = Counter(d.kind for d in left if d.reason not in (_STALE.reason, _BLANK.reason))
    return Stats(
        tokens_before=sum(decision.tokens_before for decision in decisions),
        tokens_after=sum(decision.tokens_after for decision in decisions),
        tool_tokens_before=history.traffic_tokens,
        tool_tokens_after=traffic_after,
        target_tokens=None if limit == math.inf else int(limit),
        shortfall=None,
        calls_kept=counts["call", "keep"],
        calls_folded=counts["call", "fold"],
        calls_dropped=counts["call", "drop"],
        texts_cut=cut.total(),
        thinking_removed=counts["thinking", "drop"],
        judge=judge,
        typed_cut=cut["typed"],
        assistant_cut=cut["assistant"],
        instructions_cut=cut["instructions"],
        notices_removed=sum(decision.reason == _STALE.reason for decision in left),
    )
