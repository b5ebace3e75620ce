"""Everything that a user can set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from jevfold.core.options import Options
from jevfold.settings.fields import OWNER_ONLY, Count, Key, Range, Size
from jevfold.settings.remote import JevSettings, SecondOpinionSettings
from jevfold.settings.scoring import LocalSettings, RulesSettings, UnitType, Weights

JudgeName = Literal["local", "rules", "jev"]
LOCAL_JUDGES = ("local", "rules")

_Percent = Annotated[float, Range(0, 100)]


class Layer(NamedTuple):
    """Settings from one place, as nested tables or with dotted keys. None sets nothing."""

    source: str
    """What errors and `jevfold settings` call that place."""
    values: Mapping[str, Any]
    trusted: bool = True
    """An untrusted layer can name no remote judge, no endpoint and no file."""
    folder: Path | None = None
    """What its relative paths start from, if not the working folder."""
    only_for: JudgeName | None = None
    """It is read only if that judge is chosen."""


@dataclass(frozen=True)
class PluginSettings:
    min_freed_percent: _Percent = 25
    compact_at_percent: _Percent = 0
    auto_recall: bool = True
    auto_recall_wait_ms: Annotated[float, Range(1, 8000)] = 80
    timeout_seconds: Annotated[float, Range(1, 600)] = 60


@dataclass(frozen=True)
class ArchiveSettings:
    """A limit that is None stays as the archive last recorded it."""

    path: str | None = None
    idle_days: Annotated[float, Range(0)] | Literal["off"] | None = None
    max_bytes: Count | Literal["off"] | None = None


@dataclass(frozen=True)
class Settings:
    judge: JudgeName = "local"
    profile: str = "coding"
    target_tokens: Size | None = None
    ceiling_tokens: Size | None = None
    focus: str | None = None
    keep: tuple[str | Count, ...] = ()
    keep_thinking: bool = False
    recent_turns: Count = Options.recent_turns
    score_assistant_text: bool | None = None
    """None: only if its weight is below the default one."""
    weights: Weights = field(default_factory=Weights)
    tools: Mapping[str, UnitType] = field(default_factory=dict)
    """The type of a tool's calls, by the tool's name or a pattern for it."""
    rules: RulesSettings = field(default_factory=RulesSettings)
    local: LocalSettings = field(default_factory=LocalSettings)
    jev: Annotated[JevSettings, OWNER_ONLY] = field(default_factory=JevSettings)
    second_opinion: Annotated[SecondOpinionSettings, OWNER_ONLY] = field(
        default_factory=SecondOpinionSettings
    )
    plugin: PluginSettings = field(default_factory=PluginSettings)
    archive: Annotated[ArchiveSettings, OWNER_ONLY] = field(default_factory=ArchiveSettings)

    layers: tuple[Layer, ...] = field(default=(), init=False, repr=False, compare=False)
    """What these settings were resolved from. Empty if they were built in code."""
    sources: Mapping[Key, str] = field(default_factory=dict, init=False, repr=False, compare=False)
    """The source of each value that a layer or a profile set."""

    def options(self) -> Options:
        return Options(
            target_tokens=self.target_tokens,
            ceiling_tokens=self.ceiling_tokens,
            focus=self.focus,
            keep=tuple(map(str, self.keep)),
            keep_thinking=self.keep_thinking,
            recent_turns=self.recent_turns,
        )

    @property
    def scores_assistant_text(self) -> bool:
        if self.score_assistant_text is None:
            return self.weights.assistant_text < Weights.assistant_text
        return self.score_assistant_text
