"""Server-sent events, with their bytes kept, so that those which need no change pass exactly."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

DONE = b"[DONE]"

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_DATA = re.compile(rb"^data: ?([^\r\n]*)", re.MULTILINE)


async def split(chunks: AsyncIterator[bytes]) -> AsyncIterator[list[bytes]]:
    """The events that each chunk completes. Together they are the whole stream."""
    pending = bytearray()
    async for chunk in chunks:
        searched = max(0, len(pending) - 3)
        pending += chunk
        ends = [0, *(found.end() for found in _BLANK_LINE.finditer(pending, searched))]
        if events := [bytes(pending[a:b]) for a, b in pairwise(ends)]:
            del pending[: ends[-1]]
            yield events
    if pending:
        yield [bytes(pending)]


def data_of(event: bytes) -> bytes:
    return b"\n".join(_DATA.findall(event))


def object_in(data: bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(data), dict):
            return value
    return None


def encoded(event: dict[str, Any]) -> bytes:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, separators=(',', ':'))}\n\n".encode()
