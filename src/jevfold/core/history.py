"""A conversation as judges and the planner see it: units, their pieces, and the pieces' rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from jevfold.core.agents.tools import ToolKind
from jevfold.core.listing import Listed
from jevfold.core.original import OriginalKind
from jevfold.core.plan import UnitKind
from jevfold.core.text.declarations import Declarations, find_declarations
from jevfold.core.text.rows import Ints, Rows
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN
from jevfold.core.text.words import Words
from jevfold.core.view import Part

PROSE_KINDS = ("typed", "instructions", "assistant", "host")
TRAFFIC_KINDS = ("call", "media", "note")
_NEWEST_BYTES = 6_000_000


@dataclass(slots=True)
class Piece:
    """One text of a unit, as it was before any fold: an argument, a result, a piece of prose."""

    unit: int
    part: int
    kind: OriginalKind
    name: str
    text: str
    """The JSON of an argument that is no string. Empty for media."""
    value: Any = None
    """The argument or the media block itself."""
    divisible: bool = True
    refolds: str | None = None
    """If the text is a fold whose original is out of reach: the id that it names."""
    hidden_tokens: int = 0
    as_given: str | None = None
    """A result in JSON, of which `text` is the layout in lines."""

    @property
    def original(self) -> str:
        return self.text if self.as_given is None else self.as_given


@dataclass(slots=True)
class Unit:
    """What is decided on as one: a prompt, a piece of prose, a call with its results."""

    number: int
    kind: UnitKind
    turn: int
    last_turn: int
    """Turns count as they did before any log took the place of many."""
    parts: list[int]
    anchored: bool = False
    pinned: bool = False
    pieces: range = range(0)
    frame_tokens: int = 0
    tokens: int = 0
    """Its size in the input, where it may already be folded."""
    was_folded: bool = False
    call_id: str = ""
    tool: str = ""
    tool_kind: ToolKind = ToolKind.OTHER
    path: str = ""
    """The file that a call acts on, by a named tool, a shell or a patch; of several, the first."""
    script: str = ""
    """What a call hands to a shell, whatever its `tool_kind`."""
    target: str = ""
    target_piece: int = -1
    failed: bool = False
    is_text: bool = False
    """A result that came as text in the user's role. It is folded there, and has no entry."""
    from_log: bool = False
    """It was read back from a log or a note, whose `parts` it shares."""
    has_ended: bool = False
    """The job or task that it began was known to be over when it was logged."""
    merged: Sequence[Listed] = ()
    """For a unit of the kind "note": the calls and texts that are only counted by now."""


@dataclass
class History:
    parts: Sequence[Part]
    units: list[Unit]
    pieces: list[Piece]
    rows: Rows
    is_settled: bool = False
    """Whether no call has come since the last compaction."""
    costs: Any = field(default=None, repr=False)
    """Kept here by `costs_of`."""

    @cached_property
    def calls(self) -> list[Unit]:
        return [unit for unit in self.units if unit.kind == "call"]

    @cached_property
    def unread_calls(self) -> list[Unit]:
        """Those whose results came after the model last spoke, newest first."""
        spoken = (
            u.turn
            for u in reversed(self.units)
            if u.kind in ("call", "assistant") and not u.is_text
        )
        last_response = next(spoken, 0)
        calls = reversed(self.calls)
        return [unit for unit in calls if unit.last_turn > last_response and not unit.from_log]

    @cached_property
    def last_turn(self) -> int:
        return max((unit.last_turn for unit in self.units), default=0)

    @cached_property
    def newest_call(self) -> str:
        """Its number among all calls and its id, also if only a listing still has it."""
        ids: list[str] = []
        for unit in self.units:
            ids += [str(item.fields["id"]) for item in unit.merged if item.kind == "call"]
            ids += [unit.call_id] * (unit.kind == "call")
        return f"{len(ids)} {ids[-1]}" if ids else ""

    @cached_property
    def piece_tokens(self) -> list[int]:
        tokens = -(-self.rows.piece_weight // WEIGHT_PER_TOKEN)
        return [
            (count if piece.text else 0) + piece.hidden_tokens
            for piece, count in zip(self.pieces, tokens.tolist(), strict=True)
        ]

    @cached_property
    def unit_of_piece(self) -> Ints:
        return np.array([piece.unit for piece in self.pieces], np.intp)

    @cached_property
    def words(self) -> Words:
        return Words(self.rows)

    @cached_property
    def declarations(self) -> Declarations:
        return find_declarations(self.rows, self.words)

    @cached_property
    def traffic_tokens(self) -> int:
        return sum(unit.tokens for unit in self.units if unit.kind in TRAFFIC_KINDS)

    @cached_property
    def traffic_unfolded(self) -> int:
        """What the tool traffic would come to, had nothing ever left."""
        traffic = [unit for unit in self.units if unit.kind in TRAFFIC_KINDS]
        merged = sum(item.fields.get("tokens", 0) for unit in traffic for item in unit.merged)
        return int(merged) + sum(map(self.size_unfolded, traffic))

    @property
    def newest(self) -> "History":
        """Its last 6 MB or so, for work whose memory would otherwise grow with every word.

        Units, pieces and rows are numbered from 0. Usually it is the history itself.
        """
        return self._without_oldest or self

    @cached_property
    def _without_oldest(self) -> "History | None":
        rows = self.rows
        row = int(rows.start.searchsorted(len(rows.data) - _NEWEST_BYTES))
        first = self.pieces[rows.piece[min(row, len(rows) - 1)]].unit if row else 0
        if not first:
            return None
        start = self.units[first].pieces.start
        units = [
            replace(
                unit,
                number=unit.number - first,
                pieces=range(unit.pieces.start - start, unit.pieces.stop - start),
                target_piece=max(-1, unit.target_piece - start),
            )
            for unit in self.units[first:]
        ]
        pieces = [replace(piece, unit=piece.unit - first) for piece in self.pieces[start:]]
        return History(self.parts, units, pieces, rows.since(start))

    def size_unfolded(self, unit: Unit) -> int:
        return unit.frame_tokens + sum(self.piece_tokens[unit.pieces.start : unit.pieces.stop])

    def pieces_of(self, unit: Unit, kind: OriginalKind) -> list[int]:
        return [piece for piece in unit.pieces if self.pieces[piece].kind == kind]

    def text_of(self, unit: Unit, kind: OriginalKind) -> str:
        """The first of its pieces of this kind, or nothing."""
        for at in unit.pieces:
            if self.pieces[at].kind == kind:
                return self.pieces[at].text
        return ""

    def argument(self, unit: Unit, keys: Sequence[str]) -> str:
        """The text of the call's first argument with one of these names, or nothing."""
        return next(
            (self.pieces[at].text for at in unit.pieces if self.pieces[at].name in keys), ""
        )

    def rows_of(self, piece: int) -> range:
        return range(self.rows.first_rows[piece], self.rows.first_rows[piece + 1])
