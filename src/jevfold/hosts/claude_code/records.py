"""The stored records behind the rows of a compaction event. A row's handle is its record's uuid."""

import json
import mmap
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from jevfold.formats.claude_code.branch import live_branch
from jevfold.formats.claude_code.records import Record


def records_behind(
    handles: Sequence[str], transcript: str | None, journal: Sequence[dict[str, Any]]
) -> list[Record]:
    """In the client's order, hidden ones included. The journal supplies what is not on disk."""
    wanted = {*handles} - {entry["uuid"] for entry in journal} | {*handles[:1]}
    saved = []
    for record in _newest_first(Path(transcript)) if transcript else ():
        saved.append(record)
        wanted.discard(record.get("uuid", ""))
        if not wanted:
            break
    on_disk = {record.get("uuid") for record in saved}
    newest = takewhile(lambda entry: entry["uuid"] not in on_disk, reversed(journal))
    records = live_branch(saved[::-1], Counter()) + [*map(_as_record, newest)][::-1]
    return [record for record in records if not record.get("isDisplayOnly")]


def _newest_first(path: Path) -> Iterator[Record]:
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


def _as_record(entry: dict[str, Any]) -> Record:
    message = entry["message"]
    kind, content = message["type"], message["content"]
    record = {"uuid": entry["uuid"], "type": kind, "isMeta": message.get("isMeta")}
    text = "\n".join(block["text"] for block in content if block["type"] == "text")
    if kind == "attachment":
        attachment = {"type": message["name"], "prompt": text}
        return record | {
            "attachment": attachment,
            "rendered": [{"content": content}],
            "noted": True,
        }
    if kind == "system":
        return record | {"subtype": message.get("name"), "content": text}
    return record | {"message": {"role": kind, "content": content}}
