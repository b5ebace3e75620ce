"""What is known of each piece as a whole: its tool, its age, and what became of its file."""

import re
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from jevfold.core.history import History, Piece, Unit
from jevfold.core.rows import Floats, Ints
from jevfold.core.tools import COMMAND_KEYS, FILE_KINDS, PATH_KEYS, ToolKind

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


TOOL_ROLES = Role.TYPED
_RESULT_ROLES = {
    ToolKind.READ: Role.READ,
    ToolKind.RECALL: Role.READ,
    ToolKind.SEARCH: Role.MATCHES,
    ToolKind.SUBAGENT: Role.REPORT,
    ToolKind.PLAN: Role.REPORT,
    ToolKind.SKILL: Role.REPORT,
    ToolKind.QUESTION: Role.REPORT,
    ToolKind.EDIT: Role.RECEIPT,
    ToolKind.WRITE: Role.RECEIPT,
    ToolKind.TODO: Role.RECEIPT,
}
_ARGUMENT_ROLES = {
    **dict.fromkeys(("new_string", "new_str", "newString", "edits", "patch"), Role.NEW_TEXT),
    **dict.fromkeys(("old_string", "old_str", "oldString"), Role.OLD_TEXT),
    **dict.fromkeys(("content", "file_text"), Role.CONTENT),
    **dict.fromkeys((*COMMAND_KEYS, "code"), Role.COMMAND),
    **dict.fromkeys(PATH_KEYS, Role.PATH),
    **dict.fromkeys(("prompt", "plan", "todos", "subject"), Role.BRIEF),
    "description": Role.DESCRIPTION,
}
_PROSE_ROLES = {
    "typed": Role.TYPED,
    "assistant": Role.ASSISTANT,
    "host": Role.HOST,
    "instructions": Role.HOST,
}
_FILE_TYPES = [
    re.compile(pattern)
    for pattern in (
        r"\.(?:mdx?|txt|rst)$",
        r"\.(?:json|ya?ml|toml|ini|lock)$",
        r"test|spec",
        "plan",
    )
]
_FILE_NAME = re.compile(r"[\w-]{1,80}\.[a-z]{1,5}\b")
_COMMAND_HEAD = re.compile(r"(?:cd \S+ *(?:&&|;)\s*)?(\S+(?: \S+)?)")
_SHOWS_FILE = re.compile(r"(?:^|[;&\n] ?)(?:cat|sed -n|head|tail|nl|git (?:diff|show)) ")
_SEARCHES = re.compile(r"(?:^|[;&\n] ?)(?:grep|rg|find|ls) ")
_COMMAND_CHARS = 400
_TOOL_GROUPS = (ToolKind.READ, ToolKind.EDIT, ToolKind.WRITE, ToolKind.SHELL, ToolKind.SUBAGENT)


@dataclass
class Pieces:
    """Arrays with one entry for each piece."""

    role: Ints
    age: Ints
    """How many calls came after it."""
    file: Ints
    """A number for the file or command that its call acts on."""


def describe_pieces(history: History) -> Pieces:
    units = history.units
    role = np.array([_role(piece, units[piece.unit]) for piece in history.pieces], np.intp)
    is_call = np.array([unit.kind == "call" for unit in units])
    age = is_call.sum() - np.cumsum(is_call)
    numbers: dict[str, int] = {}
    file = np.array(
        [numbers.setdefault(_subject(u, history), len(numbers)) for u in units], np.intp
    )
    return Pieces(role, np.minimum(age, NEVER)[history.unit_of_piece], file[history.unit_of_piece])


