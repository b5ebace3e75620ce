"""What a call does and what it acts on, whichever agent's tool it is."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from jevfold.core.agents.commands import (
    Effect,
    added_files,
    effect_of_patch,
    effect_of_script,
    old_sides,
    overwritten_by_script,
)
from jevfold.core.agents.shell import joined

MAX_TARGET_CHARS = 200
READ_GUTTER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)
"""The line numbers that a read tool puts before a file's lines."""


class ToolKind(IntEnum):
    OTHER = 0
    READ = 1
    EDIT = 2
    WRITE = 3
    SHELL = 4
    SEARCH = 5
    SUBAGENT = 6
    TODO = 7
    PLAN = 8
    QUESTION = 9
    SKILL = 10
    RECALL = 11


FILE_KINDS = (ToolKind.READ, ToolKind.EDIT, ToolKind.WRITE)
_NAMES = {
    ToolKind.READ: "read readfile view viewfile open openfile cat notebookread",
    ToolKind.EDIT: "edit multiedit editfile notebookedit strreplace replace replacecontent "
    "applypatch patch insert",
    ToolKind.WRITE: "write writefile create createfile createtextfile",
    ToolKind.SHELL: "bash powershell shell shellcommand execcommand localshell runcommand "
    "runshellcommand executebash terminal bashoutput writestdin exec containerexec execute",
    ToolKind.SEARCH: "grep glob ls find search listdir listfiles searchfiles",
    ToolKind.SUBAGENT: "agent task taskoutput waitagent",
    ToolKind.TODO: "todowrite writetodos updateplan taskcreate taskupdate tasklist",
    ToolKind.PLAN: "exitplanmode",
    ToolKind.QUESTION: "askuserquestion askuser requestuserinput",
    ToolKind.SKILL: "skill",
    ToolKind.RECALL: "recall jevfoldrecall",
}
# What an argument holds, by its key.
PATH_KEYS = ("file_path", "notebook_path", "filePath", "relative_path", "filename", "path")
COMMAND_KEYS = ("command", "cmd", "commands")
CODE_KEYS = ("code",)
_FOLDER_KEYS = ("workdir", "cwd", "working_directory")
RANGE_KEYS = ("offset", "limit", "view_range", "pages")
OLD_TEXT_KEYS = ("old_string", "old_str", "oldString")
NEW_TEXT_KEYS = ("new_string", "new_str", "newString", "edits")
CONTENT_KEYS = ("content", "file_text")
PATCH_KEYS = ("input", "patch", "patchText")
DIFF_KEYS = (*PATCH_KEYS, "diff")
TODO_LIST_KEYS = ("todos", "plan")
BRIEF_KEYS = ("prompt", *TODO_LIST_KEYS, "subject")
DESCRIPTION_KEYS = ("description",)
_TARGET_KEYS = (*COMMAND_KEYS, "url", "pattern", "query", "skill", "subject", *DESCRIPTION_KEYS)

_KIND_OF = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_KIND_OF_VERB = {
    "read": ToolKind.READ,
    "search": ToolKind.SEARCH,
    "edit": ToolKind.EDIT,
    "write": ToolKind.WRITE,
    "run": ToolKind.SHELL,
}
_SHELL_FLAG = re.compile(r"-[a-z]{0,3}c|-Command|/c")
# Codex can call its tools from a JavaScript program.
_BEFORE_SCRIPT = re.compile(r'\bcmd"?: ?(?=")|(?="\*\*\* Begin Patch)')
_decode_at = json.JSONDecoder(strict=False).raw_decode
_MAX_NAMESAKES = 20
_COMMAND_CHARS = 600
_DATA_TOOL = re.compile("sql|query|database|postgres|snowflake|mongo|redis|duckdb", re.IGNORECASE)
_DATA_COMMAND = re.compile(
    r"(?:^|[\s;&|(/])(?:psql|mysql|mariadb|sqlite3|sqlcmd|duckdb|bq|snowsql|mongosh|redis-cli"
    r"|clickhouse(?:-client)?|trino)(?:\s|$)|\bSELECT\s.*\bFROM\s|\bread_sql",
    re.DOTALL,
)


class Action(NamedTuple):
    kind: ToolKind
    path: str = ""
    """The file that it acts on; of several, the first."""
    script: str = ""
    """What it hands to a shell, if it works through one."""

    @property
    def label(self) -> str:
        """A short name, for a call that has no argument short enough to be one."""
        return next(filter(_is_quotable, (self.script, self.path)), "")


@lru_cache(maxsize=1024)
def _plain_name(tool: str) -> str:
    return re.sub("[^a-z]", "", tool.rpartition("__")[2].lower())


def action_of(tool: str, arguments: Mapping[str, Any]) -> Action:
    name = _plain_name(tool)
    if name in ("strreplaceeditor", "strreplacebasededittool"):
        name = _plain_name(str(arguments.get("command")))
    kind = _KIND_OF.get(name, ToolKind.OTHER)
    if kind is ToolKind.SHELL:
        script = _script(arguments)
        return _action(effect_of_script(script), arguments, script)
    if kind not in FILE_KINDS:
        return Action(kind)
    if path := first_text(arguments, PATH_KEYS):
        is_new = arguments.get("type") == "create_file"
        return Action(ToolKind.WRITE if is_new else kind, path.removeprefix("./"))
    if kind is ToolKind.EDIT:
        return _action(effect_of_patch(first_text(arguments, PATCH_KEYS)), arguments)
    return Action(kind)


