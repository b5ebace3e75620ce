"""What a call does and what it acts on, whichever agent's tool it is.

A tool is known by the user's setting, else by its name, else by its shape: the words in its name
and the keys of its arguments.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from jevfold.core.agents import powershell, shell
from jevfold.core.agents.commands import (
    Effect,
    Overwrite,
    added_files,
    effect_of_patch,
    effect_of_script,
    old_sides,
    overwrites_of_commands,
    without_old_text,
)
from jevfold.core.agents.shell import joined

T = TypeVar("T")
NamedKinds = Mapping[str, str] | None
"""The user's setting: for a tool's name or a pattern, a kind such as "write"."""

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
    "applypatch patch insert replaceinfile applydiff searchreplace searchandreplace",
    ToolKind.WRITE: "write writefile create createfile createtextfile writetofile",
    ToolKind.SHELL: "bash powershell shell shellcommand execcommand localshell runcommand "
    "runshellcommand executebash terminal bashoutput writestdin exec containerexec execute",
    ToolKind.SEARCH: "grep glob ls find search listdir listfiles searchfiles",
    ToolKind.SUBAGENT: "agent task taskoutput waitagent subagent delegatetask",
    ToolKind.TODO: "todowrite writetodos updateplan taskcreate taskupdate tasklist",
    ToolKind.PLAN: "exitplanmode",
    ToolKind.QUESTION: "askuserquestion askuser requestuserinput question clarify human",
    ToolKind.SKILL: "skill",
    ToolKind.RECALL: "recall jevfoldrecall",
}
# What an argument holds, by its key.
PATH_KEYS = (
    "file_path",
    "notebook_path",
    "filePath",
    "relative_path",
    "filename",
    "path",
    "target_file",
)
COMMAND_KEYS = ("command", "cmd", "commands", "CommandLine")
CODE_KEYS = ("code",)
_FOLDER_KEYS = ("workdir", "cwd", "working_directory", "dir_path", "Cwd")
_RANGE_KEYS = ("offset", "limit", "view_range", "pages")
OLD_TEXT_KEYS = ("old_string", "old_str", "oldString", "old_text", "oldText", "search")
NEW_TEXT_KEYS = ("new_string", "new_str", "newString", "new_text", "newText", "replace", "edits")
CONTENT_KEYS = ("content", "file_text", "contents", "CodeContent")
PATCH_KEYS = ("input", "patch", "patchText")
DIFF_KEYS = (*PATCH_KEYS, "diff")
TODO_LIST_KEYS = ("todos", "plan", "todoList", "todo_list", "task_list")
BRIEF_KEYS = ("prompt", *TODO_LIST_KEYS, "subject")
DESCRIPTION_KEYS = ("description",)
_TARGET_KEYS = (*COMMAND_KEYS, "url", "pattern", "query", "skill", "subject", *DESCRIPTION_KEYS)

# The shapes of keys that are in none of those lists. They are matched against `_words(key)`.
_PATH_KEY = re.compile(r"(?:\w+ )?(?:file|file ?path|file ?name)|(?:target |abs\w* |full )?path")
_SCRIPT_KEY = re.compile(r"(?:\w+ )?(?:commands?|cmd|script)(?: line| string)?")
_OLD_TEXT_KEY = re.compile(
    r"old(?: \w+)?|(?:search|find|original|target)(?: (?:text|string|content|code))|search|find"
)
_CONTENT_KEY = re.compile(r"(?:file |new |code )?(?:contents?|text)|body|data|code")
_CHANGE_KEY = re.compile(r"edits|diff|patch|replacement\w*(?: \w+)?|code edit")
_RANGE_KEY = re.compile(r"(?:start|end|from|to|max) lines?\b.*|lines?(?: \w+)?")
# The shapes of names, as words of which a name must have one.
_READING = {"read", "view", "open", "cat"}
_WRITING = {"write", "create", "save", "overwrite"}
_EDITING = {"edit", "append", "insert", "replace", "patch"}
_RUNNING = {"shell", "bash", "terminal", "command", "cmd", "exec", "execute", "run", "process"}
_SEARCHING = {"grep", "glob", "search", "find", "list"}
_SEARCHED = {"file", "files", "dir", "directory", "codebase", "grep"}
_LOADING = {"load", "activate", "view", "use", "read", "get", "invoke"}
_ASKED = {"user", "human", "followup", "clarification"}
_SUBCOMMANDS = {
    **dict.fromkeys(("view", "read"), ToolKind.READ),
    **dict.fromkeys(("create", "write"), ToolKind.WRITE),
    **dict.fromkeys(("str_replace", "insert", "append", "undo_edit"), ToolKind.EDIT),
}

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


@lru_cache(maxsize=1024)
def _words(name: str) -> str:
    """`readFile` and `read_file` both give "read file"."""
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def action_of(tool: str, arguments: Mapping[str, Any], named: NamedKinds = None) -> Action:
    if named and (chosen := setting_for(tool, named)):
        kind = ToolKind[chosen.upper()]
    else:
        kind = _KIND_OF.get(_plain_name(tool)) or _kind_by_shape(tool, arguments)
    if kind is ToolKind.SHELL:
        scripts = _scripts(arguments)
        # Of a program's several calls, none can stand for the whole.
        is_whole = len(scripts) == 1 and str(arguments.get("input")).count("tools.") < 2
        script = scripts[0] if is_whole else ""
        return _action(effect_of_script(script), arguments, script)
    if kind not in FILE_KINDS:
        return Action(kind)
    if path := _path(arguments):
        if arguments.get("type") == "create_file":
            kind = ToolKind.WRITE
        elif arguments.get("mode") == "append" or arguments.get("append") is True:
            kind = ToolKind.EDIT
        return Action(kind, path.removeprefix("./"))
    if kind is ToolKind.EDIT:
        return _action(effect_of_patch(first_text(arguments, PATCH_KEYS)), arguments)
    return Action(kind)


def kind_of(tool: str, arguments: Mapping[str, Any], named: NamedKinds = None) -> ToolKind:
    return action_of(tool, arguments, named).kind


def setting_for(tool: str, settings: Mapping[str, T]) -> T | None:
    """Of the patterns that match its name, the longest. A server's prefix may be left out."""
    names = tool.lower(), tool.lower().rpartition("__")[2]
    matching = [p for p in settings if any(fnmatchcase(name, p.lower()) for name in names)]
    return settings[max(matching, key=len)] if matching else None


