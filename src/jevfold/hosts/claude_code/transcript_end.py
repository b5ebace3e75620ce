"""Read a transcript from its end."""

import json
import mmap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jevfold.formats.claude_code.records import Record, is_boundary, object_at, response_of


def newest_first(path: Path) -> Iterator[Record]:
    """A transcript keeps every earlier context too, so only its end is read."""
    if not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = len(data)
        while end > 0:
            start = data.rfind(b"\n", 0, end)
            if data.find(b'"parentUuid"', start + 1, end) >= 0:
                with suppress(ValueError):  # a line torn by a kill
                    yield json.loads(data[start + 1 : end])
            end = start


def responses_after(path: Path, known: str) -> list[str]:
    """The ids of the model's responses since that one or the last compaction, newest first."""
    found: dict[str, None] = {}
    for record in newest_first(path):
        if is_boundary(record) or (id := response_of(record)) == known:
            break
        # The rows that a compaction keeps are written again, with no usage.
        if id and object_at(record["message"], "usage").get("output_tokens"):
            found[id] = None
    return list(found)
