"""The fields of a message that no unit holds, which would otherwise vanish with it."""

import json
from collections.abc import Iterable, Iterator, Mapping

from jevfold.formats.fields import Fields, as_mapping

_HOLDERS = ("content", "output", "tool_calls", "function")
_IDENTIFIERS = ("role", "type", "id", "call_id", "tool_use_id", "tool_call_id")
_IN_UNITS = ("text", "input", "arguments", "is_error", "source", "image_url", "thinking", "summary")
# These mean nothing away from their place in the request.
_BOUND = ("cache_control", "prompt_cache_breakpoint", "signature", "data", "encrypted_content")
_KNOWN = frozenset((*_HOLDERS, *_IDENTIFIERS, *_IN_UNITS, *_BOUND))
_KNOWN_OF_CALLS = _KNOWN | {"name"}


def extra_fields(holders: Iterable[Fields]) -> str:
    """A line of JSON for each message, block or call that has any, with what identifies it."""
    return "\n".join(line for holder in holders for line in _lines(holder))


def _lines(fields: Fields) -> Iterator[str]:
    known = _KNOWN_OF_CALLS if "input" in fields or "arguments" in fields else _KNOWN
    if not known.issuperset(fields):
        extra = {str(k): v for k, v in fields.items() if k not in known and v not in (None, [])}
        if extra:
            named = {key: fields[key] for key in _IDENTIFIERS if key in fields}
            yield json.dumps(named | extra, ensure_ascii=False, default=str, skipkeys=True)
    for key in _HOLDERS:
        if (held := fields.get(key)) and not isinstance(held, str):
            for inner in held if isinstance(held, list | tuple) else [held]:
                if isinstance(inner, dict | Mapping) or hasattr(inner, "model_dump"):
                    yield from _lines(as_mapping(inner, key))
