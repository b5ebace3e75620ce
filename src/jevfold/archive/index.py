"""The word index, kept apart for each conversation.

That is why it is not SQLite's full-text search, which pools its statistics and keeps deleted
words until the whole index is merged. A *segment* indexes a run of one conversation's links.
Its words are hashed into buckets, one row each, whose key is the bucket followed by the key of
the segment's first link. So a word is found by reading one range of rows, in one conversation or
in all. A row holds lines of `word<tab>places`, where each character of `places` is one link.
"""

import sqlite3
from collections import defaultdict
from typing import NamedTuple
from zlib import crc32

from jevfold.archive import links
from jevfold.archive.links import Keys
from jevfold.archive.schema import KEY_BITS, POSITION_BITS, DamageError, keys_of
from jevfold.archive.words import chunks_of, words_of

_BUCKETS = 512
_FIRST_PLACE = ord(" ")
_SEGMENT_LINKS = 10_000  # so that no place is a surrogate
_SEGMENT_CHARACTERS = 8_000_000


class Segment(NamedTuple):
    keys: Keys
    places: dict[str, str]


def unindexed(db: sqlite3.Connection, keys: Keys) -> list[Keys]:
    rows = db.execute(
        """SELECT number, indexed, links FROM conversations
        WHERE number BETWEEN ? AND ? AND indexed < links""",
        [key >> POSITION_BITS for key in keys],
    )
    return [(keys_of(n)[0] + indexed, keys_of(n)[0] + count - 1) for n, indexed, count in rows]


def read_texts(db: sqlite3.Connection, keys: Keys) -> list[str]:
    """What there is to search in the first of these links: as many as make one segment."""
    texts, size = [], 0
    for _, original in links.by_key(db, keys):
        texts.append(original.source + ("" if original.kind == "media" else f"\n{original.text}"))
        size += len(texts[-1])
        if len(texts) == _SEGMENT_LINKS or size > _SEGMENT_CHARACTERS:
            break
    return texts


def build(first_key: int, texts: list[str]) -> Segment:
    by_chunk: defaultdict[bytes, list[str]] = defaultdict(list)
    for offset, text in enumerate(texts):
        place = chr(_FIRST_PLACE + offset)
        for chunk in set(chunks_of(text)):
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


def rows_of(segment: Segment) -> list[tuple[int, bytes]]:
    buckets: defaultdict[int, list[str]] = defaultdict(list)
    for word, places in segment.places.items():
        buckets[_bucket_of(word)].append(f"\n{word}\t{places}")
    first = segment.keys[0]
    return [(bucket | first, "".join(buckets[bucket]).encode()) for bucket in sorted(buckets)]


def save(db: sqlite3.Connection, keys: Keys, rows: list[tuple[int, bytes]]) -> None:
    """Unless another process has indexed or forgotten these links meanwhile."""
    conversation, position = divmod(keys[0], 1 << POSITION_BITS)
    advanced = db.execute(
        "UPDATE conversations SET indexed = indexed + ? WHERE number = ? AND indexed = ?",
        (keys[1] - keys[0] + 1, conversation, position),
    )
    if advanced.rowcount:
        db.executemany("INSERT INTO words VALUES (?, ?)", rows)


def places_of(db: sqlite3.Connection, keys: Keys, word: str) -> dict[int, str]:
    """For each segment that has the word, by its first key."""
    bucket, needle = _bucket_of(word), f"\n{word}\t".encode()
    rows = db.execute(
        "SELECT key, entries FROM words WHERE key BETWEEN ? AND ?",
        (bucket + keys[0], bucket + keys[1]),
    )
    found = {}
    for key, entries in rows:
        if not isinstance(entries, bytes):
            raise DamageError("the word index has a row of the wrong type")
        if (at := entries.find(needle)) >= 0:
            found[key - bucket] = entries[at + len(needle) :].partition(b"\n")[0].decode()
    return found


def key_at(first_key: int, place: str) -> int:
    return first_key + ord(place) - _FIRST_PLACE


def remove(db: sqlite3.Connection, keys: Keys) -> None:
    buckets = (number << KEY_BITS for number in range(_BUCKETS))
    ranges = [(bucket + keys[0], bucket + keys[1]) for bucket in buckets]
    db.executemany("DELETE FROM words WHERE key BETWEEN ? AND ?", ranges)


def _bucket_of(word: str) -> int:
    return crc32(word.encode()) % _BUCKETS << KEY_BITS
