"""The protocol of judges: a history in, ranked spans out. The planner alone spends the budget."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from jevfold.core.history import History


class Span(NamedTuple):
    """The rows from `start` up to `end`, all of one piece.

    A call's spans are shown under its entry in a log. `exact` asks for the whole piece. A call
    whose pieces are all asked for exactly, one after another, stays a real call.
    """

    start: int
    end: int
    reason: str
    exact: bool = False


def shifted(spans: Iterable[Span], history: History) -> list[Span]:
    """Spans of `history.newest`, as spans of the whole history."""
    by = len(history.rows) - len(history.newest.rows)
    return [Span(s.start + by, s.end + by, s.reason, s.exact) for s in spans] if by else list(spans)


class Verdict(NamedTuple):
    score: float
    reason: str


@dataclass(frozen=True)
class Ranking:
    spans: Sequence[Span]
    """The most valuable first. What no span covers leaves first."""
    verdicts: Mapping[int, Verdict]
    """By unit number."""
    judge: str
    cutoff: int | None = None
    """How many spans to keep when there is no target. None leaves that to the default size."""
    scored_prose: frozenset[int] = field(default_factory=frozenset)
    """Units of assistant text that follow their spans, where the user's settings allow that."""
    warnings: tuple[str, ...] = ()
    merits: Callable[[Sequence[Span]], list[str]] | None = field(default=None, compare=False)
    """Says what some of its spans are wanted for, more exactly than their reasons do.

    Only a preview asks, so the work belongs in the call.
    """


class Judge(Protocol):
    @property
    def name(self) -> str: ...

    def rank(self, history: History, room: int | None) -> Ranking:
        """`room` is about how many tokens of tool traffic a target leaves, if there is one."""
        ...