def _kind_by_shape(tool: str, arguments: Mapping[str, Any]) -> ToolKind:
    words = set(_words(tool.rpartition("__")[2]).split())
    if _path(arguments) and (kind := _file_kind_by_shape(words, arguments)):
        return kind
    if (words & _RUNNING and _value_like(_SCRIPT_KEY, arguments)) or (
        words == {"wait"} and "cell_id" in arguments  # more output of a running Codex program
    ):
        return ToolKind.SHELL
    if words & {"todo", "todos"} and (len(words) == 1 or arguments.keys() & TODO_LIST_KEYS):
        return ToolKind.TODO
    if "task_list" in arguments or "todos" in arguments:
        return ToolKind.TODO
    if "skill" in words and words & _LOADING:
        return ToolKind.SKILL
    has_choices = arguments.keys() & ("choices", "options", "follow_up") and "question" in arguments
    is_asking = "ask" in words or (
        words & {"request", "get"} and words & {"input", "clarification"}
    )
    if has_choices or (is_asking and words & _ASKED):
        return ToolKind.QUESTION
    return ToolKind.SEARCH if words & _SEARCHING and words & _SEARCHED else ToolKind.OTHER


def _file_kind_by_shape(words: set[str], arguments: Mapping[str, Any]) -> ToolKind | None:
    """For a call that names a file."""
    if kind := _SUBCOMMANDS.get(first_text(arguments, ("command", "action", "operation"))):
        return kind
    if words & _SEARCHING:
        return None
    if _value_like(_OLD_TEXT_KEY, arguments) or _value_like(_CHANGE_KEY, arguments):
        return ToolKind.EDIT
    if _value_like(_CONTENT_KEY, arguments) is not None:
        if words & _EDITING:
            return ToolKind.EDIT
        return ToolKind.WRITE if words & _WRITING or words >= {"update", "file"} else None
    is_read = words & _READING or words >= {"get", "contents"} or words == {"get", "file"}
    return ToolKind.READ if is_read and "image" not in words else None


def _path(arguments: Mapping[str, Any]) -> str:
    path = first_text(arguments, PATH_KEYS) or _value_like(_PATH_KEY, arguments)
    return path if isinstance(path, str) else ""


def _value_like(shape: re.Pattern[str], arguments: Mapping[str, Any]) -> object:
    return next((v for key, v in arguments.items() if shape.fullmatch(_words(str(key)))), None)


def asks_for_range(arguments: Mapping[str, Any]) -> bool:
    """Whether a read is of some of a file's lines only."""
    given = [key for key, value in arguments.items() if value is not None]
    return any(key in _RANGE_KEYS or _RANGE_KEY.fullmatch(_words(str(key))) for key in given)


