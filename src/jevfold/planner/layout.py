"""Decide where the logs and notes stand, so that roles still alternate.

The calls and remarks between two things that stay become one log, in the place of the last of
those calls. If an answer has left, its work joins the next log, because strict servers refuse a
prompt straight after a result. A note in the user's role stands only where one of the user's turns
would otherwise be missing.
"""

from dataclasses import dataclass
from itertools import takewhile

from jevfold.core.history import Unit
from jevfold.core.promises import Promise, upholds
from jevfold.core.view import Call
from jevfold.planner.selection import Selection
from jevfold.planner.turns import Turn


@dataclass
class Group:
    """The units that one log or note stands for."""

    units: list[Unit]
    part: int
    """Its key in the edits."""
    is_log: bool


@upholds(Promise.VALID, Promise.EVIDENCE_STAYS)
def lay_out(selection: Selection) -> tuple[list[Unit], list[Group]]:
    """The units that keep their own place, and groups of all the others but thinking."""
    layout = _Layout(selection)
    for turn in selection.turns.all:
        (layout.add_reply if turn.is_reply else layout.add_users_turn)(turn)
    layout.finish()
    return layout.in_place, layout.groups


class _Layout:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.in_place: list[Unit] = []
        self.groups: list[Group] = []
        self._waiting: list[Unit] = []
        self._has_work = False
        """Whether what is waiting needs a log of its own. If not, any log can take it."""
        self._call: int | None = None
        """The newest call that left since anything stayed."""
        self._users_part = 0
        self._awaits_user = True
        self._gap: int | None = None
        """The first part of a user's turn that is missing."""

    def add_reply(self, turn: Turn) -> None:
        selection = self._selection
        staying = [unit for unit in turn.units if self._needs_its_place(unit)]
        if not staying:
            for unit in turn.units:
                self._leave(unit)
            return
        self._close()
        self._fill_gap(is_needed=selection.has_logs or not self.in_place)
        for unit in turn.units:
            is_text = unit.kind == "assistant" and not unit.from_log
            if is_text and selection.has_logs and self._is_blank(unit):
                selection.keep(unit, "its reply stays")
            if self._needs_its_place(unit) or (is_text and unit.number in selection.reasons):
                self.in_place.append(unit)
            else:
                self._leave(unit)
        has_results = self._has_work or any(unit.kind == "call" for unit in staying)
        self._close()
        self._awaits_user = not has_results
        self._gap = turn.units[-1].parts[-1] if turn.has_call and not has_results else None

    def add_users_turn(self, turn: Turn) -> None:
        staying = [unit for unit in turn.units if self._needs_its_place(unit)]
        if staying and turn.follows_results:
            self._close()
        self._users_part = turn.units[-1].parts[0]
        for unit in turn.units:
            (self.in_place.append if self._needs_its_place(unit) else self._leave)(unit)
        if staying:
            self._call = None
        # A host may send what it pins in the system's role, so that cannot open a conversation.
        is_opening = turn is self._selection.turns.all[0] and len(staying) < len(turn.units)
        if any(u.kind != "opaque" and not (is_opening and _is_hosts_own(u)) for u in staying):
            self._awaits_user, self._gap = False, None
        elif staying and not turn.follows_results:  # whose turn it is cannot be told
            self._awaits_user = True
        if self._awaits_user and self._gap is None and len(staying) < len(turn.units):
            self._gap = turn.units[0].parts[0]

    def finish(self) -> None:
        self._close()
        self._fill_gap(is_needed=True)
        rest = [unit for unit in self._waiting if unit.merged or unit.kind != "note"]
        if self.groups:
            self.groups[-1].units += self._waiting
        elif rest:
            prompts = (
                u.parts[0] for t in self._selection.turns.all if not t.is_reply for u in t.units
            )
            before = (part for part in prompts if part <= rest[0].parts[0])
            self.groups.append(Group(self._waiting, max(before, default=rest[0].parts[0]), False))

    def _needs_its_place(self, unit: Unit) -> bool:
        selection, number = self._selection, unit.number
        if unit.kind == "call":
            return number in selection.real
        if unit.from_log or number not in selection.reasons:
            return False
        is_remark = selection.has_logs and number in selection.turns.remarks
        return unit.pinned or unit.anchored or not is_remark

    def _is_blank(self, unit: Unit) -> bool:
        return not self._selection.history.pieces[unit.pieces.start].text.strip()

    def _leave(self, unit: Unit) -> None:
        selection = self._selection
        self._waiting.append(unit)
        if isinstance(selection.history.parts[unit.parts[0]], Call):
            self._call = unit.parts[0]
        if not self._has_work:
            is_shown = unit.number in selection.reasons
            self._has_work = is_shown or (selection.has_logs and self._is_work(unit))

    def _close(self) -> None:
        if self._has_work:
            self._fill_gap(is_needed=True)
            part = self._users_part if self._call is None else self._call
            self.groups.append(Group(self._waiting, part, True))
            self._waiting, self._has_work, self._awaits_user = [], False, False
        self._call = None

    def _fill_gap(self, is_needed: bool) -> None:
        if is_needed and self._gap is not None:
            count = len(self._waiting)
            if self._has_work:
                count = len(list(takewhile(self._fits_a_note, self._waiting)))
            self.groups.append(Group(self._waiting[:count], self._gap, False))
            del self._waiting[:count]
        self._gap = None

    def _fits_a_note(self, unit: Unit) -> bool:
        return unit.number not in self._selection.reasons and not self._is_work(unit)

    def _is_work(self, unit: Unit) -> bool:
        is_call = unit.kind == "call" and not unit.is_text
        return is_call or isinstance(self._selection.history.parts[unit.parts[0]], Call)


def _is_hosts_own(unit: Unit) -> bool:
    return unit.kind == "host" and unit.pinned
