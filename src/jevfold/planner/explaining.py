"""Say why each passage stays, and why the rest leaves. Only a preview asks.

Every statement is read from the accepted draft: from what was bought and for which reason, and from
the place in the judge's ranking of what was not.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from jevfold.core.costs import SHORT_CHARS, is_receipt
from jevfold.core.history import PROSE_KINDS, Unit
from jevfold.core.markers import BULLET
from jevfold.core.plan import Decision, Explanation, Plan, counted
from jevfold.core.ranking import Ranking, Span
from jevfold.core.text.rows import Bools, Ints
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN
from jevfold.core.view import Thinking
from jevfold.planner.writing import Draft

_MOST_OF_IT = 0.5
_DISTINCT_LINE_BYTES = 12


def explanations(
    plan: Plan, draft: Draft, ranking: Ranking, stale: set[int], has_target: bool
) -> list[Explanation]:
    """One for each of the plan's decisions."""
    explainer = _Explainer(plan, draft, ranking, stale, has_target)
    return [explainer.explain(decision) for decision in plan.decisions]


class _Explainer:
    def __init__(
        self, plan: Plan, draft: Draft, ranking: Ranking, stale: set[int], has_target: bool
    ) -> None:
        self._plan, self._draft, self._ranking, self._stale = plan, draft, ranking, stale
        self._selection = selection = draft.selection
        self._history = history = selection.history
        self._cutoff = math.inf if has_target or ranking.cutoff is None else ranking.cutoff
        self._unit_of_row: Ints = history.unit_of_piece[history.rows.piece]
        self._has_entry = {number for told, _ in draft.told for number in told.entries}
        self._bought: dict[int, list[Span]] = defaultdict(list)
        for span in selection.purchases:
            self._bought[self._unit_of_row.item(span.start)].append(span)
        self._judges_own = set(ranking.spans)
        changed = (d.unit for d in plan.decisions if d.action != "keep" or d.log)
        self._first_change = next(changed, math.inf)

    def explain(self, decision: Decision) -> Explanation:
        unit, rows = self._history.units[decision.unit], self._history.rows
        bought = self._bought[unit.number]
        passages = []
        for piece, excerpt in zip(unit.pieces, decision.excerpts, strict=True):
            within = self._history.rows_of(piece)
            lines = rows.line[within.start : within.stop]
            bounds = (lines.searchsorted([first, last + 1]) for first, last in excerpt.kept)
            passages.append(
                [self._why_kept(_within(bought, *(at + within.start).tolist())) for at in bounds]
            )
        # Its entry names a call's target anyway, so that is no reason for its passages.
        bought = [span for span in bought if rows.piece[span.start] != unit.target_piece] or bought
        why_kept = self._why_kept(bought) if decision.action != "drop" else []
        opinion = self._opinion(unit)
        if decision.action == "keep":
            reasons = dict.fromkeys(filter(None, [*why_kept, opinion]))
            return Explanation([*reasons] or [decision.reason], [], passages)
        why_cut = list(self._why_cut(unit, decision))
        why_cut += [f"The judge says: {opinion}."] if opinion else []
        return Explanation(why_kept, why_cut, passages)

    def _opinion(self, unit: Unit) -> str:
        """The judge's verdict. Merits say more than its first part, but not what follows that."""
        verdict = self._ranking.verdicts.get(unit.number)
        reason = verdict.reason if verdict else ""
        return reason.partition("; ")[2] if self._ranking.merits and unit.kind == "call" else reason

    def _why_kept(self, bought: Sequence[Span]) -> list[str]:
        """The planner's own reasons in the order of purchase, then the judge's."""
        advised = [span for span in bought if span in self._judges_own and not span.exact]
        merits = self._ranking.merits(advised) if advised and self._ranking.merits else []
        explained = set(advised if merits else ())
        return [*dict.fromkeys(span.reason for span in bought if span not in explained), *merits]

    def _why_cut(self, unit: Unit, decision: Decision) -> Iterator[str]:
        limit = self._plan.stats.target_tokens
        is_prose = unit.kind in PROSE_KINDS and unit.number not in self._ranking.scored_prose
        if unit.number in self._stale:
            yield "A later notice repeats or replaces it."
        elif unit.kind == "thinking":
            yield self._why_no_thinking(unit)
        elif unit.kind == "note":
            yield "It left in an earlier compaction."
        elif not is_prose:
            yield from self._why_outranked(unit)
        elif limit and any(excerpt.original.strip() for excerpt in decision.excerpts):
            what = "all of it" if decision.action == "fold" else "it"
            yield (
                f"The limit of {limit:,} tokens has no room for {what} beside what the next reply "
                "needs more. Without a limit it stays."
            )
        else:
            yield "It holds only white space."

    def _why_no_thinking(self, unit: Unit) -> str:
        part = self._history.parts[unit.parts[0]]
        if isinstance(part, Thinking) and part.is_bound and self._first_change < unit.number:
            return (
                f"Thinking may be signed with all that precedes it, and unit {self._first_change} "
                "changes. Unless --keep-thinking is given, it leaves from there on."
            )
        return "Thinking stays only with spare room, and only while its reply keeps its place."

    def _why_outranked(self, unit: Unit) -> Iterator[str]:
        first_rows = self._history.rows.first_rows
        start, stop = first_rows[unit.pieces.start], first_rows[unit.pieces.stop]
        leaving = start + np.flatnonzero(self._leaves[start:stop])
        is_withheld = self._is_withheld[leaving]
        if unit.kind == "call" and unit.number not in self._selection.reasons:
            yield "There is no room even for its entry, so it is only counted."
        elif not len(leaving):
            yield "Only its form changes: an entry in a log stands for the call."
        if is_withheld.any():
            yield from self._why_withheld(leaving[is_withheld])
        if not is_withheld.all():
            yield self._standing(unit)
            yield from self._copies(unit, leaving[~is_withheld])

    def _why_withheld(self, withheld: Ints) -> Iterator[str]:
        texts = (self._history.rows.text(row, row + 1) for row in withheld.tolist())
        like_entries = sum(BULLET.strip() in text for text in texts)
        if replaced := len(withheld) - like_entries:
            yield f"A later edit or write replaced {counted(replaced, 'line')} of it."
        if like_entries:
            yield f"{counted(like_entries, 'line')} of it could pass for an entry of the log."

    def _standing(self, unit: Unit) -> str:
        """Where the best of what leaves stands in the judge's ranking."""
        best_missed, edge = self._misses
        if unit.number not in best_missed:
            count = len(self._ranking.spans)
            return f"What leaves is not among the judge's {count:,} best passages."
        place = best_missed[unit.number]
        span, rows = self._ranking.spans[place], self._history.rows
        piece = self._history.pieces[rows.piece[span.start]]
        first, last = rows.line[span.start], rows.line[span.end - 1]
        lines = f"line {first}" if first == last else f"lines {first}-{last}"
        tokens = math.ceil(rows.weight[span.start : span.end].sum() / WEIGHT_PER_TOKEN)
        size = counted(tokens + piece.hidden_tokens, "token")
        where = piece.name if piece.kind == "media" else f"{piece.name} {lines}"
        by = " by expected use per token" * (self._ranking.judge == "local")
        best = f"The best passage that leaves ({where}, {size}) ranks {_ordinal(place + 1)}{by}"
        if place >= self._cutoff:
            return f"The judge advises against keeping it. {best}, past the judge's cut-off."
        if place < edge:
            return f"Too large for the room that was left. {best}."
        end = f"the room runs out at the {_ordinal(edge + 1)}"
        return f"Other passages are worth more. {best}, and {end}."

    def _copies(self, unit: Unit, leaving: Ints) -> Iterator[str]:
        rows, holders = self._history.rows, Counter[int]()
        for row in leaving.tolist():
            holder = self._holder_of_line.get(self._content(row), unit.number)
            holders[holder] += rows.length.item(row)
        total = holders.total()
        del holders[unit.number]
        if total and holders.total() >= _MOST_OF_IT * total:
            share, ((most, _),) = 100 * holders.total() // total, holders.most_common(1)
            chiefly = "chiefly " * (len(holders) > 1)
            yield f"{share}% of what leaves is still in view, {chiefly}in unit {most}."

    @cached_property
    def _is_withheld(self) -> Bools:
        is_in_place = np.isin(self._unit_of_row, list(self._draft.written))
        withheld: Bools = self._selection.costs.withheld & ~is_in_place
        return withheld

    @cached_property
    def _is_shown(self) -> Bools:
        history, selection = self._history, self._selection
        in_entries = (
            at for at in selection.costs.in_entry if history.pieces[at].unit in self._has_entry
        )
        is_whole = np.isin(history.rows.piece, [*selection.whole, *in_entries])
        shown: Bools = (is_whole | np.frombuffer(selection.chosen, bool)) & ~self._is_withheld
        return shown

    @cached_property
    def _leaves(self) -> Bools:
        """The rows whose absence needs a reason: not blanks, receipts or what an entry names."""
        history, names = self._history, self._selection.costs.names
        is_media = np.array([piece.kind == "media" for piece in history.pieces])
        is_told = np.zeros(len(history.pieces), bool)
        for unit in history.calls:
            for at in unit.pieces:
                piece, text = history.pieces[at], history.pieces[at].text
                is_named = at == unit.target_piece or text in names[unit.number]
                is_named &= len(text) <= SHORT_CHARS
                is_said = is_named if piece.kind == "argument" else is_receipt(unit)
                is_told[at] = is_said and piece.kind != "media" and "\n" not in text
        pieces = history.rows.piece
        leaves: Bools = ((history.rows.length > 0) | is_media[pieces]) & ~is_told[pieces]
        return leaves & ~self._is_shown

    @cached_property
    def _misses(self) -> tuple[dict[int, int], int]:
        """For each unit, the place of its best span that leaves; and where the room runs out."""
        before = np.concatenate([[0], np.cumsum(self._leaves & ~self._is_withheld)]).tolist()
        spans = self._ranking.spans
        missed = [at for at, span in enumerate(spans) if before[span.end] > before[span.start]]
        best = {self._unit_of_row.item(spans[at].start): at for at in reversed(missed)}
        # A large span may be passed over long before that, with most purchases still to come.
        halfway = (len(spans) - len(missed)) / 2
        return best, next((at for at in missed if at >= halfway), len(spans))

    @cached_property
    def _holder_of_line(self) -> dict[bytes, int]:
        """The newest unit that shows each line."""
        shown = np.flatnonzero(self._is_shown & (self._history.rows.length >= _DISTINCT_LINE_BYTES))
        return {self._content(row): self._unit_of_row.item(row) for row in shown.tolist()}

    def _content(self, row: int) -> bytes:
        rows = self._history.rows
        return bytes(rows.data[rows.content.item(row) : rows.end.item(row)])


def _within(spans: Sequence[Span], start: int, end: int) -> list[Span]:
    return [span for span in spans if span.start < end and span.end > start]


def _ordinal(number: int) -> str:
    last = 0 if number % 100 in (11, 12, 13) else number % 10
    return f"{number:,}{({1: 'st', 2: 'nd', 3: 'rd'}).get(last, 'th')}"