def piece_features(history: History, pieces: Pieces) -> Floats:
    units, of_piece = history.units, history.unit_of_piece
    first_piece = np.array([min(u.pieces.start, len(of_piece) - 1) for u in units], np.intp)
    age, file = pieces.age[first_piece], pieces.file[first_piece]
    kind = np.array([unit.tool_kind if unit.kind == "call" else -1 for unit in units])
    failed = np.array([unit.failed for unit in units])
    is_call, is_typed = kind >= 0, np.array([unit.kind == "typed" for unit in units])
    is_read = kind == ToolKind.READ
    is_edit = (kind == ToolKind.EDIT) | (kind == ToolKind.WRITE)

    def last_age(which: np.ndarray) -> Ints:
        ages = np.full(file.max() + 1, NEVER)
        np.minimum.at(ages, file[which], age[which])
        return ages[file]

    def later(which: np.ndarray) -> Ints:
        """How many of them, on the same file, come after each unit."""
        order = np.argsort(file, kind="stable")
        counts = np.empty(len(file), np.intp)
        counts[order] = np.cumsum(which[order])
        return np.cumsum(np.bincount(file, which)).astype(np.intp)[file] - counts

    def lately(which: np.ndarray, calls: int) -> float:
        return float(np.count_nonzero(which & (age < calls)) / calls)

    touched = last_age(is_call)
    file_ages = np.sort(touched[np.unique(file[is_read | is_edit], return_index=True)[1]])
    named = _ages_of_file_names(history, pieces)
    counts = [
        age,
        history.last_turn - np.array([unit.last_turn for unit in units]),
        is_typed.sum() - np.cumsum(is_typed),
        touched,
        last_age(is_read),
        last_age(is_edit),
        np.searchsorted(file_ages, touched),
        np.bincount(file, is_read)[file],
        np.bincount(file, is_edit)[file],
        np.bincount(file, is_call)[file],
        np.bincount(file, is_call & (age < 20))[file],
        later(is_read),
        later(is_edit),
        later(kind == ToolKind.WRITE),
        later(is_call),
        *np.array([named(unit) for unit in units]).T,
    ]
    flags = [failed, *(kind == group for group in _TOOL_GROUPS)]
    flags += list(np.array([_traits(unit, history) for unit in units]).T)
    situation = [
        *(lately(which, calls) for which in (is_read, is_edit) for calls in (4, 20)),
        np.log1p(min(NEVER, is_call.sum())),
        np.log1p(age[is_typed].min(initial=NEVER)),
        np.log1p(age[is_edit].min(initial=NEVER)),
    ]
    of_units = np.column_stack(
        [np.log1p(np.minimum(counts, NEVER)).T, *flags, np.tile(situation, (len(units), 1))]
    )
    return np.column_stack(
        [
            of_units[of_piece],
            pieces.role[:, None] == np.arange(TOOL_ROLES),
            np.log1p(np.diff(history.rows.first_row)),
            np.log1p(history.piece_tokens),
        ]
    ).astype(np.float32)


def _role(piece: Piece, unit: Unit) -> Role:
    if piece.kind == "result":
        return _RESULT_ROLES.get(unit.tool_kind, Role.OUTPUT)
    if piece.kind == "argument":
        return _ARGUMENT_ROLES.get(piece.name, Role.ARGUMENT)
    return _PROSE_ROLES.get(unit.kind, Role.IGNORED)


def _command(unit: Unit, history: History) -> str:
    pieces = (history.pieces[piece] for piece in unit.pieces)
    return next((p.text[:_COMMAND_CHARS] for p in pieces if p.name in COMMAND_KEYS), "")


def _subject(unit: Unit, history: History) -> str:
    if unit.tool_kind is ToolKind.SHELL:
        head = _COMMAND_HEAD.match(_command(unit, history))
        return f"$ {head[1] if head else ''}"
    return unit.target if unit.tool_kind in FILE_KINDS else f"{unit.tool}()"


def _traits(unit: Unit, history: History) -> list[bool]:
    path = unit.target if unit.tool_kind in FILE_KINDS else ""
    command = _command(unit, history) if unit.tool_kind is ToolKind.SHELL else ""
    return [
        *(bool(path and pattern.search(path)) for pattern in _FILE_TYPES),
        bool(path) and any(history.pieces[piece].name == "limit" for piece in unit.pieces),
        bool(command and _SHOWS_FILE.search(command)),
        bool(command and _SEARCHES.search(command)),
    ]


def _ages_of_file_names(history: History, pieces: Pieces):  # type: ignore[no-untyped-def]
    """When a call's file was last named in prose, in a brief, in a command, in output."""
    rows, words = history.rows, history.words
    channel_of_role = np.full(len(Role), -1)
    channel_of_role[[Role.TYPED, Role.HOST]] = 0
    channel_of_role[Role.ASSISTANT] = 1
    channel_of_role[[Role.BRIEF, Role.REPORT, Role.DESCRIPTION]] = 2
    channel_of_role[[Role.COMMAND, Role.ARGUMENT]] = 3
    channel_of_role[[Role.OUTPUT, Role.MATCHES]] = 4
    piece = rows.piece[words.row]
    channel = channel_of_role[pieces.role][piece]
    ages = np.full((words.count + 1, 5), NEVER)
    use = np.flatnonzero(channel >= 0)
    np.minimum.at(ages.ravel(), words.id[use] * 5 + channel[use], pieces.age[piece[use]])

    def named(unit: Unit) -> list[int]:
        id = -1
        if unit.tool_kind in FILE_KINDS and unit.target_piece >= 0:
            row = rows.first_rows[unit.target_piece]
            at = int(words.start.searchsorted(rows.end[row])) - 1
            if at > 0 and words.start[at - 1] + words.length[at - 1] == rows.end[row]:
                at -= 1
            if at >= 0 and words.row[at] == row:
                id = words.id[at]
        return ages[id].tolist()

    return named
