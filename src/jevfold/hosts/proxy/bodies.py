"""A request's JSON, kept with its text, so that all that the proxy leaves alone goes on as written.

That spares most of the writing, and no number or escape changes its form.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from jevfold.hosts.proxy.apis import Json

_SPACE = re.compile(r"[ \t\r\n]*")
_decode_at = json.JSONDecoder().raw_decode


class Body:
    """Raises `ValueError` unless the data is a JSON object."""

    def __init__(self, data: bytes, history_key: str) -> None:
        self.fields: Json = {}
        self._history_key, self._text, self._at = history_key, data.decode("utf-8-sig"), 0
        self._spans: dict[int, tuple[object, slice]] = {}
        """Each field and each message by its identity, with its place in the text."""
        self._each("{", self._field, "}")
        if self._next():
            raise ValueError("there is more after the object")

    def changed(self, changes: Json) -> bytes:
        pieces = []
        for key, value in (self.fields | changes).items():
            if key == self._history_key:
                pieces += [",", json.dumps(key), ":[", ",".join(map(self._written, value)), "]"]
            else:
                pieces += [",", json.dumps(key), ":", self._written(value)]
        return "".join(["{", *pieces[1:], "}"]).encode()

    def _written(self, value: object) -> str:
        if known := self._spans.get(id(value)):
            return self._text[known[1]]
        return json.dumps(value, separators=(",", ":"), allow_nan=False)

    def _field(self) -> None:
        key = self._value()
        if not (isinstance(key, str) and self._takes(":")):
            raise ValueError("a key is expected")
        if key == self._history_key and self._next() == "[":
            history = self.fields[key] = []
            self._each("[", lambda: history.append(self._value()), "]")
        else:
            self.fields[key] = self._value()

    def _value(self) -> Any:
        self._next()
        start = self._at
        value, self._at = _decode_at(self._text, start)
        self._spans[id(value)] = value, slice(start, self._at)
        return value

    def _each(self, opening: str, read: Callable[[], None], closing: str) -> None:
        if not self._takes(opening):
            raise ValueError(f"{opening} is expected")
        if self._next() != closing:
            read()
            while self._takes(","):
                read()
        if not self._takes(closing):
            raise ValueError(f"{closing} is expected")

    def _takes(self, sign: str) -> bool:
        is_next = self._next() == sign
        self._at += is_next
        return is_next

    def _next(self) -> str:
        """The next character but for white space, which it passes."""
        self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
        return self._text[self._at : self._at + 1]
