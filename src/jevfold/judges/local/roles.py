"""What part each piece plays in the conversation, and how old it is."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jevfold.core.agents import tools
from jevfold.core.agents.tools import ToolKind
from jevfold.core.history import History
from jevfold.core.text.rows import Bools, Ints

NEVER = 400
"""The age, in calls, of what did not happen. Older things count as this old."""


class Role(IntEnum):
    READ = 0
    OUTPUT = 1
    MATCHES = 2
    REPORT = 3
    RECEIPT = 4
    NEW_TEXT = 5
    OLD_TEXT = 6
    CONTENT = 7
    COMMAND = 8
    PATH = 9
    BRIEF = 10
    DESCRIPTION = 11
    ARGUMENT = 12
    TYPED = 13
    ASSISTANT = 14
    HOST = 15
    IGNORED = 16


TOOL_ROLES = int(Role.TYPED)
"""Roles below this number are tool traffic."""
PROSE = (Role.TYPED, Role.ASSISTANT, Role.HOST)

_RESULT_ROLES = {
    **dict.fromkeys((ToolKind.READ, ToolKind.RECALL), Role.READ),
    ToolKind.SEARCH: Role.MATCHES,
    **dict.fromkeys(
        (ToolKind.SUBAGENT, ToolKind.PLAN, ToolKind.SKILL, ToolKind.QUESTION), Role.REPORT
    ),
    **dict.fromkeys((ToolKind.EDIT, ToolKind.WRITE, ToolKind.TODO), Role.RECEIPT),
}
_ARGUMENT_ROLES = {
    **dict.fromkeys(tools.NEW_TEXT_KEYS, Role.NEW_TEXT),
    **dict.fromkeys(tools.OLD_TEXT_KEYS, Role.OLD_TEXT),
    **dict.fromkeys(tools.CONTENT_KEYS, Role.CONTENT),
    **dict.fromkeys((*tools.COMMAND_KEYS, *tools.CODE_KEYS), Role.COMMAND),
    **dict.fromkeys(tools.PATH_KEYS, Role.PATH),
    **dict.fromkeys(tools.BRIEF_KEYS, Role.BRIEF),
    **dict.fromkeys(tools.DESCRIPTION_KEYS, Role.DESCRIPTION),
}
_CARRIERS_OF_CHANGES = frozenset((*tools.COMMAND_KEYS, *tools.DIFF_KEYS))
_ROLE_OF_CHANGE = {ToolKind.EDIT: Role.NEW_TEXT, ToolKind.WRITE: Role.CONTENT}
_PROSE_ROLES = {
    "typed": Role.TYPED,
    "assistant": Role.ASSISTANT,
    "host": Role.HOST,
    "instructions": Role.HOST,
}
_PLANNING = (ToolKind.PLAN, ToolKind.TODO)
_PLAN_WORD = re.compile("plan|spec|task|todo", re.IGNORECASE)


class Cast(NamedTuple):
    """An age is the number of calls that came later."""

    role: Ints
    age: Ints
    unit_age: Ints
    is_by_agent: Bools
    is_plan: Bools
    """Whether the piece is of a plan, a specification or a todo list."""

    def playing(self, *roles: Role) -> Bools:
        """For each piece, whether it has one of the roles."""
        wanted = np.zeros(len(Role), bool)
        wanted[list(roles)] = True
        return wanted[self.role]


def cast_of(history: History) -> Cast:
    units = history.units
    kinds = [(unit.kind, unit.tool_kind) for unit in units]
    role = np.array([_role(p.kind, p.name, *kinds[p.unit]) for p in history.pieces], np.intp)
    calls = np.cumsum([unit.kind == "call" for unit in units])
    unit_age = np.minimum(calls[-1] - calls, NEVER)
    is_by_agent = (role >= Role.NEW_TEXT) & (role < TOOL_ROLES) | (role == Role.ASSISTANT)
    is_plan = np.array([unit.tool_kind in _PLANNING or _is_plan(unit.path) for unit in units])
    of_piece = history.unit_of_piece
    return Cast(role, unit_age[of_piece], unit_age, is_by_agent, is_plan[of_piece])


def _is_plan(path: str) -> bool:
    return path.endswith(".md") and _PLAN_WORD.search(path) is not None


@lru_cache(maxsize=1024)
def _role(kind: str, name: str, unit_kind: str, tool_kind: ToolKind) -> int:
    if kind == "result":
        return _RESULT_ROLES.get(tool_kind, Role.OUTPUT).value
    if kind != "argument":
        return _PROSE_ROLES.get(unit_kind, Role.IGNORED).value
    if name in _CARRIERS_OF_CHANGES and tool_kind in _ROLE_OF_CHANGE:
        return _ROLE_OF_CHANGE[tool_kind].value
    return _ARGUMENT_ROLES.get(name, Role.ARGUMENT).value
