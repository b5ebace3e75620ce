"""The only place that spends the budget.

Prose is bought first and tool traffic with what is left, so prose is cut only if the smallest
plan that keeps it does not fit. Every plan is measured exactly before it is accepted.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase

from jevfold.core.history import PROSE_KINDS, History, Unit
from jevfold.core.options import Options
from jevfold.core.plan import Plan
from jevfold.core.ranking import Judge, Ranking
from jevfold.core.shells import shells_of
from jevfold.planner.ledger import SUMMARY_TOKENS
from jevfold.planner.prose import buy_prose, prose_by_precedence
from jevfold.planner.reporting import finished_plan, unchanged_plan
from jevfold.planner.selection import Selection
from jevfold.planner.traffic import TrafficBuyer
from jevfold.planner.writing import GUIDE_TOKENS, TRAFFIC_KINDS, Draft, Writer

DEFAULT_FRACTION = 5
DEFAULT_LEAST, DEFAULT_MOST = 12_000, 60_000
_THINKING_SHARE = 0.25
_CLOSE_ENOUGH = 0.015
_REFINEMENTS = 4


def make_plan(history: History, judge: Judge, options: Options) -> Plan:
    writer = Writer(history, options.keep_thinking)
    limit = min(options.target_tokens or math.inf, options.ceiling_tokens or math.inf)
    size = sum(unit.tokens for unit in history.units)
    is_settled = history.guide and writer.traffic_before <= history.guide.tokens_folded
    if size <= limit and (options.target_tokens or is_settled or not history.units):
        return unchanged_plan(writer, judge.name, limit)

    room = None
    if options.target_tokens:
        room = max(0, int(limit) - sum(u.tokens for u in writer.units if u.kind in PROSE_KINDS))
    ranking = judge.rank(history, room)
    traffic_limit = math.inf
    if not options.target_tokens and ranking.cutoff is None:
        fifth = writer.traffic_unfolded // DEFAULT_FRACTION
        traffic_limit = min(max(fifth, DEFAULT_LEAST), DEFAULT_MOST)
        if size <= limit and writer.traffic_before <= traffic_limit:
            return unchanged_plan(writer, ranking.judge, limit)

    planner = _Planner(writer, ranking, options, limit)
    draft = planner.keeping_prose(traffic_limit)
    if draft.tokens > limit and options.keep_thinking:  # prose outranks thinking
        writer = Writer(history, keep_thinking=False)
        planner = _Planner(writer, ranking, replace(options, keep_thinking=False), limit)
        draft = planner.keeping_prose(traffic_limit)
    shortfall = None
    if draft.tokens > limit:
        draft, shortfall = planner.cutting_prose()
    return finished_plan(draft, writer, ranking, limit, shortfall)


class _Planner:
    def __init__(self, writer: Writer, ranking: Ranking, options: Options, limit: float) -> None:
        self._writer, self._ranking, self._options, self._limit = writer, ranking, options, limit
        history = writer.history
        self._typed, self._other_prose = prose_by_precedence(history, ranking.scored_prose)
        self._fixed = Selection(history, shells_of(history))
        for unit in writer.units:
            if unit.pinned:
                self._fixed.keep(unit, "cannot be changed")
            elif options.keep and _is_named(unit, options.keep):
                self._fixed.keep(unit, "kept on request")
            elif unit.anchored:
                self._fixed.open(unit, "the API needs it in place")

    def keeping_prose(self, traffic_limit: float) -> Draft:
        """The fullest plan that keeps all prose, or if none fits, the smallest."""
        writer, options, limit = self._writer, self._options, self._limit
        base = self._fixed.copy()
        buy_prose(base, self._typed + self._other_prose, math.inf)
        buyer = TrafficBuyer(writer.history, writer.units, self._ranking, options)
        cutoff = None if options.target_tokens else self._ranking.cutoff
        overhead = GUIDE_TOKENS + SUMMARY_TOKENS
        shells = base.shells.unit_tokens
        fixed_traffic = sum(
            shells[u.number]
            for u in writer.units
            if u.kind in TRAFFIC_KINDS and u.number in base.reasons
        )
        everything = 100 * (sum(writer.history.piece_tokens) + sum(shells) + overhead)
        full_room = min(limit - base.spent, traffic_limit - fixed_traffic, everything)

        def attempt(room: float) -> Draft:
            selection = base.copy()
            if room > overhead:
                buyer.buy(selection, room - overhead, cutoff)
            unspent = limit - selection.spent - overhead
            thinking_room = max(unspent, _THINKING_SHARE * room) if room > 0 else 0
            if options.keep_thinking:
                thinking_room = math.inf
            return writer.write(selection, thinking_room, with_guide=room > 0)

        def slack(draft: Draft) -> float:
            return min(limit - draft.tokens, traffic_limit - GUIDE_TOKENS - draft.traffic_tokens)

        draft = _fullest(attempt, slack, full_room, refine=cutoff is None)
        if slack(draft) < 0 and limit - draft.tokens >= GUIDE_TOKENS:  # only the default is missed
            return attempt(1) if attempt(1).tokens <= limit else draft
        return draft

    def cutting_prose(self) -> tuple[Draft, str | None]:
        def attempt(room: float) -> Draft:
            selection = self._fixed.copy()
            if room > 0:
                buy_prose(selection, self._typed + self._other_prose, selection.spent + room)
            return self._writer.write(selection, 0, with_guide=False)

        room = self._limit - self._fixed.spent - SUMMARY_TOKENS
        draft = _fullest(attempt, lambda draft: self._limit - draft.tokens, max(room, 1))
        if draft.tokens <= self._limit:
            return draft, None
        # Giving up the user's words would not meet the limit either, so they stay.
        selection = self._fixed.copy()
        for said in self._typed:
            selection.buy(said.span, math.inf)
        shortfall = (
            f"{int(self._limit):,} tokens is less than the {draft.tokens:,} that cannot leave: "
            "system messages, unknown blocks, pinned or unanswered calls, and one note"
        )
        return self._writer.write(selection, 0, with_guide=False), shortfall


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


def _is_named(unit: Unit, patterns: tuple[str, ...]) -> bool:
    target = unit.target.replace("\\", "/")
    return any(
        pattern in (str(unit.number), unit.call_id)
        or (unit.tool and pattern.lower() == unit.tool.lower())
        or (target and (fnmatchcase(target, pattern) or fnmatchcase(target, f"*/{pattern}")))
        for pattern in patterns
        if pattern
    )
