"""The only place that spends the budget.

Prose is bought first and tool traffic with what is left, so a kind of prose is cut only if the
smallest plan that keeps it does not fit. Once prose must be cut for a ceiling, calls that the model
has yet to read come before it. Every plan is measured exactly before it is accepted.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product

from jevfold.core.costs import shells_of
from jevfold.core.history import PROSE_KINDS, History, Unit
from jevfold.core.options import Options, pin_names
from jevfold.core.plan import Plan
from jevfold.core.promises import Promise, upholds
from jevfold.core.ranking import Judge, Ranking
from jevfold.planner.checked_ranking import checked_ranking
from jevfold.planner.prose import Said, buy_prose, prose_by_precedence
from jevfold.planner.reporting import finished_plan, unchanged_plan
from jevfold.planner.selection import Selection
from jevfold.planner.traffic import TrafficBuyer
from jevfold.planner.writing import GUIDE_TOKENS, SUMMARY_TOKENS, Draft, Writer

DEFAULT_FRACTION = 5
DEFAULT_LEAST, DEFAULT_MOST = 12_000, 60_000
_THINKING_SHARE = 0.25
_UNREAD_SHARE_OF_CEILING = 0.5
_CLOSE_ENOUGH = 0.015
_REFINEMENTS = 4
_OVERHEAD = GUIDE_TOKENS + SUMMARY_TOKENS


@upholds(Promise.IT_FITS, Promise.DETERMINISTIC)
def make_plan(history: History, judge: Judge, options: Options) -> Plan:
    writer = Writer(history, options.keep_thinking)
    limit = min(options.target_tokens or math.inf, options.ceiling_tokens or math.inf)
    size = sum(unit.tokens for unit in history.units)
    if size <= limit and (options.target_tokens or not size or _is_settled(writer, limit)):
        return unchanged_plan(writer, judge.name, limit)

    room = None
    if options.target_tokens:
        room = max(0, int(limit) - sum(u.tokens for u in writer.units if u.kind in PROSE_KINDS))
    ranking = checked_ranking(judge.rank(history, room), history, options)
    traffic_limit = math.inf
    if not options.target_tokens and ranking.cutoff is None:
        fifth = writer.traffic_unfolded // DEFAULT_FRACTION
        traffic_limit = min(max(fifth, DEFAULT_LEAST), DEFAULT_MOST)
        if size <= limit and writer.traffic_before <= traffic_limit:
            return unchanged_plan(writer, ranking.judge, limit, ranking.warnings)

    planner = _Planner(writer, ranking, options, limit, traffic_limit)
    draft = planner.keeping_prose()
    if draft.tokens > limit and options.keep_thinking:  # prose outranks thinking
        writer, options = Writer(history, False), replace(options, keep_thinking=False)
        planner = _Planner(writer, ranking, options, limit, traffic_limit)
        draft = planner.keeping_prose()
    shortfall = None
    if draft.tokens > limit:
        draft, shortfall = planner.cutting_prose()
    if shortfall and size - draft.tokens < _OVERHEAD:  # it would only trade notes for notes
        return unchanged_plan(writer, ranking.judge, limit, ranking.warnings, shortfall)
    return finished_plan(draft, writer, ranking, limit, shortfall)


def _is_settled(writer: Writer, ceiling: float) -> bool:
    """Whether no tool traffic has come since the last compaction."""
    history = writer.history
    if history.guide:
        return writer.traffic_before <= history.guide.tokens_folded
    if ceiling == math.inf:
        return False
    # A tight ceiling may have left no room for the guide, and unread results beyond the default.
    unread = min(sum(u.tokens for u in history.unread_calls), _UNREAD_SHARE_OF_CEILING * ceiling)
    if writer.traffic_before - unread <= DEFAULT_LEAST:
        return any(unit.was_folded or unit.kind == "note" for unit in history.units)
    return False


class _Planner:
    def __init__(
        self, writer: Writer, ranking: Ranking, options: Options, limit: float, traffic_limit: float
    ) -> None:
        self._writer, self._ranking, self._options = writer, ranking, options
        self._limit, self._traffic_limit = limit, traffic_limit
        self._cutoff = None if options.target_tokens else ranking.cutoff
        history = writer.history
        self._tiers = prose_by_precedence(history, ranking.scored_prose)
        self._fixed = Selection(history, shells_of(history))
        for unit in writer.units:
            if unit.pinned:
                self._fixed.keep(unit, "cannot be changed")
            elif options.keep and _is_named(unit, options.keep):
                self._fixed.keep(unit, "kept on request")
            elif unit.anchored:
                self._fixed.open(unit, "the API needs it in place")

    def keeping_prose(self) -> Draft:
        """The fullest plan that keeps all prose, or if none fits, the smallest."""
        writer, limit = self._writer, self._limit
        base = self._with_prose(self._fixed, len(self._tiers))
        fixed_traffic = writer.traffic_in(base)
        # What must stay may take half of the default size, and beyond that comes on top of it.
        traffic_limit = max(self._traffic_limit, fixed_traffic + self._traffic_limit / 2)
        everything = 100 * (
            sum(writer.history.piece_tokens) + sum(base.shells.unit_tokens) + _OVERHEAD
        )

        def attempt(room: float) -> Draft:
            selection = base.copy()
            if room > _OVERHEAD:
                self._buyer.buy(selection, room - _OVERHEAD, self._cutoff)
            unspent = limit - selection.spent - _OVERHEAD
            thinking_room = max(unspent, _THINKING_SHARE * room) if room > 0 else 0
            if self._options.keep_thinking:
                thinking_room = math.inf
            return writer.write(selection, thinking_room, with_guide=room > 0)

        def slack(draft: Draft) -> float:
            return min(limit - draft.tokens, traffic_limit - GUIDE_TOKENS - draft.traffic_tokens)

        room = min(limit - base.spent, traffic_limit - fixed_traffic, everything)
        return _fullest(attempt, slack, room, refine=self._cutoff is None)

    @upholds(Promise.PROSE_STAYS)
    def cutting_prose(self) -> tuple[Draft, str | None]:
        """The plan that keeps the most tiers whole, and why it passes the limit if it does."""
        for fixed, whole_tiers in product(self._footings(), reversed(range(len(self._tiers)))):
            if self._tiers[whole_tiers] or whole_tiers == 0:
                base = self._with_prose(fixed, whole_tiers)
                bare = self._writer.write(base, 0, with_guide=False)
                least = bare.tokens
                if whole_tiers == 0:  # or a second try could pass by the luck of a cheaper id
                    least += sum(note.most_tokens - note.tokens for note in bare.notes)
                if least <= self._limit:
                    rest = [said for tier in self._tiers[whole_tiers:] for said in tier]
                    with_guide = whole_tiers > 0 and least + GUIDE_TOKENS <= self._limit
                    room = self._limit - least - with_guide * GUIDE_TOKENS
                    return self._filled(base, rest, room, with_guide), None
        # Giving up the user's words would not meet the limit either, so they stay.
        selection = self._fixed.copy()
        for said in self._tiers[0]:
            selection.buy(said.span, math.inf)
        shortfall = (
            f"{int(self._limit):,} tokens is less than the {least:,} that cannot leave: system "
            "messages, unknown blocks, calls that are kept or unanswered, and a note for the rest. "
            "So what the user typed was kept too"
        )
        return self._writer.write(selection, 0, with_guide=False), shortfall

    def _footings(self) -> Iterator[Selection]:
        """What to keep before any prose, the most first. A model repeats a call that has left."""
        unread = self._writer.history.unread_calls
        if unread and not self._options.target_tokens:
            in_place = self._fixed.copy()
            for unit in unread:
                in_place.open(unit, "not read yet")
            # Their text can be recalled, so it displaces no typed words that would otherwise fit.
            typed = self._with_prose(in_place, 1).spent
            taken = typed if typed <= self._limit else in_place.spent
            room = min(_UNREAD_SHARE_OF_CEILING * self._limit, self._limit - taken - _OVERHEAD)
            if room > 0:
                with_text = in_place.copy()
                self._buyer.hold_unread(with_text, room)
                yield with_text
            yield in_place
        yield self._fixed

    def _filled(self, base: Selection, prose: list[Said], room: float, with_guide: bool) -> Draft:
        def attempt(room: float) -> Draft:
            selection, most = base.copy(), base.spent + room
            if room > 0 and buy_prose(selection, prose, most):
                # Only something indivisible had to go, and tool traffic takes its place.
                left = min(most - selection.spent, self._traffic_limit) - _OVERHEAD
                if left > 0:
                    self._buyer.buy(selection, left, self._cutoff)
            return self._writer.write(selection, 0, with_guide)

        def slack(draft: Draft) -> float:
            return self._limit - draft.tokens

        draft = _fullest(attempt, slack, room)
        return draft if slack(draft) >= 0 else self._writer.write(base, 0, with_guide=False)

    def _with_prose(self, fixed: Selection, tiers: int) -> Selection:
        selection = fixed.copy()
        for tier in self._tiers[:tiers]:
            buy_prose(selection, tier, math.inf)
        return selection

    @cached_property
    def _buyer(self) -> TrafficBuyer:
        return TrafficBuyer(self._writer.history, self._writer.units, self._ranking, self._options)


def _fullest(
    attempt: Callable[[float], Draft],
    slack: Callable[[Draft], float],
    room: float,
    refine: bool = True,
) -> Draft:
    """Correct the room by what each attempt misses. With no room at all, the plan is smallest."""
    tolerance = _CLOSE_ENOUGH * max(room, 0)
    best: Draft | None = None
    fits, overflows = 0.0, math.inf
    room -= tolerance / 2
    tries = 0
    while room > 0 and (best is None or tries < _REFINEMENTS):
        draft = attempt(room)
        tries, left = tries + 1, slack(draft)
        if left < 0:
            overflows = room
            room += (left - tolerance / 2) * (1 if tries < _REFINEMENTS else tries) - 1
        else:
            if best is None or left < slack(best):
                best = draft
            if left <= tolerance or not refine:
                break
            fits = room
            room += left - tolerance / 2
        if best is not None and not fits < room < overflows:
            room = (fits + overflows) / 2
    return best or attempt(0)


def _is_named(unit: Unit, keep: tuple[str, ...]) -> bool:
    return any(
        pin_names(pin, unit.number, unit.call_id, unit.tool, target)
        for pin in keep
        for target in {unit.target, unit.path}
    )
