"""The original behind a log or a note: a line of JSON for each call and text that it stands for.

The model reads a listing to find an id. The next compaction reads it to plan from the originals
again. Listings are stored, so every later release must read both forms that are read here.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from jevfold.core import markers
from jevfold.core.original import Original, id_of
from jevfold.core.text.surrogates import encodable

Originals = Mapping[str, Original]

_ADVICE = "Recall an id below for its text."
_SEAL = re.compile(rf"check: (\w+), newest call: (.*)\. {_ADVICE}")
_TALLY_OF_FIRST_FORM = re.compile(rf"calls: \d+, failed: \d+, texts: \d+\. {_ADVICE}")
_SHOWN = ', "shown": true}'


class Listed(NamedTuple):
    """One call or text of a listing."""

    line: str
    fields: Mapping[str, Any]
    is_shown: bool = False
    """Whether the log has an entry for it. Otherwise it is only counted."""

    @property
    def kind(self) -> str:
        return "call" if "tool" in self.fields else next(iter(self.fields))


class Listing(NamedTuple):
    items: list[Listed]
    newest_call: str | None
    """In a compaction's last listing: the conversation's newest call at that time."""


def write_listing(
    wording: str, body: str, lines: Iterable[tuple[str, bool]], newest_call: str | None
) -> tuple[str, Original]:
    """A log's or note's text, and its listing. Each line comes with whether it is shown."""
    seal = f"check: {_check(wording, body)}, newest call: {json.dumps(newest_call)}. {_ADVICE}"
    marked = (line[:-1] + _SHOWN if is_shown else line for line, is_shown in lines)
    text = "\n".join([wording, seal, *marked])
    listing = Original(id_of(text), "ledger", "a list of folded calls", text)
    return markers.note(listing.id, wording) + body, listing


def read_listing(text: str, originals: Originals) -> Listing | None:
    """What a log or note stands for. None if it is not this conversation's, or was changed."""
    found = markers.MARKER.match(text)
    if found is None or found[1] not in originals:
        return None
    wording, second, lines = _split(originals[found[1]])
    header = encodable(markers.note(found[1], wording))
    if _TALLY_OF_FIRST_FORM.fullmatch(second) and text.strip() == header:
        return Listing(list(_first_form(lines, originals)), None)
    seal = _SEAL.fullmatch(second)
    if seal and text.startswith(header) and _check(wording, text[len(header) :]) == seal[1]:
        return Listing([_listed(line) for line in lines], json.loads(seal[2]))
    return None


def ids_to_unfold(originals: Iterable[Original]) -> set[str]:
    """The ids that the listings among these originals need, to be planned from."""
    ids: set[str] = set()
    for original in originals:
        if original.kind == "ledger":
            _, second, lines = _split(original)
            if not _TALLY_OF_FIRST_FORM.fullmatch(second):
                lines = [line for line in lines if line.endswith(_SHOWN)]
            ids.update(markers.MARKER.findall("\n".join(lines)))
    return ids


def calls_listed(listing: Original) -> list[str]:
    """The JSON of each call, which is the same in every listing that has the call."""
    return [_unmarked(line) for line in _split(listing)[2] if line.startswith('{"tool": ')]


def _check(wording: str, body: str) -> str:
    """Clients trim the white space at the end of a result."""
    return id_of(encodable(wording + body).rstrip())


def _split(listing: Original) -> tuple[str, str, list[str]]:
    wording, second, *lines = f"{listing.text}\n\n".split("\n")
    return wording, second, list(filter(None, lines))


def _listed(line: str) -> Listed:
    plain = _unmarked(line)
    return Listed(plain, json.loads(plain), plain != line)


def _unmarked(line: str) -> str:
    return line[: -len(_SHOWN)] + "}" if line.endswith(_SHOWN) else line


def _first_form(lines: list[str], originals: Originals) -> Iterator[Listed]:
    """Release 0.1 listed an older note as one line. Every call of such a list gets an entry."""
    waiting = lines[::-1]
    while waiting:
        item = _listed(waiting.pop())
        older = markers.MARKER.match(item.fields["note"]) if item.kind == "note" else None
        if older and older[1] in originals:
            waiting += reversed(_split(originals[older[1]])[2])
        else:
            yield item._replace(is_shown=item.kind == "call")
