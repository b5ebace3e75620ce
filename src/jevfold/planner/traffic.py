"""Spend a room on tool traffic: unread results, the newest entries, floors, then by rank."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

from jevfold.core.agents.tools import ToolKind
from jevfold.core.costs import CHARS_PER_TOKEN, LOG_TOKENS, NEWEST_ENTRIES
from jevfold.core.history import TRAFFIC_KINDS, History, Unit
from jevfold.core.options import Options
from jevfold.core.ranking import Ranking, Span
from jevfold.planner.floors import floors
from jevfold.planner.focus import focus_spans
from jevfold.planner.selection import Selection, whole
from jevfold.planner.status import Status

# Shares of the room. Each is a most: what a step leaves unspent goes to the judge's ranking.
UNREAD_SHARE = 0.3
UNREAD_EXCERPT_SHARE = 0.15
RECALLED_SHARE = 0.9
NEWEST_SHARE = 0.6
NEWEST_SHARE_BESIDE_PROSE = 0.05  # `keep_prose` leaves the choice of calls to the judge
RUNNING_SHARE = 0.1
FACTS_SHARE = 0.25
RECENT_SHARE = 0.1
FOCUS_SHARE = 0.5
ENTRIES_SHARE, ENTRIES_SHARE_OF_TARGET = 0.7, 0.2
OLD_ENTRIES_SHARE = 0.1
RECENT_ENTRIES = 150
_LARGEST_ROOM_FOR_ENTRIES = 60_000
_ROOM_FOR_PASSAGES = 20_000
_PLAIN_CALL_TOKENS = 150
_SMALLEST_PASSAGE = 16


def _keep_real(selection: Selection, unit: Unit, reason: str, limit: float) -> bool:
    if selection.lacks_answer(unit):
        return False
    if selection.keep(unit, reason, limit):
        return True
    most = min(limit, selection.spent + _PLAIN_CALL_TOKENS)
    is_command = unit.tool_kind is ToolKind.SHELL or unit.failed
    return unit.number in selection.real or (not is_command and selection.open(unit, reason, most))


class TrafficBuyer:
    def __init__(
        self, history: History, status: Status, ranking: Ranking, options: Options
    ) -> None:
        self._history, self._status, self._options = history, status, options
        self._cutoff = None if options.target_tokens else ranking.cutoff
        self._spans = ranking.spans[: self._cutoff]
        self._floors = floors(history, status, self._spans)
        traffic = (unit for unit in history.units if unit.kind in TRAFFIC_KINDS)
        self.size = sum(map(history.size_unfolded, traffic))
        """The most that could be spent."""

    def buy(self, selection: Selection, room: float) -> None:
        """Fill the room, unless the judge has a cut-off and there is no target."""
        if room <= 0:
            return
        limit, options = selection.spent + room, self._options

        def share(fraction: float) -> float:
            return min(limit, selection.spent + fraction * room)

        self._buy_unread(selection, room, limit)
        self.name_calls(
            selection,
            NEWEST_ENTRIES,
            share(NEWEST_SHARE_BESIDE_PROSE if options.keep_prose else NEWEST_SHARE),
        )
        most = share(RUNNING_SHARE)
        for number in self._status.running:
            selection.show(self._history.units[number], "still running", most)
        self._buy_facts(selection, share(FACTS_SHARE))
        for fraction, spans in self._floors:
            selection.buy_all(spans, share(fraction))
        self._keep_replies(selection, options.recent_turns, "recent", share(RECENT_SHARE))
        if options.focus:
            selection.buy_all(self._focused, share(FOCUS_SHARE))
        scale = min(1, _LARGEST_ROOM_FOR_ENTRIES / room)
        if options.target_tokens:
            beyond = max(0, 1 - _ROOM_FOR_PASSAGES / room)
            self.name_calls(selection, RECENT_ENTRIES, share(ENTRIES_SHARE_OF_TARGET * beyond))
        else:
            self.name_calls(selection, RECENT_ENTRIES, share(ENTRIES_SHARE * scale))
            self.name_calls(selection, math.inf, share(OLD_ENTRIES_SHARE * scale))
        for unit, wished in self._wishes:
            may_stay = unit and not selection.lacks_answer(unit)
            if not (unit and may_stay and selection.keep(unit, wished[0].reason, limit)):
                selection.buy_all(wished, limit)
        if self._cutoff is None:
            self._fill(selection, limit)

    def hold_unread(self, selection: Selection, room: float, limit: float | None = None) -> None:
        """Spend up to the room on results not read yet, and up to `limit` on their calls."""
        self._buy_unread(selection, room / UNREAD_SHARE, limit or selection.spent + room)

    def name_calls(self, selection: Selection, count: float, limit: float) -> None:
        """Give the newest calls an entry each, with no gap."""
        for at, unit in enumerate(reversed(self._history.calls)):
            if at >= count or not selection.show(unit, "one of the newest calls", limit):
                return

    @cached_property
    def _focused(self) -> list[Span]:
        return list(focus_spans(self._history, self._options.focus or "", self._spans))

    @cached_property
    def _wishes(self) -> list[tuple[Unit | None, Sequence[Span]]]:
        """The judge's spans in runs, each with its call if it asks for all of that."""
        if not any(span.exact for span in self._spans):
            return [(None, self._spans)]
        history, piece_of = self._history, self._history.rows.piece.item
        wishes: list[tuple[Unit | None, Sequence[Span]]] = []
        for number, run in groupby(self._spans, lambda s: history.pieces[piece_of(s.start)].unit):
            unit, spans = history.units[number], list(run)
            is_whole = {piece_of(span.start) for span in spans if span.exact} == {*unit.pieces}
            wishes.append((unit if is_whole else None, spans))
        return wishes

    def _buy_unread(self, selection: Selection, room: float, limit: float) -> None:
        """Whole if they fit their share. Folding what was just recalled would only loop."""
        history, start, reason = self._history, selection.spent, "not read yet"
        for unit in sorted(history.unread_calls, key=selection.cost_of_keeping):
            fraction = RECALLED_SHARE if unit.tool_kind is ToolKind.RECALL else UNREAD_SHARE
            selection.keep(unit, reason, min(limit, start + fraction * room))
        for unit in history.unread_calls:
            most = selection.spent + max(UNREAD_EXCERPT_SHARE * room, _PLAIN_CALL_TOKENS)
            selection.open(unit, reason, min(limit, most))
        results = (p for unit in history.unread_calls for p in history.pieces_of(unit, "result"))
        cut = [piece for piece in results if room and piece not in selection.whole]
        ranked: dict[int, list[Span]] = {piece: [] for piece in cut}
        for span in self._spans if cut else ():
            ranked.get(history.rows.piece.item(span.start), []).append(span)
        for piece in cut:
            is_recall = history.units[history.pieces[piece].unit].tool_kind is ToolKind.RECALL
            fraction = RECALLED_SHARE if is_recall else UNREAD_EXCERPT_SHARE
            most = selection.spent + fraction * room / len(cut) - selection.paid.get(piece, 0)
            most, rows = min(limit, most), history.rows_of(piece)
            selection.buy(Span(rows.start, min(rows.start + 2, rows.stop), reason), limit)
            selection.buy(Span(max(rows.start, rows.stop - 2), rows.stop, reason), most)
            selection.buy_all(ranked[piece], most)
            selection.buy_ends(rows, reason, most)

    def _buy_facts(self, selection: Selection, limit: float) -> None:
        """Files first, as there are fewer of them. One that an entry names costs nothing."""
        root, facts = selection.costs.root, self._status.facts
        selection.facts.update(
            facts[number][0] for number in facts.keys() & selection.reasons.keys()
        )
        newest_first = dict.fromkeys(fact for told in facts.values() for fact in told)
        for fact in sorted(newest_first, key=lambda fact: not fact.startswith("changed")):
            cost = 1 + len(fact.partition(" ")[2].removeprefix(root)) / CHARS_PER_TOKEN
            if (
                selection.has_logs
                and fact not in selection.facts
                and selection.spent + cost <= limit
            ):
                selection.spent += cost
                selection.facts.add(fact)

    def _keep_replies(self, selection: Selection, turns: float, reason: str, limit: float) -> None:
        """Keep the newest replies' calls real, back to the first reply that does not fit.

        A command stays only with its whole output, because an entry would tell how it went.
        """
        history = self._history
        for _, group in groupby(reversed(history.calls), lambda unit: unit.turn):
            calls = list(group)
            if calls[0].from_log or calls[0].last_turn <= history.last_turn - turns:
                return
            least = sum(min(selection.cost_of_keeping(u), _PLAIN_CALL_TOKENS) for u in calls)
            if selection.spent + least > limit:
                return
            if not all(_keep_real(selection, unit, reason, limit) for unit in calls):
                return

    def _fill(self, selection: Selection, limit: float) -> None:
        """What no judge asked for comes back last: newest first, repeats and images after all."""
        history, reason = self._history, "there was room"
        self.name_calls(selection, math.inf, limit)
        for piece in self._by_last_resort():
            if limit - selection.spent < _SMALLEST_PASSAGE + LOG_TOKENS / 2:
                return
            span = whole(history, piece, reason)
            if not selection.buy(span, limit) and history.pieces[piece].divisible:
                selection.buy_ends(range(span.start, span.end), reason, limit)
        self._keep_replies(selection, math.inf, reason, limit)

    def _by_last_resort(self) -> Iterator[int]:
        seen: set[str] = set()
        last: list[int] = []
        for unit in reversed(self._history.units):
            for number in unit.pieces if unit.kind in ("call", "media") else ():
                piece = self._history.pieces[number]
                if piece.kind == "media" or piece.text in seen:
                    last.append(number)
                else:
                    seen.add(piece.text)
                    yield number
        yield from last
