"""A call's arguments and a result's success, which OpenAI's formats hold only as text.

The script in an argv list such as `["bash", "-lc", SCRIPT]` is shown as the argument `command`, so
that it is treated like any other command.

A result has no flag for failure, so that is read from its first lines. A fold may leave those lines
out, and then ends with `FAILED` in their place.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from jevfold.core.agents.results import flags_failure
from jevfold.core.agents.tools import script_in_argv
from jevfold.core.limits import MAX_DEPTH, check_depth
from jevfold.core.markers import OPENING
from jevfold.errors import InputError
from jevfold.formats.fields import Fields

_ARGV_HEAD = "words before the command"
_UNPARSED = "unparsed arguments"

FAILED = "\n[jevfold: this call failed]"

_HEAD_CHARS = 4000
_STATUS = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: |Wall time: ))?(?:Chunk ID: \w+\n)?(?:Wall time: .*\n)?"
    r"(?:Process exited with code |Exit code:? |<returncode>)(-?\d+)"
)
_COMPLAINT = re.compile(
    r"(?:Error|ERROR|Exception)(?::| executing| running| invoking)"
    r"|An error occurred while|<exception>|Script failed|aborted\b"
    r"|(?:apply_patch verification|exec_command|write_stdin) failed|failed to parse function arg"
)


def read_arguments(given: object, where: str) -> Fields:
    """Models do write broken JSON, and the APIs take it back: it counts as one argument."""
    if isinstance(given, Mapping):
        return split_argv(given)
    if not isinstance(given, str):
        raise InputError(f"the arguments of a call in {where} must be a string of JSON")
    try:
        arguments = json.loads(given or "{}")
        if given.count("[") + given.count("{") > MAX_DEPTH:
            check_depth(arguments, where)
    except (ValueError, RecursionError, InputError):
        arguments = None
    return split_argv(arguments) if isinstance(arguments, dict) else {_UNPARSED: given}


def write_arguments(old: object, arguments: Fields) -> Any:
    if isinstance(old, Mapping):
        return joined_argv(arguments)
    if arguments.keys() == {_UNPARSED}:
        return arguments[_UNPARSED]
    return json.dumps(joined_argv(arguments), ensure_ascii=False, separators=(",", ":"))


def write_input(_: object, arguments: Fields) -> Any:
    """A custom tool takes free text, which is shown as the argument `input`."""
    return arguments["input"]


def split_argv(arguments: Fields) -> Fields:
    script = script_in_argv(arguments.get("command"))
    if script is None:
        return arguments
    return {**arguments, "command": script, _ARGV_HEAD: arguments["command"][:-1]}


def joined_argv(arguments: Fields) -> dict[str, Any]:
    joined = dict(arguments)
    if _ARGV_HEAD in joined and "command" in joined:
        head = joined.pop(_ARGV_HEAD)
        joined["command"] = [*(head if isinstance(head, list) else [head]), joined["command"]]
    return joined


def reports_failure(texts: Sequence[str]) -> bool:
    if any(text.endswith(FAILED) for text in texts):
        return True
    first = texts[0] if texts else ""
    if first.startswith("{"):
        return flags_failure(first)
    status = _STATUS.match(first, 0, _HEAD_CHARS)
    return status[1] != "0" if status else _COMPLAINT.match(first) is not None


def with_failure(_: object, text: str) -> str:
    return text + FAILED if text.startswith(OPENING) else text


def without_failure(text: str) -> str:
    return text.removesuffix(FAILED) if text.startswith(OPENING) else text
