"""Turn the accepted draft into a plan: the originals to archive, the decisions and the totals."""

import math
from collections import Counter

from jevfold.core.history import PROSE_KINDS, Unit
from jevfold.core.original import Original
from jevfold.core.plan import Action, Decision, Excerpt, Plan, Stats
from jevfold.core.promises import Promise, upholds
from jevfold.core.ranking import Ranking, Verdict
from jevfold.core.view import Edits
from jevfold.planner.writing import Draft, Writer

_CUT = Verdict(0.0, "the limit could not be met otherwise")
_WHY_GONE = {
    "thinking": Verdict(0.0, "thinking after the first edit, or beyond the room"),
    "media": Verdict(0.0, "an old image"),
    "note": Verdict(0.0, "replaced by a newer note"),
    "call": Verdict(0.0, "no room"),
}


def unchanged_plan(
    writer: Writer,
    judge: str,
    limit: float,
    warnings: tuple[str, ...] = (),
    shortfall: str | None = None,
) -> Plan:
    reason = "nothing more can leave" if shortfall else "the history is within its size"
    decisions = [
        _decision(unit, "keep", Verdict(1.0, reason), unit.tokens, _kept_as_given(unit, writer))
        for unit in writer.history.units
    ]
    stats = _stats(decisions, writer, writer.traffic_before, judge, limit)
    return Plan(Edits(), [], decisions, stats._replace(shortfall=shortfall, warnings=warnings))


@upholds(Promise.NOTHING_IS_LOST)
def finished_plan(
    draft: Draft, writer: Writer, ranking: Ranking, limit: float, shortfall: str | None
) -> Plan:
    history = writer.history
    originals: dict[str, Original] = {note.listing.id: note.listing for note in draft.notes}
    listing_of = {unit.number: note.listing.id for note in draft.notes for unit in note.units}
    notes = {note.units[0].number: (note.text, note.tokens) for note in draft.notes}
    if draft.guide:
        number, text, tokens = draft.guide
        ledger_text, ledger_tokens = notes.get(number, ("", 0))
        notes[number] = f"{text}\n{ledger_text}".strip(), tokens + ledger_tokens

    def archived(piece: int) -> Original:
        original = writer.originals[piece]
        originals.setdefault(original.id, original)
        return original

    decisions = []
    for unit in history.units:
        written = draft.written.get(unit.number)
        own_id = () if written else {*_pieces_with_own_id(unit, writer, unit.number in listing_of)}
        excerpts = []
        for number in unit.pieces:
            piece = history.pieces[number]
            if written and number not in written.folds:
                excerpts.append(Excerpt(piece.name, piece.text, piece.text))
            elif written or number in own_id:
                original = archived(number)
                shown, passages = written.folds[number] if written else ("", [])
                kept = tuple((passage.first, passage.last) for passage in passages)
                excerpts.append(
                    Excerpt(piece.name, piece.text, shown, original.id, original.first_line, kept)
                )
            else:
                excerpts.append(Excerpt(piece.name, piece.text, ""))
        action: Action = "drop" if not written else "fold" if written.folds else "keep"
        verdict = _verdict(unit, action, draft, ranking)
        note, note_tokens = notes.get(unit.number, ("", 0))
        tokens = (written.tokens if written else 0) + note_tokens
        decisions.append(_decision(unit, action, verdict, tokens, tuple(excerpts), note))
    stats = _stats(decisions, writer, draft.traffic_tokens, ranking.judge, limit)
    stats = stats._replace(shortfall=shortfall, warnings=ranking.warnings)
    return Plan(draft.edits, list(originals.values()), decisions, stats)


def _pieces_with_own_id(unit: Unit, writer: Writer, is_in_ledger: bool) -> list[int]:
    if is_in_ledger:
        return writer.ledger.archived_pieces(unit)
    pieces = writer.history.pieces
    return [piece for piece in unit.pieces if unit.kind == "thinking" and pieces[piece].text]


def _kept_as_given(unit: Unit, writer: Writer) -> tuple[Excerpt, ...]:
    pieces = (writer.history.pieces[number] for number in unit.pieces)
    return () if unit.was_folded else tuple(Excerpt(p.name, p.text, p.text) for p in pieces)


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
    unit: Unit,
    action: Action,
    verdict: Verdict,
    tokens_after: int,
    excerpts: tuple[Excerpt, ...],
    note: str = "",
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
        note,
        tuple(unit.parts),
    )


def _stats(
    decisions: list[Decision], writer: Writer, traffic_after: int, judge: str, limit: float
) -> Stats:
    counts = Counter((decision.kind, decision.action) for decision in decisions)
    return Stats(
        tokens_before=sum(decision.tokens_before for decision in decisions),
        tokens_after=sum(decision.tokens_after for decision in decisions),
        tool_tokens_before=writer.traffic_before,
        tool_tokens_after=traffic_after,
        target_tokens=None if limit == math.inf else int(limit),
        shortfall=None,
        calls_kept=counts["call", "keep"],
        calls_folded=counts["call", "fold"],
        calls_dropped=counts["call", "drop"],
        texts_cut=sum(d.kind in PROSE_KINDS and d.action != "keep" for d in decisions),
        thinking_removed=counts["thinking", "drop"],
        judge=judge,
    )
