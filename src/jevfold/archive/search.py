"""Search: a word index gives a shortlist, and the texts on that list settle the order.

The index is our own, because a database's full-text search pools its statistics over all
conversations and keeps deleted words for a while. Here no other conversation can sway a result.

A *segment* indexes a run of one conversation's links. Its words are hashed into buckets, one row
each, so finding a word reads one row for each segment. A row holds lines of `word<tab>places`,
where each character of `places` stands for one link that has the word.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple
from zlib import crc32

from jevfold.archive.tables import ALL_KEYS, BUCKETS, POSITION_BITS, Keys, Tables
from jevfold.archive.words import Query, chunks_of, with_reading, words_of
from jevfold.core.original import Original

Places = dict[str, dict[int, str]]
"""By word, then by the key of a segment's first link."""

_FIRST_PLACE = ord(" ")
_SEGMENT_LINKS = 10_000  # so that no place is a surrogate
_SEGMENT_CHARACTERS = 8_000_000
_SHORTLIST = 200
# Bounds on one search's work. Each is spent on the most promising candidates first.
_MAX_PLACES = 40_000
_MAX_CHARACTERS = 8_000_000


class Segment(NamedTuple):
    keys: Keys
    places: dict[str, str]

    def buckets(self) -> dict[int, bytes]:
        lines: defaultdict[int, list[str]] = defaultdict(list)
        for word, places in self.places.items():
            lines[_bucket_of(word)].append(f"\n{word}\t{places}")
        return {bucket: "".join(lines[bucket]).encode() for bucket in lines}


def segment_texts(originals: Iterable[tuple[int, Original]]) -> list[str]:
    """What there is to search in the first of these originals: as many as make one segment."""
    texts, size = [], 0
    for _, original in originals:
        texts.append(original.source + ("" if original.kind == "media" else f"\n{original.text}"))
        size += len(texts[-1])
        if len(texts) == _SEGMENT_LINKS or size > _SEGMENT_CHARACTERS:
            break
    return texts


def build_segment(first_key: int, texts: list[str]) -> Segment:
    by_chunk: defaultdict[bytes, list[str]] = defaultdict(list)
    for offset, text in enumerate(texts):
        place = chr(_FIRST_PLACE + offset)
        for chunk in set(chunks_of(with_reading(text))):
            by_chunk[chunk].append(place)
    by_word: dict[str, str] = {}
    shared: defaultdict[str, set[str]] = defaultdict(set)
    for chunk, places in by_chunk.items():
        for word in words_of(chunk):
            if word in by_word:
                shared[word].update(places)
            else:
                by_word[word] = "".join(places)
    for word, more in shared.items():
        by_word[word] = "".join(more.union(by_word[word]))
    return Segment((first_key, first_key + len(texts) - 1), by_word)


def best(
    db: Tables,
    reach: Sequence[Keys],
    query: Query,
    unsaved: Places,
    limit: int,
    may_scan: bool = True,
) -> list[Original]:
    """`unsaved` adds the places from segments that the database could not store."""
    places = {w: dict(_places_of(db, reach, w)) | unsaved.get(w, {}) for w in query.words}
    total = sum(map(db.count, reach))
    counts = {word: sum(map(len, found.values())) for word, found in places.items() if found}
    weights = {word: math.log(1 + total / count) for word, count in counts.items()}
    if query.needs_all_words:
        places = _shared(places)
    shortlist = _shortlist(places, weights, max(limit, _SHORTLIST))
    if not shortlist and may_scan and not query.needs_all_words:
        # The query may be no word at all, such as an operator or the start of a hash.
        scans = product(reach[::-1], query.literal_forms())
        found = (key for keys, literal in scans for key in db.containing(keys, literal, limit))
        shortlist = dict.fromkeys(found, 0.0)
    scored: dict[str, tuple[float, Original]] = {}
    read = 0
    for key, original in db.at_keys(list(shortlist)):
        text = "" if original.kind == "media" else original.text
        read += len(original.text) * (2 + len(weights))
        if original.id not in scored:
            score = shortlist[key] + query.bonus(original.source, text, weights)
            scored[original.id] = score, original
        if len(scored) >= limit and read > _MAX_CHARACTERS:
            break
    ranked = sorted(scored.values(), key=lambda pair: -pair[0])
    return [original for _, original in ranked[:limit]]


class WithAllWords:
    """Finds the indexed links that have every name of a query, in either of its spellings."""

    def __init__(self, db: Tables, query: Query) -> None:
        self._spellings = query.spellings
        words = {word for pair in query.spellings for spelling in pair for word in spelling}
        self._places = {word: dict(_places_of(db, [ALL_KEYS], word)) for word in words}
        self._segments: defaultdict[int, list[int]] = defaultdict(list)
        for segment in {segment for found in self._places.values() for segment in found}:
            self._segments[segment >> POSITION_BITS].append(segment)

    def keys_in(self, conversation: int) -> list[int]:
        """The newest first."""
        keys = []
        for segment in self._segments[conversation]:
            places: set[str] | None = None
            for joined, split in self._spellings:
                found = self._having(joined, segment) | self._having(split, segment)
                if not (places := found if places is None else places & found):
                    break
            keys += [segment + ord(place) - _FIRST_PLACE for place in places or ()]
        return sorted(keys, reverse=True)

    def _having(self, words: list[str], segment: int) -> set[str]:
        return _in_all(self._places[word].get(segment, "") for word in words)


def _in_all(places: Iterable[str]) -> set[str]:
    fewest, *others = sorted(places, key=len)
    return set(fewest).intersection(*others) if fewest else set()


def _bucket_of(word: str) -> int:
    return crc32(word.encode()) % BUCKETS


def _places_of(db: Tables, reach: Sequence[Keys], word: str) -> Iterator[tuple[int, str]]:
    needle = f"\n{word}\t".encode()
    for keys in reach:
        for segment, entries in db.bucket(_bucket_of(word), keys):
            if (at := entries.find(needle)) >= 0:
                yield segment, entries[at + len(needle) :].partition(b"\n")[0].decode()


def _shared(places: Places) -> Places:
    """Only the places that every word has."""
    shared = {}
    for segment in next(iter(places.values()), {}):
        shared[segment] = "".join(_in_all(found.get(segment, "") for found in places.values()))
    return dict.fromkeys(places, shared)


def _shortlist(places: Places, weights: dict[str, float], size: int) -> dict[int, float]:
    """The weight of the words in each of the best links, by key: best first, then newest."""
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
        base = segment - _FIRST_PLACE
        new = [(score, base + ord(place)) for place, score in scores.items() if score >= bar]
        leaders = sorted(leaders + new, reverse=True)[:size] if new else leaders
    return {key: score for score, key in leaders}
