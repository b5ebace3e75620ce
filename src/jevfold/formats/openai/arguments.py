"""A call's input as named arguments, and back.

The script in an argv list such as `["bash", "-lc", SCRIPT]` is shown as a text of its own. It can
then be named and quoted from like any command, and a fold leaves a list of strings.
"""

import json
from collections.abc import Mapping
from typing import Any

from jevfold.core.agents.tools import script_in_argv
from jevfold.core.limits import MAX_DEPTH, check_depth
from jevfold.errors import InputError
from jevfold.formats.fields import Fields

_ARGV_HEAD = "words before the command"
_UNPARSED = "unparsed arguments"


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
