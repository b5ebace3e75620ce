"""Spend the room that prose leaves on tool traffic: the newest, traces, floors, then by rank."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from jevfold.core.agents.tools import ToolKind
from jevfold.core.history import History, Unit
from jevfold.core.options import Options
from jevfold.core.ranking import Ranking, Span
from jevfold.planner.floors import floors
from jevfold.planner.focus import focus_spans
from jevfold.planner.prose import whole
from jevfold.planner.selection import Selection
from jevfold.planner.writing import ENTRY_TOKENS, NOTE_TOKENS, SUMMARY_TOKENS

# Shares of the room. Each is a most: what a step leaves unspent goes to the judge's ranking.
UNREAD_SHARE = 0.35
UNREAD_EXCERPT_SHARE = 0.15
RECALLED_SHARE = 0.9
RECENT_SHARE = 0.15
FOCUS_SHARE = 0.5
TARGETS_SHARE = 0.02
_TRACE_SHARE = 0.2
_TRACE_SHARE_OF_SMALL_ROOM = 0.8
_SMALL_ROOM = 5000


class TrafficBuyer:
    def __init__(
        self, history: History, units: Sequence[Unit], ranking: Ranking, options: Options
    ) -> None:
        self._history, self._units, self._ranking, self._options = history, units, ranking, options
        self._floors = floors(history)
        recent_from = history.last_turn - options.recent_turns
        self._recent = [unit for unit in reversed(history.calls) if unit.last_turn > recent_from]

    def buy(self, selection: Selection, room: float, cutoff: int | None) -> None:
        """With a `cutoff`, keep only so many of the judge's spans; else fill the room."""
        limit = selection.spent + room

        def share(fraction: float) -> float:
            return min(limit, selection.spent + fraction * room)

        self._buy_unread(selection, room, limit)
        self._buy_traces(selection, limit)
        for fraction, spans in self._floors:
            selection.buy_all(spans, share(fraction))
        recent_limit = share(RECENT_SHARE)
        if selection.spent + sum(map(selection.cost_of_keeping, self._recent)) <= recent_limit:
            for unit in self._recent:
                selection.keep(unit, "recent")
        if self._options.focus:
            selection.buy_all(self._focused, share(FOCUS_SHARE))
        self._name_targets(selection, share(TARGETS_SHARE if cutoff is None else 1))
        selection.buy_all(self._ranking.spans[:cutoff], limit)
        if cutoff is None:
            self._fill(selection, limit)

    def hold_unread(self, selection: Selection, room: float) -> None:
        """Spend up to all of the room on results that the model has yet to read."""
        self._buy_unread(selection, room / UNREAD_SHARE, selection.spent + room)

    @cached_property
    def _focused(self) -> list[Span]:
        return list(focus_spans(self._history, self._options.focus or "", self._ranking.spans))

    def _buy_unread(self, selection: Selection, room: float, limit: float) -> None:
        """Whole if they fit their share. Folding what was just recalled would only loop."""
        history, start = self._history, selection.spent
        for unit in sorted(history.unread_calls, key=selection.cost_of_keeping):
            fraction = RECALLED_SHARE if unit.tool_kind is ToolKind.RECALL else UNREAD_SHARE
            most = min(limit, start + fraction * room)
            if selection.spent + selection.cost_of_keeping(unit) <= most:
                selection.keep(unit, "not read yet")
        cut = [
            piece
            for unit in history.unread_calls
            for piece in history.pieces_of(unit, "result")
            if piece not in selection.whole or unit.number not in selection.reasons
        ]
        ranked: dict[int, list[Span]] = {piece: [] for piece in cut}
        for span in self._ranking.spans if cut else ():
            ranked.get(history.rows.piece.item(span.start), []).append(span)
        for piece in cut:
            is_recall = history.units[history.pieces[piece].unit].tool_kind is ToolKind.RECALL
            fraction = RECALLED_SHARE if is_recall else UNREAD_EXCERPT_SHARE
            most = min(limit, selection.spent + fraction * room / len(cut))
            rows = history.rows_of(piece)
            selection.buy(Span(rows.start, rows.start + 1, "not read yet"), limit)
            selection.buy(Span(rows.stop - 1, rows.stop, "not read yet"), most)
            selection.buy_all(ranked[piece], most)
            selection.buy_ends(rows, "not read yet", most)

    def _buy_traces(self, selection: Selection, limit: float) -> None:
        """A note for each run of dropped calls, from the newest back to where the share ends."""
        room = limit - selection.spent
        allowed = max(_TRACE_SHARE * room, _TRACE_SHARE_OF_SMALL_ROOM * min(room, _SMALL_ROOM))
        most = selection.spent + allowed
        in_run = False
        for unit in reversed(self._units):
            if unit.number in selection.reasons:
                in_run = False
            elif unit.kind == "note":
                if selection.spent + unit.tokens > most:
                    return
                selection.keep(unit, "the trace of earlier calls")
                in_run = False
            else:
                cost = ENTRY_TOKENS + (0 if in_run else NOTE_TOKENS)
                if selection.spent + cost > most:
                    return
                selection.spent += cost
                in_run = True
            selection.itemised_from = unit.number
        selection.spent -= SUMMARY_TOKENS  # set aside in case it was needed

    def _name_targets(self, selection: Selection, limit: float) -> None:
        """Failures first, so that they are not tried again; then each target once, newest first."""
        named: set[str] = set()
        for unit in sorted(self._history.calls, key=lambda unit: (not unit.failed, -unit.number)):
            if limit - selection.spent < ENTRY_TOKENS:
                return
            if unit.target not in named or self._ranking.cutoff is not None:
                selection.name_target(unit, limit)
                named.add(unit.target)

    def _fill(self, selection: Selection, limit: float) -> None:
        """What no judge asked for comes back last: newest first, repeats and images after all."""
        history = self._history
        for piece in self._by_last_resort():
            if limit - selection.spent < NOTE_TOKENS:
                return
            span = whole(history, piece, "there was room")
            if not selection.buy(span, limit) and history.pieces[piece].divisible:
                selection.buy_ends(range(span.start, span.end), span.reason, limit)

    def _by_last_resort(self) -> Iterator[int]:
        seen: set[str] = set()
        last: list[int] = []
        for unit in reversed(self._units):
            for number in unit.pieces:
                piece = self._history.pieces[number]
                if piece.kind == "media" or piece.text in seen:
                    last.append(number)
                else:
                    seen.add(piece.text)
                    yield number
        yield from last
