"""What is known of each piece as a whole: its tool, its age, and what became of its file."""

import re
from collections.abc import Iterable

import numpy as np

from jevfold.core.agents.tools import FILE_KINDS, ToolKind
from jevfold.core.history import History, Unit
from jevfold.core.text.rows import Bools, Ints
from jevfold.judges.local.heat import Heat
from jevfold.judges.local.roles import NEVER, TOOL_ROLES, Cast

_FILE_TYPES = [
    re.compile(pattern)
    for pattern in (
        r"\.(?:mdx?|txt|rst)$",
        r"\.(?:json|ya?ml|toml|ini|lock)$",
        "test|spec",
        "plan",
        r"README|CHANGELOG|CLAUDE|AGENTS|MEMORY",
    )
]
_NOT_OF_FAMILY = re.compile(r"test|spec|[\W_]")
_COMMAND_HEAD = re.compile(r"(?:cd \S+ *(?:&&|;)\s*)?(\S*(?: \S+)?)")
_SHOWS_FILE = re.compile(r"(?:cat|sed -n|head|tail|nl|git diff|git show) [^-]")
_COMMAND_CHARS = 300
_PATH_CHARS = 200
_OTHER_WORK = (ToolKind.SHELL, ToolKind.SEARCH, ToolKind.SUBAGENT, ToolKind.TODO)
_TOOL_GROUPS = (*FILE_KINDS, *_OTHER_WORK, ToolKind.PLAN, ToolKind.OTHER)
_NEIGHBOURS = np.array([0.2, 0.3, 0.5, 0, 0, 0, 0])


class Calls:
    """Arrays with an entry for each unit. Those that are no call have no kind and no path."""

    def __init__(self, history: History, cast: Cast) -> None:
        units = history.units
        self.age = cast.unit_age
        self.kind = np.array([unit.tool_kind if unit.kind == "call" else -1 for unit in units])
        self.is_call, self.is_read = self.kind >= 0, self.kind == ToolKind.READ
        self.is_edit = (self.kind == ToolKind.EDIT) | (self.kind == ToolKind.WRITE)
        paths = [unit.path[-_PATH_CHARS:].replace("\\", "/") for unit in units]
        self.paths = list(dict.fromkeys(paths))
        self.path = _numbered(paths)
        self.has_path = np.array([bool(path) for path in self.paths])[self.path]
        self.is_commit = np.array(["git commit" in unit.script for unit in units])
        self.subject = _numbered(map(_subject, units))
        """A number for the file or the command that it acts on."""

    def last_age(self, which: Bools, group: Ints) -> Ints:
        """For each unit, the age of the newest of `which` in its group."""
        ages = np.full(len(group), NEVER)
        ages[group[which]] = self.age[which]  # the last wins
        return ages[group]


def piece_features(history: History, cast: Cast, calls: Calls, heat: Heat) -> list[np.ndarray]:
    units = history.units
    is_typed = np.array([unit.kind == "typed" for unit in units])
    turn, last_turn, failed = np.array([(u.turn, u.last_turn, u.failed) for u in units]).T
    counts = [
        calls.age,
        history.last_turn - last_turn,
        is_typed.sum() - np.cumsum(is_typed),
        np.bincount(turn, calls.is_call)[turn],
        *_work_on_subject(calls),
        *_ages_of_file_name(history, calls, heat),
        *_progress(calls),
    ]
    by_path = np.array([[bool(type.search(path)) for path in calls.paths] for type in _FILE_TYPES])
    of_units = [
        *np.log1p(np.minimum(counts, NEVER)),
        *(calls.kind == group for group in _TOOL_GROUPS),
        failed,
        *by_path[:, calls.path],
        calls.is_commit,
        [bool(unit.script) for unit in units],
        ["git diff" in unit.script for unit in units],
        [bool(u.script and _SHOWS_FILE.search(u.script, 0, _COMMAND_CHARS)) for u in units],
        np.bincount(history.unit_of_piece, [p.name == "limit" for p in history.pieces], len(units)),
        *_work_on_related_files(calls),
        *(np.full(len(units), value) for value in _situation(history, calls, is_typed)),
    ]
    return [
        *np.array(of_units, np.float32)[:, history.unit_of_piece],
        *(cast.role == np.arange(TOOL_ROLES)[:, None]),
        cast.is_plan,
        np.log1p(np.diff(history.rows.first_row)),
        np.log1p(history.piece_tokens),
    ]


def _numbered(keys: Iterable[str]) -> Ints:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def _subject(unit: Unit) -> str:
    if unit.path or not unit.script:
        return unit.path or f"{unit.tool}()"
    head = _COMMAND_HEAD.match(unit.script, 0, _COMMAND_CHARS)
    return f"$ {head[1] if head else ''}"


