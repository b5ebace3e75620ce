"""Read the fields of a message, whether it is a dict or an SDK's object."""

from collections.abc import Mapping
from typing import Any

from jevfold.core.limits import MAX_BLOCKS, check_limit
from jevfold.errors import InputError

Fields = Mapping[str, Any]

CIPHERTEXT_CHARS_PER_TOKEN = 4
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
ORIGIN = "jevfold_origin"
"""The Compactor tags each message with its place in the history. Every edit keeps the tag."""


def as_mapping(value: Any, where: str) -> Fields:
    """An SDK's object gives the fields that the SDK would send."""
    if isinstance(value, dict | Mapping):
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
