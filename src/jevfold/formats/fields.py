"""Read the fields of a message, whether it is a dict or an SDK's object."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from jevfold.core.limits import MAX_BLOCKS, check_limit
from jevfold.errors import InputError

Fields = Mapping[str, Any]

CIPHERTEXT_CHARS_PER_TOKEN = 4
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
ORIGIN = "jevfold_origin"
"""The Compactor tags each message with its place in the history. Every edit keeps the tag."""

_HOLDERS = ("content", "output", "tool_calls", "function")
_IDENTIFIERS = ("role", "type", "id", "call_id", "tool_use_id", "tool_call_id")
_IN_UNITS = ("text", "input", "arguments", "is_error", "source", "image_url", "thinking", "summary")
# These mean nothing outside their request, so they are not archived.
_BOUND = (*CACHE_MARKS, "signature", "data", "encrypted_content")
_KNOWN = frozenset((*_HOLDERS, *_IDENTIFIERS, *_IN_UNITS, *_BOUND))
_KNOWN_OF_CALLS = _KNOWN | {"name"}
_encode = json.JSONEncoder(ensure_ascii=False, default=str, skipkeys=True).encode


def as_mapping(value: Any, where: str) -> Fields:
    """An SDK's object gives the fields that the SDK would send."""
    if isinstance(value, (dict, Mapping)):
        return value
    if hasattr(value, "model_dump"):
        unsent = getattr(value, "__api_exclude__", None)
        try:
            dumped: Fields = value.model_dump(
                by_alias=True, exclude_unset=True, exclude=unsent, warnings=False
            )
        except (ValueError, RecursionError) as error:
            raise InputError(f"{where} is circular, or nested too deeply") from error
        return dumped
    raise InputError(f"{where} must be an object, not {type(value).__name__}")


def cache_marks(*holders: Fields) -> dict[str, Any]:
    return {key: holder[key] for holder in holders for key in CACHE_MARKS if key in holder}


def is_from_program(call: Fields) -> bool:
    """A script on the server made the call, and must get its result whole."""
    caller = call.get("caller")
    return isinstance(caller, (dict, Mapping)) and caller.get("type") != "direct"


def string_at(fields: Fields, key: str, where: str) -> str:
    value = fields.get(key)
    if not isinstance(value, str):
        raise InputError(f"{where} needs a {key} string")
    return value


def objects_at(fields: Fields, key: str, where: str) -> list[Fields]:
    """Empty if the field is missing or null."""
    values = fields.get(key) or ()
    if not isinstance(values, list | tuple):
        raise InputError(f"the {key} of {where} must be a list, not {type(values).__name__}")
    check_limit(len(values), MAX_BLOCKS, "blocks or more")
    return [as_mapping(value, f"an entry in the {key} of {where}") for value in values]


def extra_fields(holders: Iterable[Fields]) -> str:
    """The fields that no part holds, which would otherwise vanish with their message.

    One line of JSON for each message, block or call that has any, with its ids.
    """
    return "\n".join(line for holder in holders for line in _lines(holder))


def _lines(fields: Fields) -> Iterator[str]:
    known = _KNOWN_OF_CALLS if "input" in fields or "arguments" in fields else _KNOWN
    if not known.issuperset(fields):
        extra = {str(k): v for k, v in fields.items() if k not in known and v not in (None, [])}
        if extra:
            named = {key: fields[key] for key in _IDENTIFIERS if key in fields}
            yield _encode(named | extra)
    for key in _HOLDERS:
        if (held := fields.get(key)) and not isinstance(held, str):
            for inner in held if isinstance(held, (list, tuple)) else [held]:
                if isinstance(inner, (dict, Mapping)) or hasattr(inner, "model_dump"):
                    yield from _lines(as_mapping(inner, key))
