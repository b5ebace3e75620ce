"""What has been bought so far, and about what it costs.

Costs here are close estimates in fractions of a token. The plan is measured exactly once it is
written, and bought again with a corrected budget if it misses.
"""

import copy
import math
from collections.abc import Container, Iterable, Iterator
from typing import Self

import numpy as np

from jevfold.core.costs import HEADER_TOKENS, LABEL_TOKENS, LOG_TOKENS, costs_of
from jevfold.core.history import History, Unit
from jevfold.core.ranking import Span
from jevfold.planner.turns import Turns

_SMALLEST_PURCHASE = 4
_ROWS_PER_STRIDE = 64  # the more rows are bought, the more come at once
_SAID_TOKENS = 2
_LABEL_LINE_TOKENS = 60
_ENDS_WORK = "ends the work before it"


class Selection:
    """Each way to buy takes a `limit` on all that is spent, and says whether it was met."""

    def __init__(self, history: History, turns: Turns, has_logs: bool = True) -> None:
        self.history, self.turns, self.costs = history, turns, costs_of(history)
        self.has_logs = has_logs
        """False where the room is too small for a log in each turn. One note counts what left."""
        self._tokens_before = np.concatenate([[0], np.cumsum(self.costs.rows)])
        self.chosen = bytearray(len(history.rows))
        self.whole: set[int] = set()
        self.reasons: dict[int, str] = {}
        """The units that are shown, in their own place or in a log, and why."""
        self.real: set[int] = set()
        """The calls among them that keep their own place."""
        self.facts: set[str] = set()
        self.spent = 0.0
        self.paid: dict[int, float] = {}
        """For each piece of which something was bought."""
        self.purchases: list[Span] = []
        """In order, so that a preview can say why each passage stays."""

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.chosen, twin.whole, twin.real = self.chosen[:], {*self.whole}, {*self.real}
        twin.reasons, twin.paid, twin.facts = {**self.reasons}, {**self.paid}, {*self.facts}
        twin.purchases = self.purchases[:]
        return twin

    def show(self, unit: Unit, reason: str, limit: float = math.inf, more: float = 0) -> bool:
        """Give a call an entry, or a text its place, and pay `more` on top."""
        if unit.is_text and not self.open(unit, reason, limit - more):
            return False
        if unit.number not in self.reasons:
            if unit.kind == "call":
                more += self.costs.entry[unit.number] + LOG_TOKENS * (not self.has_logs)
            else:
                more += unit.frame_tokens + self.has_logs * (
                    LOG_TOKENS * (unit.number in self.turns.ends_log)
                    + _SAID_TOKENS * (unit.number in self.turns.remarks)
                )
                if not self._end_work(unit, limit - more):
                    return False
        if more > 0 and self.spent + more > limit:
            return False
        self.spent += more
        self.reasons.setdefault(unit.number, reason)
        return True

    def open(self, unit: Unit, reason: str, limit: float = math.inf) -> bool:
        """Keep the unit's place. A call has its whole arguments there, and its results folded."""
        if unit.kind != "call":
            return self.show(unit, reason, limit)
        pieces, tokens = self.history.pieces, self.history.piece_tokens
        small = [
            p
            for p in unit.pieces
            if pieces[p].kind == "argument" or tokens[p] < HEADER_TOKENS or p in self.costs.in_entry
        ]
        is_new = unit.number not in self.real
        if not self._make_real(unit, small, reason, limit):
            return False
        if unit.is_text and is_new:  # its first line says what it is
            first = self.history.rows.first_rows[unit.pieces.start]
            self.buy(Span(first, first + 1, reason), min(limit, self.spent + _LABEL_LINE_TOKENS))
        return True

    def keep(self, unit: Unit, reason: str, limit: float = math.inf) -> bool:
        """Keep the unit as it is."""
        if unit.kind == "call":
            return self._make_real(unit, unit.pieces, reason, limit)
        return self.buy(whole(self.history, unit.pieces.start, reason), limit)

    def cost_of_keeping(self, unit: Unit) -> float:
        return self._cost_as_real(unit, unit.pieces)

    def buy_all(self, spans: Iterable[Span], limit: float) -> None:
        """Buy in order, passing over what does not fit."""
        for span in spans:
            if limit - self.spent < _SMALLEST_PURCHASE:
                return
            self.buy(span, limit)

    def buy(self, span: Span, limit: float) -> bool:
        number = self.history.rows.piece.item(span.start)
        piece = self.history.pieces[number]
        unit = self.history.units[piece.unit]
        if number in self.whole:
            return True
        if unit.kind == "note":
            return False
        is_logged = unit.kind == "call" and unit.number not in self.real and not unit.is_text
        if is_logged and piece.kind == "media":  # a log holds only text
            room = limit - self.history.piece_tokens[number]
            return self.open(unit, span.reason, room) and self.buy(span, limit)
        cost = rest = self._rest_of(number, is_logged)
        if rest and piece.divisible and not span.exact and number != unit.target_piece:
            is_bare = unit.kind != "call" and number not in self.paid
            cost = min(rest, self._cost_of_rows(number, span) + HEADER_TOKENS * is_bare)
        if not self.show(unit, span.reason, limit, cost):
            return False
        self._credit(unit, span.reason)
        self.purchases.append(span)
        self.paid[number] = self.paid.get(number, 0) + cost
        if cost == rest:
            self.whole.add(number)
        else:
            self.chosen[span.start : span.end] = b"\1" * (span.end - span.start)
        return True

    def buy_ends(self, rows: range, reason: str, limit: float) -> None:
        """Buy from both ends towards the middle: two rows of the head for one of the tail."""
        head, tail = rows.start, rows.stop
        most_of_head = most_of_tail = len(rows)
        while head < tail and (most_of_head or most_of_tail):
            at_head, at_tail = head - rows.start, rows.stop - tail
            stride = min(1 + (at_head + at_tail) // _ROWS_PER_STRIDE, tail - head)
            if most_of_head and (at_head <= 2 * at_tail or not most_of_tail):
                stride = min(stride, most_of_head)
                if self.buy(Span(head, head + stride, reason), limit):
                    head += stride
                else:
                    most_of_head = stride // 2
            else:
                stride = min(stride, most_of_tail)
                if self.buy(Span(tail - stride, tail, reason), limit):
                    tail -= stride
                else:
                    most_of_tail = stride // 2

    def runs(self, rows: range) -> Iterator[tuple[int, int]]:
        return runs_in(self.chosen, rows)

    def lacks_answer(self, unit: Unit) -> bool:
        answer = self.turns.answer_to.get(unit.number)
        return self.has_logs and answer is not None and answer.number not in self.reasons

    def _credit(self, unit: Unit, reason: str) -> None:
        """A unit stays for the reason that first bought some of its text."""
        if self.paid.keys().isdisjoint(unit.pieces):
            self.reasons[unit.number] = reason

    def _end_work(self, unit: Unit, limit: float) -> bool:
        """A remark or a real call needs the start of its answer, or a prompt would come next."""
        if not self.lacks_answer(unit):
            return True
        first = self.history.rows.first_rows[self.turns.answer_to[unit.number].pieces.start]
        return self.buy(Span(first, first + 1, _ENDS_WORK), limit)

    def _make_real(self, unit: Unit, pieces: Iterable[int], reason: str, limit: float) -> bool:
        pieces = {*pieces, *self.whole.intersection(unit.pieces)}
        cost = self._cost_as_real(unit, pieces)
        if unit.from_log or (cost > 0 and self.spent + cost > limit):
            return False
        if not self._end_work(unit, limit - cost):
            return False
        self.spent += cost
        self._credit(unit, reason)
        for piece in unit.pieces:
            self.paid[piece] = self._price_as_real(unit, piece, piece in pieces)
        self.purchases += (whole(self.history, p, reason) for p in sorted(pieces - self.whole))
        self.whole |= pieces
        self.real.add(unit.number)
        return True

    def _cost_as_real(self, unit: Unit, whole: Container[int]) -> float:
        cost = sum(
            self._price_as_real(unit, piece, piece in whole) - self.paid.get(piece, 0)
            for piece in unit.pieces
        )
        if unit.number in self.real:
            return cost
        return (
            cost + unit.frame_tokens - self.costs.entry[unit.number] * (unit.number in self.reasons)
        )

    def _price_as_real(self, unit: Unit, piece: int, is_whole: bool) -> float:
        if is_whole:
            return self.history.piece_tokens[piece]
        return self.paid.get(piece, 0) + HEADER_TOKENS * (unit.number not in self.real)

    def _rest_of(self, piece: int, is_logged: bool) -> float:
        price: float = self.history.piece_tokens[piece]
        if is_logged:
            rows, before = self.history.rows_of(piece), self._tokens_before
            price = before.item(rows.stop) - before.item(rows.start)
            is_target = piece == self.history.units[self.history.pieces[piece].unit].target_piece
            price += LABEL_TOKENS * (price > 0 and not is_target)
        return max(0, price - self.paid.get(piece, 0))

    def _cost_of_rows(self, piece: int, span: Span) -> float:
        rows, before = self.history.rows_of(piece), self._tokens_before
        cost: float = before.item(span.end) - before.item(span.start) + LABEL_TOKENS
        around = range(max(span.start - 1, rows.start), min(span.end + 1, rows.stop))
        for start, end in self.runs(around):  # each joins the span, and saves its own label
            paid = before.item(min(end, span.end)) - before.item(max(start, span.start))
            cost -= paid + LABEL_TOKENS
        return cost


def whole(history: History, piece: int, reason: str) -> Span:
    first_rows = history.rows.first_rows
    return Span(first_rows[piece], first_rows[piece + 1], reason, True)


def runs_in(flags: bytes | bytearray, within: range) -> Iterator[tuple[int, int]]:
    """Where each run of ones starts and ends."""
    start = flags.find(1, within.start, within.stop)
    while start >= 0:
        end = flags.find(0, start, within.stop)
        end = within.stop if end < 0 else end
        yield start, end
        start = flags.find(1, end, within.stop)
