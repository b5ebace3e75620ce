"""A lone surrogate makes a request invalid JSON, on every later turn too."""

import operator
import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """The text with U+FFFD for each surrogate; the same object if it has none."""
    if not text.isascii():
        try:
            text.encode()  # several times faster than a search
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", text)
    return text


def without_surrogates(value: Any) -> Any:
    """A JSON value or an SDK object that can be sent; the same object if it already can."""
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, dict):
        both = [*value, *value.values()]
        new = without_surrogates(both)
        return value if new is both else dict(zip(new, new[len(value) :], strict=False))
    if isinstance(value, (list, tuple)):
        cleaned = list(map(without_surrogates, value))
        return value if all(map(operator.is_, cleaned, value)) else cleaned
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
