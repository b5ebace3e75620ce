"""Which archived conversation a plain file or a fork continues.

It does not say, and its markers alone prove nothing: a tool can print another conversation's
marker, and a person can paste one. So a marker counts only in the place that it was written for.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jevfold.archive import Store
from jevfold.archive.protocols import Entry
from jevfold.core.markers import MARKER, OPENING, id_of_log, ids_named, read_fold, texts_in
from jevfold.core.units import read_history
from jevfold.core.view import Call, Part, Result, Text

_WEAK, _STRONG = 1, 2
_FIRST_GUIDE = f"{OPENING}folded "


class _Place(NamedTuple):
    """A text that begins with a marker."""

    id: str
    text: str
    call: Call | None
    target: str


def origin_of(parts: Sequence[Part], archive: Store) -> str | None:
    """The conversation with the best evidence: at least one strong sign, or two weak ones."""
    named = ids_named(parts)
    holders = archive.holders(named) if named else {}
    if not holders:
        return None
    places, evidence = list(_places(parts)), dict[str, int]()
    for name, held in holders.items():
        weights = sorted((_weight(p, held[p.id]), p.id) for p in places if p.id in held)
        evidence[name] = sum({id: weight for weight, id in weights}.values())  # each id once
    has_guide = any(isinstance(p, Text) and p.text.startswith(_FIRST_GUIDE) for p in parts)
    # Conversations share texts. Among equals, take the one that opens the fewest other markers.
    best = max(holders, key=lambda name: (evidence[name], -len(holders[name])))
    return best if evidence[best] + has_guide * _WEAK >= _STRONG else None


def _places(parts: Sequence[Part]) -> Iterator[_Place]:
    # Reading units is slow, so only the texts and the exchanges with a marker are read.
    marked = {_key(part) for part in parts if any(map(MARKER.match, texts_in([part])))}
    parts = [part for part in parts if _key(part) in marked]
    for unit in read_history(parts, {}).units:
        own = [parts[at] for at in unit.parts]
        call = next((part for part in own if isinstance(part, Call)), None)
        for text in texts_in(own):
            if marker := MARKER.match(text):
                yield _Place(marker[1], text, call, unit.target)


def _key(part: Part) -> str | int:
    """Equal for a call and its results."""
    if isinstance(part, Call):
        return part.id
    return part.call_id if isinstance(part, Result) else id(part)


def _weight(place: _Place, original: Entry) -> int:
    (_, text, call, target), kind, source = place, original.kind, original.source
    fold = read_fold(text)
    shows_lines = bool(fold and fold[0].passages)
    if call is None:
        return {"text": _STRONG if shows_lines else _WEAK, "ledger": _WEAK}.get(kind, 0)
    if kind == "ledger":
        return _STRONG if id_of_log(call, text) else 0
    label = f"{call.tool} {target}".strip()
    if label not in (source, source.rpartition(" (")[0]):  # an argument's name follows in brackets
        return 0
    return _STRONG if target or shows_lines else _WEAK
