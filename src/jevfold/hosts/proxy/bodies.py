"""A request's JSON, kept with its text, so that all that the proxy leaves alone goes on as written.

No number or escape changes its form. And since a request mostly repeats the one before it, only its
new messages have to be parsed, and only changed ones written.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from jevfold.hosts.proxy.apis import Json

Piece = tuple[Any, str]
"""A value, and its text."""

_SIGN = re.compile(r"[ \t\r\n]*([][{}:,]?)[ \t\r\n]*")
_decode_at = json.JSONDecoder().raw_decode


class Body:
    """Raises `ValueError` unless the data is a JSON object.

    `recent` holds the messages of an earlier request, and is given this one's.
    """

    def __init__(self, data: bytes, history_key: str, recent: list[Piece]) -> None:
        self.fields: Json = {}
        self._history_key = history_key
        self._texts: dict[int, Piece] = {}
        """Each field and each message, by its identity."""
        reader = _Reader(data.decode("utf-8-sig"))
        for _ in reader.members("{", "}"):
            key, _text = reader.piece()
            if not (isinstance(key, str) and reader.takes(":")):
                raise ValueError("a key is expected")
            if key == history_key and reader.text.startswith("[", reader.at):
                earlier = iter(recent.copy())
                pieces = [reader.piece(next(earlier, None)) for _ in reader.members("[", "]")]
                self.fields[key], recent[:] = [message for message, _ in pieces], pieces
            else:
                pieces = [reader.piece()]
                self.fields[key] = pieces[0][0]
            self._texts |= {id(piece[0]): piece for piece in pieces}
        if reader.at < len(reader.text):
            raise ValueError("there is more after the object")

    def changed(self, changes: Json) -> bytes:
        texts = []
        for key, value in (self.fields | changes).items():
            if key == self._history_key:
                texts += [",", json.dumps(key), ":[", ",".join(map(self._written, value)), "]"]
            else:
                texts += [",", json.dumps(key), ":", self._written(value)]
        return "".join(["{", *texts[1:], "}"]).encode()

    def _written(self, value: object) -> str:
        if known := self._texts.get(id(value)):
            return known[1]
        return json.dumps(value, separators=(",", ":"), allow_nan=False)


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def piece(self, likely: Piece | None = None) -> Piece:
        # Only an object's text shows where it ends: 1 is also how 12 begins.
        if not (likely and type(likely[0]) is dict and self.text.startswith(likely[1], self.at)):
            value, end = _decode_at(self.text, self.at)
            likely = value, self.text[self.at : end]
        self.at += len(likely[1])
        return likely

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each, for the caller to read it."""
        if not self.takes(opening):
            raise ValueError(f"{opening} is expected")
        if self.takes(closing):
            return
        yield
        while self.takes(","):
            yield
        if not self.takes(closing):
            raise ValueError(f"{closing} is expected")

    def takes(self, sign: str) -> bool:
        """Pass it, and the white space around it, if it comes next."""
        found = _SIGN.match(self.text, self.at)
        if found and found[1] == sign:
            self.at = found.end()
            return True
        return False
