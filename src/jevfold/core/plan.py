"""A plan is plain data: the edits to make, the originals to archive, and the reasons."""

from collections.abc import Sequence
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
    """What became of one unit. A dropped one is archived, and is named or counted in a log."""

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
    """Its entry in a log, passages included, or the note that is put in its place."""
    parts: tuple[int, ...] = ()
    """The unit's parts, as indexes into the view and the edits."""
    log: str = ""
    """The id of the log or note that stands for it, if it has no place of its own any more."""
    failed: bool = False
    path: str = ""
    """The file that a call acts on, which for a shell command is not its target."""


class Explanation(NamedTuple):
    """The reasons for one decision, in full."""

    why_kept: list[str]
    """Phrases, for all of it that stays."""
    why_cut: list[str]
    """Sentences, the chief one first."""
    passages: list[list[list[str]]]
    """For each excerpt and each of its kept passages: why that one stays."""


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
    """Texts that were shortened or left, other than notices that later ones replace."""
    thinking_removed: int
    judge: str
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    typed_cut: int = 0
    """Of `texts_cut`, those that a person typed."""
    assistant_cut: int = 0
    instructions_cut: int = 0
    notices_removed: int = 0
    """The host's notices that later ones repeat or replace."""

    def what_left(self) -> str:
        """In a few words for the user, with anything that they typed first."""
        others = self.texts_cut - self.typed_cut - self.assistant_cut - self.instructions_cut
        cut = [
            f"{counted(count, noun)} {whose}"
            for count, noun, whose in (
                (self.typed_cut, "message", "that you typed"),
                (self.assistant_cut, "text", "of the assistant's"),
                (self.instructions_cut, "set", "of instructions"),
                (others, "text", "of the host's"),
            )
            if count
        ]
        said = f"cut {', '.join(cut)}" if cut else "all that was said is kept"
        if cut and not self.typed_cut:
            said = f"all that you typed is kept; {said}"
        if self.notices_removed:
            said += f"; {counted(self.notices_removed, 'stale notice')} removed"
        return (
            f"{said}; calls: {self.calls_kept:,} kept, {self.calls_folded:,} folded, "
            f"{self.calls_dropped:,} only named or counted"
        )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Plan:
    edits: Edits
    originals: list[Original]
    decisions: list[Decision]
    stats: Stats
    explanations: Sequence[Explanation] = ()
    """One for each decision, if `Options.explains` asked for them and anything changes."""
