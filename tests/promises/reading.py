"""Read jevfold's markers as a model would. It shares no code with the product's own readers."""

import json
import re
from typing import NamedTuple

from jevfold.core.view import Call, Result, Text
from jevfold.formats.recognition import view_of

ID = r"\[jevfold ([0-9a-z]{10})"
FORGED_ID = "0123456789"
_HEADER = re.compile(ID + r": (\d+)(?: parts)? of (\d+) lines(?:, a fold of (\w+))?\]")
_LOG = re.compile(ID + r": log of (\d+) calls?(?:; not shown: (.*))?\]")
LABEL = re.compile(r"\[(\d+)(?:-(\d+)|( part))?\]")


class Fold(NamedTuple):
    id: str
    line_count: int
    refolds: str | None
    lines: list[tuple[int, str, bool]]
    """Each with its number, and whether it is only a part."""


def split_folds(text):
    """The folds that a text begins with, and the rest of it."""
    lines, folds = text.split("\n"), []
    while lines and (header := _HEADER.fullmatch(lines[0])) and header[1] != FORGED_ID:
        del lines[0]
        shown = []
        while len(shown) < int(header[2]):
            first, last, partial = LABEL.fullmatch(lines.pop(0)).groups()
            numbers = range(int(first), int(last or first) + 1)
            shown += [(number, lines.pop(0), bool(partial)) for number in numbers]
        folds.append(Fold(header[1], int(header[3]), header[4], shown))
    return folds, "\n".join(lines)


class Log(NamedTuple):
    id: str
    calls: int
    not_shown: str
    entries: list[str]
    """Of calls and remarks, without their bullets."""


def log_in(part):
    if not (isinstance(part, Result) and (header := _LOG.match(part.text))):
        return None
    entries = part.text.split("\n» ")[1:]
    entries = [e for e in entries if not e.startswith(("jevfold ", "also ", "answered "))]
    return Log(header[1], int(header[2]), header[3] or "", entries)


def logs_in(parts):
    return [log for log in map(log_in, parts) if log]


def real_calls(parts):
    carriers = {part.call_id for part in parts if log_in(part)}
    return [part for part in parts if isinstance(part, Call) and part.id not in carriers]


def said_in(parts):
    """What the user, the host and the assistant said, in the order in which a model reads it."""
    for part in parts:
        if isinstance(part, Text):
            yield part.text if _HEADER.match(part.text) else part.text.strip()
        elif log := log_in(part):
            yield from (e.removeprefix("said: ") for e in log.entries if e.startswith("said: "))


def listed_in(listing):
    return [json.loads(line) for line in listing.text.split("\n")[2:]]


def is_note(text):
    """A note of what left, or the marker of an image."""
    return bool(re.fullmatch(r"\[jevfold [^\n]*\]", text)) and not _HEADER.match(text)


def texts_of(parts):
    for part in parts:
        if isinstance(part, Text | Result):
            yield part.text
        elif isinstance(part, Call):
            yield from (value for value in part.arguments.values() if isinstance(value, str))


def reachable(parts, archive, conversation):
    """The originals that the markers in view name, and those that their listings name."""
    found, texts = {}, list(texts_of(parts))
    while ids := set(re.findall(ID, "\n".join(texts))) - {FORGED_ID, *found}:
        held = archive.get(conversation, ids)
        assert held.keys() == ids, "a marker names an original that is not in the archive"
        found |= held
        texts = [original.text for original in held.values() if original.kind == "ledger"]
    return found


def sendable(text):
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def shown(result):
    """All the text that a model would see of a compaction."""
    return "\n".join(texts_of(view_of(result.messages).parts))


def action_on(result, call_id):
    return next(decision.action for decision in result.decisions if decision.call_id == call_id)
