"""A plan is plain data: the edits to make, the originals to archive, and the reasons."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from jevfold.core.original import Original
from jevfold.core.view import Edits

Action = Literal["keep", "fold", "drop"]
UnitKind = Literal[
    "typed", "instructions", "assistant", "host", "call", "thinking", "media", "note", "opaque"
]


class Excerpt(NamedTuple):
    """What became of one text of a unit: an argument, a result, a piece of prose."""

    name: str
    """The argument's name, or "result", "text", "thinking" or the kind of media."""
    original: str
    shown: str
    """What the model will see of it."""
    id: str | None = None
    """Set if it was archived under its own id."""
    first_line: int = 1
    kept: tuple[tuple[int, int], ...] = ()
    """The first and last line of each passage that a fold shows."""


class Decision(NamedTuple):
    """What became of one unit. A dropped unit is archived, and leaves a trace in a note."""

    unit: int
    turn: int
    kind: UnitKind
    action: Action
    score: float
    reason: str
    tokens_before: int
    tokens_after: int
    tool: str = ""
    target: str = ""
    call_id: str = ""
    excerpts: tuple[Excerpt, ...] = ()
    note: str = ""
    """The note that is inserted at this unit. It counts in `tokens_after`."""
    parts: tuple[int, ...] = ()
    """The unit's parts, as indexes into the view and the edits."""


class Stats(NamedTuple):
    tokens_before: int
    tokens_after: int
    tool_tokens_before: int
    tool_tokens_after: int
    target_tokens: int | None
    """The target or the ceiling that applied, if any."""
    shortfall: str | None
    """Why that size could not be met, or None if it was."""
    calls_kept: int
    calls_folded: int
    calls_dropped: int
    texts_cut: int
    thinking_removed: int
    judge: str
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0


@dataclass(frozen=True)
class Plan:
    edits: Edits
    originals: list[Original]
    decisions: list[Decision]
    stats: Stats
