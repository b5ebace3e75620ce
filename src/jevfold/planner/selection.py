"""What has been bought so far, and about what it costs.

Costs here are close estimates in fractions of a token. The plan is measured exactly once it is
written, and bought again with a corrected budget if it misses.
"""

import copy
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from jevfold.core.costs import HEADER_TOKENS, LABEL_TOKENS, Shells
from jevfold.core.history import History, Unit
from jevfold.core.ranking import Span
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN, estimate_tokens

_SMALLEST_PURCHASE = 4
_ROWS_PER_STRIDE = 64  # the more rows are bought, the more come at once


class Selection:
    def __init__(self, history: History, shells: Shells) -> None:
        self.history, self.shells = history, shells
        rows = history.rows
        self._tokens_before = np.concatenate([[0], np.cumsum(rows.weight)]) / WEIGHT_PER_TOKEN
        self.chosen = bytearray(len(rows))
        self.whole: set[int] = set(shells.whole_pieces)
        self.reasons: dict[int, str] = {}
        """The units that stay, and why."""
        self.listed: set[int] = set()
        """Dropped calls whose ledger entry names their target."""
        self.itemised_from = len(history.units)
        """Units before this one that are dropped share one note."""
        self.spent = 0.0
        self._fold_tokens: dict[int, float] = {}

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.chosen, twin.whole, twin.listed = self.chosen[:], {*self.whole}, {*self.listed}
        twin.reasons, twin._fold_tokens = {**self.reasons}, {**self._fold_tokens}
        return twin

    def open(self, unit: Unit, reason: str) -> None:
        """Keep the unit's place, whatever it costs."""
        self.spent += self._opening_cost(unit)
        self.reasons.setdefault(unit.number, reason)

    def keep(self, unit: Unit, reason: str) -> None:
        """Keep the unit as it is, whatever it costs."""
        self.spent += self.cost_of_keeping(unit)
        self.reasons.setdefault(unit.number, reason)
        self.whole.update(unit.pieces)

    def cost_of_keeping(self, unit: Unit) -> float:
        return self._opening_cost(unit) + sum(map(self._rest_of, unit.pieces))

    def buy_all(self, spans: Iterable[Span], limit: float) -> None:
        """Buy in order, passing over what does not fit."""
        for span in spans:
            if limit - self.spent < _SMALLEST_PURCHASE:
                return
            self.buy(span, limit)

    def buy(self, span: Span, limit: float) -> bool:
        """Whether the span is now kept, with no more than `limit` spent in all."""
        number = int(self.history.rows.piece[span.start])
        piece = self.history.pieces[number]
        unit = self.history.units[piece.unit]
        if number == unit.target_piece and not span.exact and unit.number not in self.reasons:
            return self.name_target(unit, limit)
        rest = self._rest_of(number)
        cost = rest
        if rest and piece.divisible and not span.exact:
            cost = min(rest, self._cost_of_rows(number, span))
        total = cost + self._opening_cost(unit)
        if total and self.spent + total > limit:
            return False
        self.spent += total
        self.reasons.setdefault(unit.number, span.reason)
        if cost == rest:
            self.whole.add(number)
        else:
            self._fold_tokens[number] = self._fold_tokens.get(number, 0) + cost
            self.chosen[span.start : span.end] = b"\1" * (span.end - span.start)
        return True

    def name_target(self, unit: Unit, limit: float) -> bool:
        if unit.number in self.listed or unit.number in self.reasons:
            return True
        if not unit.target or unit.number < self.itemised_from:
            return False
        cost = self._target_tokens(unit)
        if self.spent + cost > limit:
            return False
        self.spent += cost
        self.listed.add(unit.number)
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
        """The runs of chosen rows."""
        start = self.chosen.find(1, rows.start, rows.stop)
        while start >= 0:
            end = self.chosen.find(0, start, rows.stop)
            end = rows.stop if end < 0 else end
            yield start, end
            start = self.chosen.find(1, end, rows.stop)

    def _opening_cost(self, unit: Unit) -> float:
        if unit.number in self.reasons:
            return 0
        refund = self._target_tokens(unit) if unit.number in self.listed else 0
        return self.shells.unit_tokens[unit.number] - refund

    def _target_tokens(self, unit: Unit) -> int:
        if unit.target_piece < 0:  # a path inside a patch or a script
            return estimate_tokens(unit.target)
        return self.history.piece_tokens[unit.target_piece]

    def _rest_of(self, piece: int) -> float:
        if piece in self.whole:
            return 0
        paid = self.shells.piece_tokens[piece] + self._fold_tokens.get(piece, 0)
        return max(0, self.history.piece_tokens[piece] - paid)

    def _cost_of_rows(self, piece: int, span: Span) -> float:
        rows, before = self.history.rows_of(piece), self._tokens_before
        cost: float = before.item(span.end) - before.item(span.start) + LABEL_TOKENS
        if piece not in self._fold_tokens:
            return cost + HEADER_TOKENS * (self.history.pieces[piece].kind == "argument")
        around = range(max(span.start - 1, rows.start), min(span.end + 1, rows.stop))
        for start, end in self.runs(around):  # each joins the span, and saves its own label
            paid = before.item(min(end, span.end)) - before.item(max(start, span.start))
            cost -= paid + LABEL_TOKENS
        return cost
