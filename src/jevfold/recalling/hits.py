"""Search results: the best passages, the current copy first, and each passage once."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from jevfold.archive import Reader
from jevfold.archive.excerpts import Excerpt, Searched, Spot, Weights
from jevfold.archive.words import Query
from jevfold.core.agents.tools import READ_GUTTER
from jevfold.core.original import OriginalKind
from jevfold.errors import UsageError
from jevfold.recalling.staleness import Standing, Timeline, is_same_file

MAX_HITS = 8
_CANDIDATES_PER_HIT = 5
_EXCERPTS = 2
_LABEL_WIDTH = 200
_REPEATS_NAMED = 2
_OF_THE_FILE_ASKED_FOR = 1.5
# What a passage's score, which is about 1 at best, loses.
_PER_PLACE_IN_THE_ARCHIVES_ORDER = 0.002
_IF_REPLACED = 0.15
_IF_LISTING = 0.1


class Hit(NamedTuple):
    """`exact`: it has the whole query, case aside. `stored`: seconds since the epoch, if known."""

    id: str
    kind: OriginalKind
    source: str
    first_line: int
    last_line: int
    excerpts: list[Excerpt]
    exact: bool
    stored: float | None
    stale: str = ""
    """What later calls say against it, such as "edited since"."""
    repeats: tuple[str, ...] = ()
    """The ids of other copies of the passage."""


class _Candidate(NamedTuple):
    searched: Searched
    spots: list[Spot]
    standing: Standing
    score: float
    line: str
    """What it is a copy of. Empty if the query asks for its whole file."""


def hits_in(reader: Reader, query: str, limit: int = MAX_HITS) -> list[Hit]:
    asked = Query(checked(query))
    found = reader.search(asked.literal, limit * _CANDIDATES_PER_HIT)
    groups = _grouped(_candidates(reader, [Searched(original, asked) for original in found], asked))
    times = reader.stored_times([group[0].searched.original.id for group in groups[:limit]])
    return [_hit(group, asked, times) for group in groups[:limit]]


def describe(hits: list[Hit]) -> str:
    if not hits:
        return "Nothing in the archive matches. Try other words: a name, a path, an error's text."
    sections = ["Excerpts, best first. Recall an id, with lines if you like, for the exact text."]
    for hit in hits:
        facts = ["media" if hit.kind == "media" else f"lines {hit.first_line}-{hit.last_line}"]
        facts += [hit.stale] * bool(hit.stale)
        others = ", ".join(hit.repeats[:_REPEATS_NAMED]) + "…" * bool(hit.repeats[_REPEATS_NAMED:])
        facts += [f"also in {others}"] * bool(others)
        rows = [f"id {hit.id} ({'; '.join(facts)}): {label(hit.source)}"]
        for first, last, text in hit.excerpts:
            rows.append(f"[{first}-{last}]\n{text}" if last > first else f"[{first}]\n{text}")
        sections.append("\n".join(rows))
    return "\n\n".join(sections)


def label(source: str) -> str:
    line = " ".join(source.split())
    return line[:_LABEL_WIDTH] + "…" * (len(line) > _LABEL_WIDTH)


def checked(query: object) -> str:
    if not isinstance(query, str) or not query.strip():
        raise UsageError("the query must be text: an id from a marker, or words to search for")
    return query.strip()


def _candidates(reader: Reader, texts: list[Searched], query: Query) -> list[_Candidate]:
    ids = [text.original.id for text in texts]
    timelines: dict[str, Timeline] = {}
    for held, listings in reader.listings(ids):
        timelines |= dict.fromkeys(held, Timeline(reader, listings))
    weights, candidates = _weights(query, texts), []
    for place, (id, text) in enumerate(zip(ids, texts, strict=True)):
        spots, standing = text.spots(weights), Standing()
        if text.original.source.endswith("(input)"):  # an edit's new text follows its old one
            spots.sort(key=lambda spot: (-spot.score, -spot.at))
        score, at = spots[0]
        if id in timelines:
            standing = timelines[id].standing(text.original, text.line(at), text.line_number(at))
        is_named = standing.is_read and is_same_file(standing.file, query.literal)
        score = _OF_THE_FILE_ASKED_FOR if is_named else score
        score -= place * _PER_PLACE_IN_THE_ARCHIVES_ORDER
        score -= (
            standing.is_replaced * _IF_REPLACED + (text.original.kind == "ledger") * _IF_LISTING
        )
        candidates.append(
            _Candidate(text, spots, standing, score, "" if is_named else text.line(at))
        )
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _weights(query: Query, texts: Sequence[Searched]) -> Weights:
    """Long and rare needles count most."""
    holders = {needle: sum(text.has(needle) for text in texts) for needle in query.needles}
    return {
        n: len(n) ** 0.5 * math.log(1 + len(texts) / held) for n, held in holders.items() if held
    }


def _grouped(candidates: list[_Candidate]) -> list[list[_Candidate]]:
    """The copies of each passage, the current one first.

    Copies have the same line from one file or command, or else the same lines around it too.
    """
    groups: list[list[_Candidate]] = []
    group_of: dict[tuple[str, str], list[_Candidate]] = {}
    for candidate in candidates:
        searched, spots, (file, command, *_), _, line = candidate
        around = "".join(excerpt.text for excerpt in searched.excerpts(spots, 1))
        keys = [(file, READ_GUTTER.sub("", around) or searched.original.id)]
        keys += [(file or command, line)] * bool(file or command)
        group = next((group_of[key] for key in keys if key in group_of), [])
        groups += [group] * (not group)
        group.append(candidate)
        group_of |= dict.fromkeys(keys, group)
    return [sorted(group, key=_currency) for group in groups]


def _currency(copy: _Candidate) -> tuple[object, ...]:
    """An edit holds a fragment, or the very text that it replaced. A read has all around it."""
    is_fragment = copy.searched.original.kind == "argument"
    return copy.standing.is_replaced, bool(copy.standing.note), is_fragment, -copy.standing.position


def _hit(group: list[_Candidate], query: Query, times: dict[str, float]) -> Hit:
    (searched, spots, standing, *_), *repeats = group
    id, kind, source, _, first_line = searched.original
    return Hit(
        id,
        kind,
        source,
        first_line,
        searched.line_number(len(searched.text)),
        searched.excerpts(spots, _EXCERPTS),
        searched.has(query.needles[0]),
        times.get(id),
        standing.note,
        tuple(repeat.searched.original.id for repeat in repeats),
    )
