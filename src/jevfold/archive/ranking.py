"""Search: the index gives a shortlist by rare words, and its texts settle the order.

Every figure comes from the links in reach, so no other conversation can sway a result.
"""

import math
import sqlite3
from collections import defaultdict

from jevfold.archive import index, links
from jevfold.archive.links import Keys
from jevfold.archive.schema import ALL_KEYS, POSITION_BITS, to_bytes
from jevfold.archive.words import Query
from jevfold.core.original import Original

Places = dict[str, dict[int, str]]
"""By word, then by segment."""

_SHORTLIST = 200
# Bounds on one search's work. Each is spent on the most promising candidates first.
_MAX_PLACES = 40_000
_MAX_CHARACTERS = 8_000_000


def best(
    db: sqlite3.Connection, keys: Keys, query: Query, unsaved: Places, limit: int
) -> list[Original]:
    places = {w: index.places_of(db, keys, w) | unsaved.get(w, {}) for w in query.words}
    weights = _weights(db, keys, places)
    if query.needs_all_words:
        places = _shared(places)
    shortlist = _shortlist(places, weights, max(limit, _SHORTLIST))
    if not shortlist and keys != ALL_KEYS and not query.needs_all_words:
        shortlist = [(0.0, key) for key in _containing(db, keys, query.literal, limit)]
    scored: dict[str, tuple[float, Original]] = {}
    read = 0
    for score, key in shortlist:
        if len(scored) >= limit and read > _MAX_CHARACTERS:
            break
        for _, original in links.by_key(db, (key, key)):
            text = "" if original.kind == "media" else original.text
            read += len(original.text) * (2 + len(weights))
            if original.id not in scored:
                scored[original.id] = score + query.bonus(original.source, text, weights), original
    ranked = sorted(scored.values(), key=lambda pair: -pair[0])
    return [original for _, original in ranked[:limit]]


def _shared(places: Places) -> Places:
    """Only the places that every word has."""
    shared = {}
    for segment in next(iter(places.values()), {}):
        fewest, *others = sorted((found.get(segment, "") for found in places.values()), key=len)
        shared[segment] = "".join(set(fewest).intersection(*others))
    return dict.fromkeys(places, shared)


def _weights(db: sqlite3.Connection, keys: Keys, places: Places) -> dict[str, float]:
    """The rarer a word, the more it weighs."""
    (total,) = db.execute(
        "SELECT total(links) FROM conversations WHERE number BETWEEN ? AND ?",
        [key >> POSITION_BITS for key in keys],
    ).fetchone()
    counts = {word: sum(map(len, found.values())) for word, found in places.items() if found}
    return {word: math.log(1 + total / count) for word, count in counts.items()}


def _shortlist(places: Places, weights: dict[str, float], size: int) -> list[tuple[float, int]]:
    """The links with the most weight of words, as (weight, key): best first, then newest."""
    ceilings: defaultdict[int, float] = defaultdict(float)
    for word, weight in weights.items():
        for segment in places[word]:
            ceilings[segment] += weight
    leaders: list[tuple[float, int]] = []
    work = 0
    for ceiling, segment in sorted(zip(ceilings.values(), ceilings, strict=True), reverse=True):
        if len(leaders) == size and (ceiling <= leaders[-1][0] or work > _MAX_PLACES):
            break
        scores: defaultdict[str, float] = defaultdict(float)
        for word, weight in weights.items():
            found = places[word].get(segment, "")
            work += len(found)
            for place in found:
                scores[place] += weight
        bar = leaders[-1][0] if len(leaders) == size else 0.0
        new = [(score, index.key_at(segment, at)) for at, score in scores.items() if score >= bar]
        leaders = sorted(leaders + new, reverse=True)[:size] if new else leaders
    return leaders


def _containing(db: sqlite3.Connection, keys: Keys, literal: str, limit: int) -> list[int]:
    """For what is no word, such as an operator or the start of a hash."""
    rows = db.execute(
        """SELECT key FROM links JOIN texts ON number = text WHERE key BETWEEN ? AND ?
        AND kind != 'media' AND instr(body, ?) ORDER BY key DESC LIMIT ?""",
        (*keys, to_bytes(literal), limit),
    )
    return [key for (key,) in rows]
