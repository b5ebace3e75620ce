"""Group the units that are scored as one, and give each group its type, and so its weight."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from jevfold.core.agents.tools import FILE_KINDS, ToolKind, queries_data, setting_for
from jevfold.core.history import History, Unit
from jevfold.judges.rules.runs import RunsOfTests
from jevfold.settings.schema import UnitType, Weights

Group = list[Unit]

_SPEAKER = {"typed": "user", "instructions": "user", "media": "user"}


def groups_of(history: History) -> list[Group]:
    """Neighbouring texts of one speaker are one, up to a change of role or a call."""
    groups: list[Group] = []
    open_groups: dict[tuple[int, str], Group] = {}
    for unit in history.units:
        if unit.kind == "call":
            open_groups.clear()
            groups.append([unit])
        elif unit.kind not in ("note", "opaque"):
            group = open_groups.setdefault((unit.turn, _SPEAKER.get(unit.kind, unit.kind)), [])
            if not group:
                groups.append(group)
            group.append(unit)
    return groups


_OF_PROSE: dict[str, UnitType] = {
    "assistant": "assistant_text",
    "thinking": "thinking",
    "host": "tool_result",
}
_READING = (ToolKind.READ, ToolKind.SEARCH, ToolKind.RECALL)
_PROSE_FILE = r"\.(?:md|mdx|markdown|txt|rst|adoc|tex|org|docx?|odt|rtf)$"
_FILES: dict[UnitType, re.Pattern[str]] = {
    "type_declaration": re.compile(
        r"\.(?:d\.[cm]?ts|pyi|h|hh|hpp|hxx|mli|rbs|proto|thrift|graphqls?|idl)$"
        r"|(?:^|\.)(?:types?|typings|interfaces)\.(?:[cm]?tsx?|py|go|rs)$"
    ),
    "document": re.compile(_PROSE_FILE),
    "style_guide": re.compile(rf"(?<![a-z])(?:style|voice|tone|glossary).*{_PROSE_FILE}"),
    "outline": re.compile(rf"(?<![a-z])(?:outline|synopsis|plan(?![a-z])).*{_PROSE_FILE}"),
}


class Typed(NamedTuple):
    type: UnitType
    weight: float


class Types:
    """What a history's units are. Which of its types counts for a unit depends on the weights."""

    def __init__(self, history: History, runs: RunsOfTests) -> None:
        self._noise = runs.noise
        found = history.declarations
        pieces = history.rows.piece[found.row[found.is_type]]
        self._declaring = set(history.unit_of_piece[pieces].tolist())

    def of(self, group: Group, weights: Weights, tools: Mapping[str, UnitType]) -> Typed:
        """The user's choice for the tool, or the weightiest special type, or the plain one."""
        unit, weight_of = group[0], vars(weights)
        named = setting_for(unit.tool, tools) if tools and unit.tool else None
        if named and weight_of[named] is not None:
            return Typed(named, weight_of[named])
        special = (type for type in self._special(group) if weight_of[type] is not None)
        type = max(special, key=weight_of.__getitem__, default=None) or _plain(unit)
        return Typed(type, weight_of[type])

    def _special(self, group: Group) -> Iterator[UnitType]:
        unit = group[0]
        if unit.kind not in ("call", "assistant"):
            return
        if unit.tool_kind in (ToolKind.EDIT, ToolKind.WRITE):
            yield "file_write"
        elif unit.number in self._noise:
            yield "test_noise"
            return
        if any(member.number in self._declaring for member in group):
            yield "type_declaration"
        if unit.tool_kind in FILE_KINDS:
            name = unit.path.replace("\\", "/").rpartition("/")[2].lower()
            yield from (type for type, pattern in _FILES.items() if pattern.search(name))
        elif unit.failed or unit.kind != "call":
            return
        elif unit.tool_kind is ToolKind.PLAN:
            yield "outline"
        elif queries_data(unit.tool, unit.tool_kind, unit.script):
            yield "snapshot"


def _plain(unit: Unit) -> UnitType:
    if unit.kind == "call":
        return "tool_result" if unit.tool_kind in _READING else "tool_call"
    return _OF_PROSE.get(unit.kind, "user_instruction")
