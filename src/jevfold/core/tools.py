"""What a call does and what it acts on, whichever agent's tool it is."""

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any

MAX_TARGET_CHARS = 200
PATH_KEYS = ("file_path", "notebook_path", "filePath", "relative_path", "filename", "path")
COMMAND_KEYS = ("command", "cmd")
_TARGET_KEYS = (*COMMAND_KEYS, "url", "pattern", "query", "skill", "subject", "description")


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
    "runshellcommand executebash terminal bashoutput writestdin",
    ToolKind.SEARCH: "grep glob ls find search listdir listfiles searchfiles",
    ToolKind.SUBAGENT: "agent task taskoutput",
    ToolKind.TODO: "todowrite writetodos updateplan taskcreate taskupdate tasklist",
    ToolKind.PLAN: "exitplanmode",
    ToolKind.QUESTION: "askuserquestion askuser requestuserinput",
    ToolKind.SKILL: "skill",
    ToolKind.RECALL: "recall jevfoldrecall",
}
_KIND_OF = {name: kind for kind, names in _NAMES.items() for name in names.split()}


@lru_cache(maxsize=1024)
def _plain_name(tool: str) -> str:
    return re.sub("[^a-z]", "", tool.rpartition("__")[2].lower())


def kind_of(tool: str, arguments: Mapping[str, Any]) -> ToolKind:
    name = _plain_name(tool)
    if name in ("strreplaceeditor", "strreplacebasededittool"):
        name = _plain_name(str(arguments.get("command")))
    return _KIND_OF.get(name, ToolKind.OTHER)


def target_key(kind: ToolKind, arguments: Mapping[str, Any]) -> str | None:
    """The argument that best names the call, among those short enough to be quoted whole."""
    for key in (*PATH_KEYS, *_TARGET_KEYS) if kind in FILE_KINDS else (*_TARGET_KEYS, *PATH_KEYS):
        value = arguments.get(key)
        if isinstance(value, str) and 0 < len(value) <= MAX_TARGET_CHARS and "\n" not in value:
            return key
    return None