def _work_on_subject(calls: Calls) -> list[np.ndarray]:
    subject = calls.subject
    order = np.argsort(subject, kind="stable")

    def later(which: Bools) -> Ints:
        so_far = np.empty(len(subject), np.intp)
        so_far[order] = np.cumsum(which[order])
        return np.cumsum(np.bincount(subject, which)).astype(np.intp)[subject] - so_far

    touched = calls.last_age(calls.is_call, subject)
    age_of_file = np.full(len(subject), NEVER)
    age_of_file[subject[calls.has_path]] = touched[calls.has_path]
    every = calls.is_read, calls.is_edit, calls.is_call
    return [
        *(calls.last_age(which, subject) for which in every),
        np.searchsorted(np.sort(age_of_file), touched),
        *(np.bincount(subject, w)[subject] for w in (*every, calls.is_call & (calls.age < 20))),
        *(later(which) for which in (*every, calls.kind == ToolKind.WRITE)),
    ]


def _progress(calls: Calls) -> list[Ints]:
    """How far the task has moved on since each call, and where its file stands in the order."""
    at, has_path = np.arange(len(calls.path)), calls.has_path
    opened = np.zeros(len(calls.paths), np.intp)
    opened[calls.path[::-1]] = at[::-1]
    opened = opened[calls.path]
    steps = calls.is_commit, calls.is_edit, calls.is_read, has_path & (opened == at)
    # Files tend to be edited in the order in which they were opened.
    ahead = opened - opened[at[calls.is_edit].max(initial=0)]
    return [
        *(which.sum() - np.cumsum(which) for which in steps),
        *(has_path * count.clip(0) for count in (calls.age[opened], ahead, -ahead)),
    ]


def _work_on_related_files(calls: Calls) -> list[np.ndarray]:
    """Files are edited with their folder, their type, their tests and those read with them."""
    folders, _, names = zip(*(path.rpartition("/") for path in calls.paths), strict=True)
    stems, _, types = zip(*(name.rpartition(".") for name in names), strict=True)
    families = [_NOT_OF_FAMILY.sub("", stem.lower()) for stem in stems]
    has_path, is_edit = calls.has_path, calls.is_edit & calls.has_path
    columns = [has_path]
    for keys in (folders, types, families):
        group = _numbered(keys)[calls.path]
        columns += [
            np.log1p(np.where(has_path, calls.last_age(which, group), NEVER))
            for which in (is_edit, has_path)
        ]
        columns.append(
            has_path * np.sqrt(np.bincount(group, is_edit / (1 + calls.age / 20))[group])
        )
    edited, reads = calls.last_age(is_edit, calls.path), np.flatnonzero(has_path & ~is_edit)
    led_to_edit = np.append(((edited < calls.age) / (1 + edited / 15))[reads], 0)
    for weights in (_NEIGHBOURS, _NEIGHBOURS[::-1]):
        column = np.zeros(len(has_path))
        column[reads] = np.convolve(led_to_edit, weights)[3 : 3 + len(reads)]
        columns.append(np.sqrt(column))
    return columns


def _ages_of_file_name(history: History, calls: Calls, heat: Heat) -> Ints:
    """When each channel last named a call's file."""
    rows = history.rows
    example = np.zeros(len(calls.paths), np.intp)
    example[calls.path] = np.arange(len(calls.path))
    positions = []
    for path, number in zip(calls.paths, example.tolist(), strict=True):
        pieces = history.units[number].pieces
        start, end = rows.first_rows[pieces.start], rows.first_rows[pieces.stop]
        name = path.rpartition("/")[2].encode(errors="replace")
        positions.append(rows.data.find(name, rows.start[start], rows.end[end - 1]) if name else -1)
    word = history.words.at(np.array(positions))[calls.path]
    ages = np.full((len(heat.last_use), len(word)), NEVER)
    ages[:, word >= 0] = heat.last_use[:, word[word >= 0]]
    return ages


def _situation(history: History, calls: Calls, is_typed: Bools) -> list[float]:
    """What the agent is doing now."""
    last = history.calls[-1]
    read, edited = ({*calls.path[which].tolist()} for which in (calls.is_read, calls.is_edit))
    milestones = is_typed, calls.is_edit, calls.is_commit, calls.kind == ToolKind.PLAN
    return [
        *(
            np.count_nonzero(which & (calls.age < span)) / span
            for which in (calls.is_read, calls.is_edit)
            for span in (4, 20)
        ),
        np.log1p(calls.age[0]),
        *(np.log1p(calls.age[which].min(initial=NEVER)) for which in milestones),
        *(np.count_nonzero((calls.kind == kind) & (calls.age < 12)) / 6 for kind in _OTHER_WORK),
        2 * len(read & edited) / (len(read) + 1),
        np.log1p(len(read - edited)),
        np.log1p(calls.is_edit.sum()),
        last.failed,
        calls.is_read[last.number],
        calls.is_edit[last.number],
        is_typed[-1],
    ]
