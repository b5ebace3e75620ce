"""Messages as plain JSON, and the cache marks that callers move between requests."""

from collections.abc import Mapping
from typing import Any

_CACHE_MARK = "cache_control"
_TAKE_NO_MARK = ("thinking", "redacted_thinking")


def plain(value: Any) -> Any:
    """A copy, with an SDK's objects in the form in which that SDK sends them."""
    if isinstance(value, dict | Mapping):
        return {key: item if type(item) is str else plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    return value


def unmarked(message: Any) -> Any:
    """A plain message or block without its cache marks. A call's arguments are left alone."""
    if not isinstance(message, dict):
        return message
    fields = {key: value for key, value in message.items() if key != _CACHE_MARK}
    if isinstance(fields.get("content"), list):
        fields["content"] = [unmarked(block) for block in fields["content"]]
    return fields


def copy_mark(source: Mapping[str, Any], edited: dict[str, Any]) -> None:
    """Mark the end of an edited message as the caller has marked the message it came from."""
    if _CACHE_MARK in source:
        edited[_CACHE_MARK] = source[_CACHE_MARK]
    if mark := _last_mark(source.get("content")):
        edited["content"] = as_blocks(edited["content"])
        for block in reversed(edited["content"] or ()):
            if block.get("type") not in _TAKE_NO_MARK:
                block[_CACHE_MARK] = mark
                return


def as_blocks(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _last_mark(content: object) -> Any:
    for block in reversed(content) if isinstance(content, list) else ():
        if isinstance(block, dict) and (
            mark := block.get(_CACHE_MARK) or _last_mark(block.get("content"))
        ):
            return mark
    return None
