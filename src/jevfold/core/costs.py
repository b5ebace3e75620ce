"""About what it costs to show things in a log, in tokens. Judges and the planner share it."""

import weakref
from functools import cached_property

import numpy as np

from jevfold.core.agents.results import todo_lines
from jevfold.core.agents.tools import TODO_LIST_KEYS, ToolKind
from jevfold.core.call_names import call_name, common_folder
from jevfold.core.history import History, Unit
from jevfold.core.markers import BULLET
from jevfold.core.text.rows import Bools, Reals
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN
from jevfold.core.withheld import withheld_rows

MARKER_TOKENS = 18
HEADER_TOKENS = 22
"""The marker that opens a folded text, with its count of lines."""
LABEL_TOKENS = 6
LOG_TOKENS = 72
"""A log's call and header."""
CHARS_PER_TOKEN = 2.6
"""In paths and commands."""
SHORT_CHARS = 200
"""An entry shows an output of this length whole, and a listing such an argument."""
NEWEST_ENTRIES = 20
"""So many of the newest calls get an entry before any passage is shown."""
CHANGES = (ToolKind.EDIT, ToolKind.WRITE)
_BARE_ENTRY_TOKENS = 3
_VERDICT_TOKENS = 12


class Costs:
    """Estimates. A plan is measured exactly once it is written."""

    def __init__(self, history: History) -> None:
        self._history: History = weakref.proxy(history)  # a cycle would keep it all in memory
        self.root = common_folder(history)
        """The folder that entries leave out of paths, or nothing."""
        self.names = {unit.number: call_name(unit, history, self.root) for unit in history.calls}
        self.in_entry: set[int] = set()
        """The pieces that an entry shows whole anyway: a short name, a short output."""
        self._receipts: list[int] = []
        self._shares: dict[int, float] = {}
        self.entry = [self._entry(u) if u.kind == "call" else 0 for u in history.units]

    @cached_property
    def withheld(self) -> Bools:
        withheld = withheld_rows(self._history)
        withheld[self._history.rows.first_row[self._receipts]] = True
        return withheld

    @cached_property
    def rows(self) -> Reals:
        """What each row adds to its call's entry."""
        rows = self._history.rows
        share = np.ones(len(self._history.pieces))
        share[list(self._shares)] = list(self._shares.values())
        share[list(self.in_entry)] = 0
        tokens: Reals = rows.weight * share[rows.piece] * ~self.withheld / WEIGHT_PER_TOKEN
        return tokens

    def _entry(self, unit: Unit) -> float:
        history, name = self._history, self.names[unit.number]
        cost = _BARE_ENTRY_TOKENS + (len(unit.tool) + len(name)) / CHARS_PER_TOKEN
        if unit.target_piece >= 0:
            self._shares[unit.target_piece] = max(0.1, 1 - len(name) / len(unit.target))
            if unit.target in name:
                self.in_entry.add(unit.target_piece)
        is_told, markers = not is_receipt(unit), set[str]()
        for number in unit.pieces:
            piece = history.pieces[number]
            if piece.kind == "argument":
                if len(piece.text) > SHORT_CHARS or unit.tool_kind in CHANGES:
                    markers.add("input")
                if piece.name in TODO_LIST_KEYS and (todos := todo_lines(piece.value)):
                    self._shares[number] = len("".join(todos)) / len(piece.text)
            elif not is_told:
                self._receipts += [number] * (piece.kind == "result" and "\n" not in piece.text)
            elif piece.kind == "result" and _can_stand_whole(piece.text):
                self.in_entry.add(number)
                cost += history.piece_tokens[number]
            else:
                markers.add("output")
                cost += _VERDICT_TOKENS * (unit.tool_kind is ToolKind.SHELL or unit.failed)
        return cost + MARKER_TOKENS * len(markers)


def costs_of(history: History) -> Costs:
    """Worked out once for each history."""
    if history.costs is None:
        history.costs = Costs(history)
    costs: Costs = history.costs
    return costs


def is_receipt(unit: Unit) -> bool:
    """Whether the call's result says only that all went well."""
    return unit.tool_kind in (*CHANGES, ToolKind.TODO) and not unit.failed and not unit.script


def _can_stand_whole(output: str) -> bool:
    return len(output) <= SHORT_CHARS and BULLET.strip() not in output