def target_key(kind: ToolKind, arguments: Mapping[str, Any]) -> str | None:
    """The argument that best names the call, among those short enough to be quoted whole."""
    for key in (*PATH_KEYS, *_TARGET_KEYS) if kind in FILE_KINDS else (*_TARGET_KEYS, *PATH_KEYS):
        value = arguments.get(key)
        if isinstance(value, str) and _is_quotable(value):
            return key
    return None


def source_of_call(tool: str, arguments: Mapping[str, Any]) -> str:
    """Such as "Read src/app.py"."""
    action = action_of(tool, arguments)
    key = target_key(action.kind, arguments)
    return f"{tool} {arguments[key] if key else action.label}".strip()


def replaced_texts(tool: str, arguments: Mapping[str, Any]) -> list[str]:
    """The text that an edit expects to find: its old string, or the old side of each hunk."""
    action = action_of(tool, arguments)
    if action.kind not in (ToolKind.EDIT, ToolKind.WRITE):
        return []
    edits = arguments.get("edits")
    changes = [arguments, *(edits if isinstance(edits, list) else ())]
    olds = (first_text(change, OLD_TEXT_KEYS) for change in changes if isinstance(change, Mapping))
    if found := list(filter(None, olds)):
        return found
    return old_sides(action.script or first_text(arguments, DIFF_KEYS))


def changed_texts(arguments: Mapping[str, Any]) -> tuple[str, str]:
    """What a plain edit or a write takes out of a file, and what it puts in."""
    return first_text(arguments, OLD_TEXT_KEYS), first_text(arguments, NEW_TEXT_KEYS + CONTENT_KEYS)


def new_texts(action: Action, arguments: Mapping[str, Any]) -> Iterator[str]:
    """Every text in the arguments, but for what an edit only expects to find."""
    waiting: list[object] = [arguments]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            is_content = action.kind is ToolKind.WRITE and not item.startswith("*** Begin Patch")
            yield item if is_content else without_old_text(item, bool(action.script))
        elif isinstance(item, Mapping):
            waiting += (v for k, v in item.items() if not _OLD_TEXT_KEY.fullmatch(_words(str(k))))
        elif isinstance(item, list | tuple):
            waiting += item


def overwrites(
    tool: str, arguments: Mapping[str, Any], named: NamedKinds = None
) -> list[Overwrite]:
    """The files that a call replaces, with text that it spells out or with another file."""
    action, found = action_of(tool, arguments, named), list[Overwrite]()
    if action.script or action.kind is ToolKind.SHELL:
        argv = arguments.get("command")
        program = f"{tool} {argv[:1] if isinstance(argv, list) else arguments.get('shell')}"
        is_powershell = re.search("(?i)powershell|pwsh", program) is not None
        for script in _scripts(arguments):
            if script.startswith("*** Begin Patch"):
                found += map(Overwrite, added_files(script))
                continue
            if not is_powershell:
                found += overwrites_of_commands(shell.commands_in(script))
            if is_powershell or powershell.looks_like_powershell(script):
                found += overwrites_of_commands(powershell.commands_in(script))
    elif action.kind in (ToolKind.WRITE, ToolKind.EDIT):
        found += map(Overwrite, added_files(first_text(arguments, PATCH_KEYS)))
    folder = folder_of(arguments)
    found = [Overwrite(joined(folder, p), source and joined(folder, source)) for p, source in found]
    if action.kind is ToolKind.WRITE and not action.script:
        found.insert(0, Overwrite(action.path))
    return [overwrite for overwrite in dict.fromkeys(found) if overwrite.path]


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


def _scripts(arguments: Mapping[str, Any]) -> list[str]:
    """One, unless the call is a program that runs several."""
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list):
        script = script_in_argv(command)
        command = " ".join(map(_shell_word, command)) if script is None else script
    elif isinstance(commands := arguments.get("commands"), list):
        command = "\n".join(map(str, commands))
    elif not command:
        command = _value_like(_SCRIPT_KEY, arguments)
    if isinstance(command, str):
        return [command]
    return list(_scripts_in_program(first_text(arguments, ("input",))))


def _shell_word(word: object) -> str:
    text = str(word)
    return "'" + text.replace("'", "'\\''") + "'" if re.search(r"[^\w./,:=-]", text) else text


def _scripts_in_program(program: str) -> Iterator[str]:
    for found in _BEFORE_SCRIPT.finditer(program) if "tools." in program else ():
        with suppress(ValueError):  # an escape that only JavaScript has
            yield _decode_at(program, found.end())[0]


def first_text(arguments: Mapping[str, Any], keys: Iterable[str]) -> str:
    for key in keys:
        if isinstance(value := arguments.get(key), str):
            return value
    return ""


def _is_quotable(text: str) -> bool:
    return 0 < len(text) <= MAX_TARGET_CHARS and "\n" not in text
