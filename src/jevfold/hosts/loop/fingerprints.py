"""Recognise a history from one request to the next.

A message counts as the same whether it is an SDK's object or its saved JSON, and wherever the
caller has moved its cache marks.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from jevfold.core.limits import check_depth
from jevfold.formats.fields import CACHE_MARKS, cache_marks

_NEVER_EDITED = ("system", "developer")
_TEXT_TYPES = {"content": "text", "output": "input_text"}
_OPTIONS, _MARK_OPTIONS = "providerOptions", ("cacheControl", "cachePoint", *CACHE_MARKS)
_HOLDERS = tuple(_TEXT_TYPES)
_TAKE_NO_MARK = ("thinking", "redacted_thinking")


class Fingerprints:
    """A hash for each prefix of a history. Only new and changed messages are hashed again.

    Changes are found by comparing with copies, because callers change messages in place.
    A copy shares its strings with the caller's message, so it is small and quick to compare.
    """

    def __init__(self) -> None:
        self._copies: list[Any] = []
        self._digests: list[bytes] = []
        self._prefixes = [""]
        self.reworded: dict[int, Any] = {}
        """By place, the old form of each system message whose text changed in the last call."""

    def of_prefixes(self, history: Sequence[Any]) -> list[str]:
        """The entry at `n` names `history[:n]`. The list is valid until the next call."""
        copies, digests, prefixes = self._copies, self._digests, self._prefixes
        del copies[len(history) :], digests[len(history) :], prefixes[len(history) + 1 :]
        changed = [at for at, copy in enumerate(copies) if copy != history[at]]
        self.reworded = {}
        for at in (*changed, *range(len(copies), len(history))):
            check_depth(history[at], f"message {at}")
            copy, digest = deepcopy(history[at]), _digest(history[at])
            if digests[at : at + 1] != [digest]:
                del prefixes[at + 1 :]
            elif _is_system(plain(copy)):
                self.reworded[at] = copies[at]
            copies[at : at + 1], digests[at : at + 1] = [copy], [digest]
        for digest in digests[len(prefixes) - 1 :]:
            prefixes.append(hashlib.sha256(prefixes[-1].encode() + digest).hexdigest())
        return prefixes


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
    fields = {key: value for key, value in message.items() if key not in CACHE_MARKS}
    if isinstance(fields.get(_OPTIONS), dict):
        options = _options(fields.pop(_OPTIONS), marks=False)
        fields |= {_OPTIONS: options} if options else {}
    for key in (key for key in _HOLDERS if isinstance(fields.get(key), list)):
        fields[key] = [unmarked(block) for block in fields[key] if not _is_cache_point(block)]
    return fields


def copy_mark(source: Mapping[str, Any], edited: dict[str, Any]) -> None:
    """Mark the end of an edited message as the caller has marked the message it came from."""
    _add_marks(edited, _marks(source))
    for key in (key for key in _HOLDERS if isinstance(source.get(key), list) and edited.get(key)):
        if points := list(filter(_is_cache_point, source[key])):
            edited[key] += points
        elif mark := _last_mark(source[key]):
            if isinstance(edited[key], str):
                edited[key] = [{"type": _TEXT_TYPES[key], "text": edited[key]}]
            takers = (b for b in reversed(edited[key]) if b.get("type") not in _TAKE_NO_MARK)
            _add_marks(next(takers, {}), mark)


def _options(options: Mapping[str, Any], marks: bool) -> dict[str, Any]:
    """The Vercel AI SDK keeps a mark among each provider's options. Gives those, or the others."""
    chosen = {
        provider: {k: v for k, v in given.items() if (k in _MARK_OPTIONS) == marks}
        for provider, given in options.items()
        if isinstance(given, dict)
    }
    return {provider: given for provider, given in chosen.items() if given}


def _marks(holder: Mapping[str, Any]) -> dict[str, Any]:
    given = holder.get(_OPTIONS)
    options = _options(given, marks=True) if isinstance(given, dict) else {}
    return cache_marks(holder) | ({_OPTIONS: options} if options else {})


def _add_marks(holder: dict[str, Any], marks: Mapping[str, Any]) -> None:
    holder |= cache_marks(marks)
    for provider, given in marks.get(_OPTIONS, {}).items():
        holder.setdefault(_OPTIONS, {}).setdefault(provider, {}).update(given)


def _is_cache_point(block: object) -> bool:
    """Bedrock's mark is a block of its own."""
    return isinstance(block, dict) and "cachePoint" in block


def as_blocks(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _last_mark(content: object) -> dict[str, Any]:
    for block in reversed(content) if isinstance(content, list) else ():
        if isinstance(block, dict) and (mark := _marks(block) or _last_mark(block.get("content"))):
            return mark
    return {}


def _digest(message: Any) -> bytes:
    fields = unmarked(plain(message))
    if isinstance(fields, dict):
        # A system message that states the time must not make each request a new conversation.
        fields["content"] = None if _is_system(fields) else as_blocks(fields.get("content"))
    return hashlib.sha256(json.dumps(_canonical(fields), default=str).encode()).digest()


def _is_system(fields: Any) -> bool:
    return isinstance(fields, dict) and fields.get("role") in _NEVER_EDITED


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        keys = sorted((key for key in value if value[key] is not None), key=str)
        return {str(key): _canonical(value[key]) for key in keys}
    return [_canonical(item) for item in value] if isinstance(value, list) else value
