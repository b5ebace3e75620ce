"""Make a plan that meets its size.

All prose stays if that leaves the work in hand its share of the limit. Otherwise one budget decides
between them. Every plan is measured exactly before it is accepted.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import cast

from jevfold.core.costs import LOG_TOKENS
from jevfold.core.history import PROSE_KINDS, History, Unit
from jevfold.core.options import Options, pin_names
from jevfold.core.plan import Plan
from jevfold.core.promises import Promise, upholds
from jevfold.core.ranking import Judge, Ranking
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.view import Thinking
from jevfold.planner.budget import WORK_SHARE, Budget
from jevfold.planner.checked_ranking import checked_ranking
from jevfold.planner.explaining import explanations
from jevfold.planner.prose import BY_VOICE, Prose, buy_in_order, stale_notices
from jevfold.planner.reporting import finished_plan, unchanged_plan
from jevfold.planner.selection import Selection, whole
from jevfold.planner.traffic import TrafficBuyer
from jevfold.planner.writing import Draft, Writer

DEFAULT_FRACTION = 5
DEFAULT_LEAST, DEFAULT_MOST = 12_000, 60_000
_THINKING_SHARE = 0.25
_CLOSE_ENOUGH = 0.015
_REFINEMENTS = 4
_LEAST_ROOM_FOR_LOGS = 400
_NOTE_TOKENS = 45
_DEAREST_ID_TOKENS = 22


@upholds(Promise.IT_FITS, Promise.DETERMINISTIC)
def make_plan(history: History, judge: Judge, options: Options) -> Plan:
    limit = min(options.target_tokens or math.inf, options.ceiling_tokens or math.inf)
    size = sum(unit.tokens for unit in history.units)
    if size <= limit and (options.target_tokens or not size or history.is_settled):
        return unchanged_plan(history, judge.name, limit)

    room = None
    if options.target_tokens:
        prose = sum(unit.tokens for unit in history.units if unit.kind in PROSE_KINDS)
        room = int(max(limit - prose, 0 if options.keep_prose else WORK_SHARE * limit))
    ranking = checked_ranking(judge.rank(history, room), history, options)
    traffic_limit = math.inf
    if not options.target_tokens and ranking.cutoff is None:
        fifth = history.traffic_unfolded // DEFAULT_FRACTION
        traffic_limit = min(max(fifth, DEFAULT_LEAST), DEFAULT_MOST)
        stale = () if options.keep_prose else stale_notices(history)
        foldable = history.traffic_tokens + sum(history.units[number].tokens for number in stale)
        if size <= limit and foldable <= traffic_limit:
            return unchanged_plan(history, ranking.judge, limit, ranking.warnings)

    planner = _Planner(history, ranking, options, limit, traffic_limit)
    draft, shortfall = planner.best_draft()
    if shortfall and size - draft.tokens < 2 * _NOTE_TOKENS:  # it would trade notes for notes
        return unchanged_plan(history, ranking.judge, limit, ranking.warnings, shortfall)
    plan = finished_plan(draft, planner.writer, ranking, planner.prose.stale, limit, shortfall)
    if not options.explains:
        return plan
    why = explanations(plan, draft, ranking, planner.prose.stale, bool(options.target_tokens))
    return replace(plan, explanations=why)


class _Planner:
    def __init__(
        self,
        history: History,
        ranking: Ranking,
        options: Options,
        limit: float,
        traffic_limit: float,
    ) -> None:
        self._history, self._options = history, options
        self._limit, self._traffic_limit = limit, traffic_limit
        self._fills = bool(options.target_tokens) or ranking.cutoff is None
        self.writer = Writer(history, options)
        self.prose = Prose(history, self.writer.turns, ranking.scored_prose)
        self._traffic = TrafficBuyer(history, self.writer.status, ranking, options)
        self._overhead = self.writer.guide_tokens + LOG_TOKENS

    def best_draft(self) -> tuple[Draft, str | None]:
        """And why it passes the limit, if it does."""
        limit, keep_prose = self._limit, self._options.keep_prose
        fixed = self._fixed(has_logs=True)
        if with_prose := self._with_all_prose(fixed):
            return with_prose, None
        room = limit - fixed.spent - self._overhead
        if not keep_prose and room >= _LEAST_ROOM_FOR_LOGS:
            budget, base = self._budget(room), fixed.copy()
            budget.reserve(base)
            draft = self._filled(base, budget.spend, limit - base.spent - self._overhead)
            if draft.tokens <= limit:
                return draft, None

        fixed = self._fixed(has_logs=False)
        smallest = self._write(fixed)
        # Price each note with its dearest id, so that compacting again gives the same answer.
        least = smallest.tokens + sum(
            _DEAREST_ID_TOKENS
            + estimate_tokens(text.replace(listing.id, ""))
            - estimate_tokens(text)
            for (_, text, listing, _), _ in smallest.told
        )
        if least <= limit:
            return self._without_logs(smallest), None
        # Giving up the user's words would not meet the limit either, so they stay.
        buy_in_order(fixed, self.prose.of("typed", "pastes"), math.inf)
        if self.prose["last words"] and self._history.units[-1].kind == "assistant":
            buy_in_order(
                fixed, self.prose["last words"], math.inf
            )  # or they would be a bare marker
        draft = self._write(fixed)
        shortfall = (
            f"{int(limit):,} tokens is less than the {least:,} that cannot leave: system "
            "messages, unknown blocks, calls that are kept or unanswered, and a note for the rest. "
            "So what the user typed was kept too"
        )
        return draft, shortfall if draft.tokens > limit else None

    def _without_logs(self, base: Draft) -> Draft:
        """The last resort. Each kind of text is measured whole, lest an estimate cut it in vain."""
        keep_prose = self._options.keep_prose
        for kind in BY_VOICE if keep_prose and self._options.target_tokens else ["typed"]:
            selection = base.selection.copy()
            buy_in_order(selection, self.prose[kind], math.inf)
            if (draft := self._write(selection)).tokens > self._limit:
                break
            base = draft
        spend = self._budget(self._limit).spend_on_prose
        return self._filled(base.selection, spend, self._limit - base.tokens)

    def _budget(self, size: float) -> Budget:
        is_target = bool(self._options.target_tokens)
        return Budget(self.prose, self._traffic, size, self._traffic_limit, is_target)

    def _fixed(self, has_logs: bool) -> Selection:
        selection, keep = Selection(self._history, self.writer.turns, has_logs), self._options.keep
        reasoned = self._replies_to_keep()
        for unit in (unit for unit in self._history.units if unit.kind not in ("thinking", "note")):
            if unit.pinned:
                selection.keep(unit, "cannot be changed")
            elif keep and is_named(unit, keep):
                if not selection.keep(unit, "kept on request"):  # it is in a log by now
                    selection.buy_all(
                        (whole(self._history, piece, "kept on request") for piece in unit.pieces),
                        math.inf,
                    )
            elif unit.anchored or (unit.kind == "call" and unit.turn in reasoned):
                selection.open(unit, "the API needs it in place")
        return selection

    def _replies_to_keep(self) -> set[int]:
        """Their turns. Where a format can give a log reasoning of its own, there are none."""
        if not self._options.keep_replies:
            return set()
        parts = self._history.parts
        thinking = (u for u in self._history.units if u.kind == "thinking")
        return {u.turn for u in thinking if not cast(Thinking, parts[u.parts[0]]).is_needed}

    def _with_all_prose(self, fixed: Selection) -> Draft | None:
        """The fullest plan that keeps all prose, if that leaves enough for the work in hand."""
        limit, options = self._limit, self._options
        base = fixed.copy()
        buy_in_order(base, self.prose.by_voice(with_stale=options.keep_prose), math.inf)
        work = min(WORK_SHARE * limit, self._traffic_limit, self._traffic.size)
        if base.spent + (0 if options.keep_prose else work) > limit:
            return None
        fixed_traffic = self._write(base).traffic_tokens
        # What must stay may take half of the default size, and beyond that comes on top of it.
        traffic_limit = max(self._traffic_limit, fixed_traffic + self._traffic_limit / 2)

        def slack(draft: Draft) -> float:
            return min(limit - draft.tokens, traffic_limit - draft.traffic_tokens)

        everything = 100 * (sum(self._history.piece_tokens) + self._traffic.size + self._overhead)
        room = min(limit - base.spent - self._overhead, traffic_limit - fixed_traffic, everything)
        for keep_thinking in dict.fromkeys([options.keep_thinking, False]):  # prose outranks it

            def attempt(room: float, keep_thinking: bool = keep_thinking) -> Draft:
                selection = base.copy()
                self._traffic.buy(selection, room)
                unspent = limit - selection.spent - self._overhead
                thinking_room = max(unspent, _THINKING_SHARE * room) if room > 0 else 0
                thinking_room = math.inf if keep_thinking else thinking_room
                return self.writer.write(selection, thinking_room, keep_thinking)

            draft = _fullest(attempt, slack, room, refine=self._fills)
            if draft.tokens <= limit:
                return draft
        return None

    def _filled(
        self, fixed: Selection, spend: Callable[[Selection, float], None], room: float
    ) -> Draft:
        def attempt(room: float) -> Draft:
            selection = fixed.copy()
            if room > 0:
                spend(selection, room)
            return self._write(selection)

        return _fullest(attempt, lambda draft: self._limit - draft.tokens, room)

    def _write(self, selection: Selection) -> Draft:
        return self.writer.write(selection, thinking_room=0, keep_thinking=False)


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


def is_named(unit: Unit, keep: tuple[str, ...]) -> bool:
    return any(
        pin_names(pin, unit.number, unit.call_id, unit.tool, target)
        for pin in keep
        for target in {unit.target, unit.path}
    )
