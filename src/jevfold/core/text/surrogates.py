"""A lone surrogate makes a request invalid JSON, on every later turn too."""

import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """The text with U+FFFD for each surrogate; the same object if it has none."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def without_surrogates(value: Any) -> Any:
    """A JSON value or an SDK object that can be sent; the same object if it already can."""
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, dict):
        keys, items = list(value), list(value.values())
        new_keys, new_items = without_surrogates(keys), without_surrogates(items)
        unchanged = new_keys is keys and new_items is items
        return value if unchanged else dict(zip(new_keys, new_items, strict=True))
    if isinstance(value, list | tuple):
        cleaned = [without_surrogates(item) for item in value]
        return value if all(a is b for a, b in zip(cleaned, value, strict=True)) else cleaned
    if hasattr(value, "model_copy"):
        fields = vars(value)
        cleaned = without_surrogates(fields)
        return value if cleaned is fields else value.model_copy(update=cleaned)
    return value


def encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        return encodable(text).encode()
