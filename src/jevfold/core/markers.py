"""The wording of every note that jevfold writes, and how to read it back.

These forms live on in users' transcripts, so every one must stay readable in later releases.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jevfold.core.original import ID_PATTERN
from jevfold.core.view import Call, Part, Result, Text

OPENING = "[jevfold "
BULLET = "» "
"""Opens each entry of a log. No line of tool output that begins so is ever shown in one."""
MARKER = re.compile(rf"\[jevfold ({ID_PATTERN})[\]:]")
LOG_CALL_ID_CHARS = 9
"""So much of a log's id is the id of its call. Mistral takes no other length."""
_ARGUMENT = re.compile(rf"\[jevfold ({ID_PATTERN})(: JSON)?\]")
_HEADER = re.compile(
    rf"\[jevfold ({ID_PATTERN}): (\d{{1,9}})(?: parts)? of \d+ lines"
    rf"(?: of ([\w.-]+)|, a fold of ({ID_PATTERN}))?\]$",
    re.MULTILINE,
)
_LABEL = re.compile(r"\[(\d{1,9})(?:-(\d{1,9})| part)?\]$", re.MULTILINE)
_LOG = re.compile(rf"\[jevfold ({ID_PATTERN}): log of ")
_GUIDE_OF_FIRST_FORM = re.compile(
    r"\[jevfold folded \d+ tokens of tool traffic to \d+\. [^\n\]]*\]"
)


class Passage(NamedTuple):
    """Whole lines, or if `partial`, a stretch of one huge line."""

    first: int
    last: int
    text: str
    partial: bool = False


class Fold(NamedTuple):
    id: str
    argument: str | None
    """Release 0.1 showed passages of a call's argument with its result, under this name."""
    passages: list[Passage]
    refolds: str | None = None
    """The id of an earlier fold whose original was out of reach when this one was made."""


def argument_marker(id: str, is_json: bool = False) -> str:
    return note(id, "JSON") if is_json else f"[jevfold {id}]"


def note(id: str, body: str) -> str:
    return f"[jevfold {id}: {body}]"


def write_fold(fold: Fold, line_count: int) -> str:
    subject = f", a fold of {fold.refolds}" if fold.refolds else ""
    header = note(fold.id, extent_of(fold.passages, line_count) + subject)
    return "\n".join([header, *map(write_passage, fold.passages)])


def extent_of(passages: list[Passage], line_count: int) -> str:
    shown = sum(passage.last - passage.first + 1 for passage in passages)
    unit = " parts" if any(passage.partial for passage in passages) else ""
    return f"{shown}{unit} of {line_count} lines"


def write_passage(passage: Passage, argument: str = "") -> str:
    first, last, text, partial = passage
    extent = " part" if partial else f"-{last}" if last > first else ""
    return f"[{argument}{' ' if argument else ''}{first}{extent}]\n{text}"


def read_fold(text: str, at: int = 0) -> tuple[Fold, int] | None:
    """The fold that begins at this place, and where the text after it begins."""
    header = _HEADER.match(text, at)
    if header is None:
        return None
    passages, at, unread = [], header.end() + 1, int(header[2])
    while unread > 0:
        label = _LABEL.match(text, at)
        if label is None:
            return None
        first, last = int(label[1]), int(label[2] or label[1])
        if not 0 <= last - first < unread:
            return None
        at = start = label.end() + 1
        for _ in range(last - first + 1):
            if at > len(text):
                return None
            at = text.find("\n", at) + 1 or len(text) + 1
        passages.append(Passage(first, last, text[start : at - 1], label[0].endswith("part]")))
        unread -= last - first + 1
    return Fold(header[1], header[3], passages, header[4]), min(at, len(text))


def read_argument_marker(value: object) -> tuple[str, bool] | None:
    """The id, and whether its original is the JSON of a value that was no string."""
    found = _ARGUMENT.fullmatch(value) if isinstance(value, str) else None
    return (found[1], bool(found[2])) if found else None


def id_of_log(call: Call, result: str) -> str | None:
    """If the call and its result have the form of a log: the id of its listing."""
    found = _LOG.match(result)
    if found is None:
        return None
    is_its_call = call.arguments.get("query") == found[1] or found[1][:LOG_CALL_ID_CHARS] in call.id
    has_no_id = call.id.endswith(call.tool)  # so its name stands in
    return found[1] if is_its_call or has_no_id else None


def is_old_guide(text: str) -> bool:
    """The general note of release 0.1, which a log's own opening replaces."""
    return _GUIDE_OF_FIRST_FORM.fullmatch(text.strip()) is not None


def ids_named(parts: Iterable[Part]) -> set[str]:
    """The ids in texts that begin like a marker of ours."""
    return {
        id for text in texts_in(parts) if text.startswith(OPENING) for id in MARKER.findall(text)
    }


def texts_in(parts: Iterable[Part]) -> Iterator[str]:
    """Where a marker can stand: in prose, in a result, or as a call's argument."""
    for part in parts:
        if isinstance(part, (Text, Result)):
            yield part.text
        elif isinstance(part, Call):
            yield from [value for value in part.arguments.values() if isinstance(value, str)]