def kind_of(tool: str, arguments: Mapping[str, Any]) -> ToolKind:
    return action_of(tool, arguments).kind


def target_key(kind: ToolKind, arguments: Mapping[str, Any]) -> str | None:
    """The argument that best names the call, among those short enough to be quoted whole."""
    for key in (*PATH_KEYS, *_TARGET_KEYS) if kind in FILE_KINDS else (*_TARGET_KEYS, *PATH_KEYS):
        value = arguments.get(key)
        if isinstance(value, str) and _is_quotable(value):
            return key
    return None


def replaced_texts(tool: str, arguments: Mapping[str, Any]) -> list[str]:
    """The text that an edit expects to find: its old string, or the old side of each hunk."""
    action = action_of(tool, arguments)
    if action.kind not in (ToolKind.EDIT, ToolKind.WRITE):
        return []
    if old := first_text(arguments, OLD_TEXT_KEYS):
        return [old]
    return old_sides(action.script or first_text(arguments, DIFF_KEYS))


def overwritten_paths(tool: str, arguments: Mapping[str, Any]) -> list[str]:
    """The files that a call replaces with text that it spells out."""
    action = action_of(tool, arguments)
    paths = [action.path] if action.kind is ToolKind.WRITE and not action.script else []
    found: Iterable[str] = ()
    if action.script:
        found = overwritten_by_script(action.script)
    elif action.kind in (ToolKind.WRITE, ToolKind.EDIT):
        found = added_files(first_text(arguments, PATCH_KEYS))
    paths += (joined(folder_of(arguments), path) for path in found)
    return list(dict.fromkeys(filter(None, paths)))


def queries_data(tool: str, kind: ToolKind, script: str) -> bool:
    """Whether it asks a database, whose answer may be different next time."""
    if kind is ToolKind.OTHER and _DATA_TOOL.search(tool):
        return True
    return _DATA_COMMAND.search(script, 0, _COMMAND_CHARS) is not None


def script_in_argv(argv: object) -> str | None:
    """The last word of `bash -lc SCRIPT` or of `apply_patch PATCH`."""
    if not isinstance(argv, list) or len(argv) < 2 or not isinstance(argv[-1], str):
        return None
    is_shell = 2 < len(argv) < 6 and _SHELL_FLAG.fullmatch(str(argv[-2])) and "sh" in str(argv[0])
    return argv[-1] if is_shell or argv[:-1] == ["apply_patch"] else None


def full_paths(paths: Iterable[str]) -> dict[str, str]:
    """For each relative path, the absolute one that ends like it, where only one does."""
    distinct = set(paths)
    namesakes = defaultdict(list)
    for path in distinct:
        if path.startswith("/"):
            namesakes[path.rpartition("/")[2]].append(path)
    found = {}
    for path in distinct:
        candidates = namesakes.get(path.rpartition("/")[2], [])
        if len(candidates) <= _MAX_NAMESAKES:
            fitting = [full for full in candidates if full.endswith(f"/{path}")]
            if len(fitting) == 1:
                found[path] = fitting[0]
    return found


def folder_of(arguments: Mapping[str, Any]) -> str:
    """Where the call asks to be run, if it says."""
    return first_text(arguments, _FOLDER_KEYS)


def _action(effect: Effect, arguments: Mapping[str, Any], script: str = "") -> Action:
    path = effect.path and joined(folder_of(arguments), effect.path)
    return Action(_KIND_OF_VERB[effect.verb], path, script)


def _script(arguments: Mapping[str, Any]) -> str:
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list):
        script = script_in_argv(command)
        command = " ".join(map(_shell_word, command)) if script is None else script
    elif isinstance(commands := arguments.get("commands"), list):
        command = "\n".join(map(str, commands))
    elif not command:
        command = commands or _script_in_program(first_text(arguments, ("input",)))
    return command if isinstance(command, str) else ""


def _shell_word(word: object) -> str:
    text = str(word)
    return "'" + text.replace("'", "'\\''") + "'" if re.search(r"[^\w./,:=-]", text) else text


def _script_in_program(program: str) -> str:
    """Only of a program that makes one call, because another could do anything."""
    found = _BEFORE_SCRIPT.search(program) if program.count("tools.") == 1 else None
    try:
        return _decode_at(program, found.end())[0] if found else ""
    except ValueError:  # an escape that only JavaScript has
        return ""


def first_text(arguments: Mapping[str, Any], keys: Iterable[str]) -> str:
    for key in keys:
        if isinstance(value := arguments.get(key), str):
            return value
    return ""


def _is_quotable(text: str) -> bool:
    return 0 < len(text) <= MAX_TARGET_CHARS and "\n" not in text
