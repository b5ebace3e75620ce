"""The numbers that the local judges go by."""

from dataclasses import dataclass
from typing import Annotated, Literal

from jevfold.errors import UsageError
from jevfold.settings.fields import OWNER_ONLY, Count, Range, Share, Size

UnitType = Literal[
    "user_instruction",
    "file_write",
    "type_declaration",
    "tool_call",
    "tool_result",
    "assistant_text",
    "thinking",
    "test_noise",
    "snapshot",
    "document",
    "style_guide",
    "outline",
]


@dataclass(frozen=True)
class Weights:
    """What each type of unit is worth. A type without a weight is not told apart."""

    user_instruction: Share = 1.0
    file_write: Share = 0.9
    type_declaration: Share = 0.85
    tool_call: Share = 0.7
    tool_result: Share = 0.5
    assistant_text: Share = 0.3
    thinking: Share = 0.2
    test_noise: Share = 0.1
    snapshot: Share | None = None
    document: Share | None = None
    style_guide: Share | None = None
    outline: Share | None = None


@dataclass(frozen=True)
class RulesSettings:
    type_share: Share = 0.5
    heat_share: Share = 0.3
    decay_share: Share = 0.2
    keep_from: Share = 0.7
    drop_below: Share = 0.3
    heat_identifiers: Size = 50
    heat_mentions: Annotated[float, Range(0.01)] = 3.0
    decay_after: Count = 10
    decay_until: Count = 30
    decay_from: Share = 1.0
    decay_to: Share = 0.5
    decay_floor: Share = 0.2
    head_lines: Count = 10
    tail_lines: Count = 10
    whole_lines: Count = 20
    failure_lines: Count = 4
    """How many lines stay after each that states a test's failure."""

    def __post_init__(self) -> None:
        for lower, upper in (("drop_below", "keep_from"), ("decay_after", "decay_until")):
            low, high = getattr(self, lower), getattr(self, upper)
            if low > high:
                raise UsageError(f"rules.{lower} ({low}) must not be above rules.{upper} ({high})")


@dataclass(frozen=True)
class LocalSettings:
    model: Annotated[str | None, OWNER_ONLY] = None
    """A file of weights from `jevfold tune`."""
