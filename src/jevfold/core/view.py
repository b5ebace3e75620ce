"""What every format is read into, and the edits that every format can apply.

A view is a flat list of parts in request order. `turn` counts changes of role. A part that is
`anchored` may be shortened but must keep its place, because the API's structure rests on it.
A part that is `pinned` is never changed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, Protocol


class Voice(Enum):
    """Who a text speaks for, which decides how late it leaves."""

    TYPED = "typed"
    INSTRUCTIONS = "instructions"  # skill bodies and project instructions
    ASSISTANT = "assistant"
    HOST = "host"  # command output, notices and summaries that the host put in the user's role


class Text(NamedTuple):
    turn: int
    voice: Voice
    text: str
    anchored: bool = False
    pinned: bool = False


class Thinking(NamedTuple):
    """`hidden_tokens` is the cost of what cannot be read, such as an encrypted payload."""

    turn: int
    text: str
    hidden_tokens: int = 0
    is_bound: bool = True
    """It may be signed with all that precedes it. Whether it is depends on the model."""
    is_needed: bool = False
    """Its reply is refused without it, as long as that has a call."""


class Call(NamedTuple):
    turn: int
    id: str
    tool: str
    arguments: Mapping[str, Any]
    anchored: bool = False
    pinned: bool = False


class Result(NamedTuple):
    """One text of a tool result. Every result has at least one, even if it is empty."""

    turn: int
    call_id: str
    text: str
    failed: bool = False
    anchored: bool = False
    pinned: bool = False


class Media(NamedTuple):
    """An image or document. It follows a `Result` if a tool returned it, else `call_id` is None."""

    turn: int
    kind: str
    block: Mapping[str, Any]
    tokens: int
    call_id: str | None = None
    anchored: bool = False
    pinned: bool = False


class Opaque(NamedTuple):
    """Something that is counted and never changed: a system message, an unknown block."""

    turn: int
    text: str


class ServerSummary(Opaque):
    """The API ignores all that came before this, so a view has no parts for that."""


Part = Text | Thinking | Call | Result | Media | Opaque


class Log(NamedTuple):
    """A call that jevfold writes in place of an old one, and the text that answers it."""

    id: str
    tool: str
    arguments: Mapping[str, Any]
    text: str


@dataclass(frozen=True)
class Edits:
    """Changes to a view, keyed by the index of a part.

    A call is removed together with all parts of its results. `texts` replaces a text, a result
    or a media block. `notes` go in the user's voice, at the first valid place at or after the part.

    `logs` are keyed by a call that is also in `removed`. A plain function call then stands where
    that call stood, and a successful result where its first result stood. Of the old fields,
    only cache marks carry over. A log that is keyed by any other part replaces nothing: its call
    and result are inserted after the user's turn that holds the part.
    """

    removed: set[int] = field(default_factory=set)
    texts: dict[int, str] = field(default_factory=dict)
    arguments: dict[int, dict[str, Any]] = field(default_factory=dict)
    notes: dict[int, list[str]] = field(default_factory=dict)
    logs: dict[int, Log] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.removed or self.texts or self.arguments or self.notes)

    def logs_by_part(self, parts: Sequence[Part]) -> dict[int, Log]:
        """Each log that replaces a call: at that call, and again at its first result."""
        placed: dict[int, Log] = {}
        waiting: dict[str, Log] = {}
        for index in sorted(self.removed) if self.logs else ():
            part = parts[index]
            if isinstance(part, Call) and index in self.logs:
                placed[index] = waiting[part.id] = self.logs[index]
            elif isinstance(part, Result) and part.call_id in waiting:
                placed[index] = waiting.pop(part.call_id)
        return placed

    def inserted_logs(self, parts: Sequence[Part]) -> list[tuple[int, Log]]:
        """The logs that replace no call, in order, each with the index of its part."""
        return [(at, self.logs[at]) for at in sorted(self.logs) if not isinstance(parts[at], Call)]


class View(Protocol):
    """A conversation in some format. One whose host renames the recall tool has a `recall_tool`."""

    @property
    def parts(self) -> Sequence[Part]: ...

    def apply(self, edits: Edits) -> list[Any]:
        """Valid: the input is not mutated, and untouched messages are the same objects."""
        ...

    def extra_fields(self, edits: Edits) -> str:
        """Of the messages that lose a part: the fields that are in no part, as text to archive."""
        ...
