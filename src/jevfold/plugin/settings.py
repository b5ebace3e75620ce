"""The plugin's options. The manifest holds their defaults and ranges, which the client checks."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class PluginSettings:
    min_freed_percent: float
    compact_at_percent: float
    auto_recall: bool
    auto_recall_wait_ms: float
    timeout_seconds: float

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{field.name: options[field.name] for field in fields(cls)})
