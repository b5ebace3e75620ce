"""What jevfold's own archives do, whichever database holds them."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from types import EllipsisType
from typing import Any

from jevfold.archive.protocols import AnyPath, Entry
from jevfold.archive.search import Places, Segment, WithAllWords, best, build_segment, segment_texts
from jevfold.archive.tables import (
    ALL_KEYS,
    POSITION_BITS,
    Conversation,
    Database,
    Heading,
    Keys,
    Limits,
    Tables,
    keys_of,
)
from jevfold.archive.words import Query
from jevfold.core.markers import MARKER
from jevfold.core.original import Original
from jevfold.core.promises import Promise, upholds
from jevfold.errors import ArchiveError, UsageError

_DAY = 86_400
_USE_RESOLUTION_SECONDS = 600
_AUTOMATIC_CLEANING_SECONDS = 0.1
_BRIEF_PATIENCE_SECONDS = 0.2


class Store:
    """A `FullArchive`, and what its owner needs to look after it."""

    def __init__(self, database: Database, **limits: float | EllipsisType | None) -> None:
        self._database, self.location = database, database.location
        self._limits = _stated(**limits)

    @upholds(Promise.NOTHING_IS_LOST)
    def put(self, conversation: str, originals: Sequence[Original]) -> None:
        now = time.time()
        with self._database.writing() as db:
            db.add(db.enter(conversation, now), originals, repeat(now))
            # The archive keeps its limits, so that a caller who states none follows its owner's.
            recorded = db.limits()
            if (limits := recorded._replace(**self._limits)) != recorded:
                db.set_limits(limits)
            is_cleaning_due = abs(now - db.last_cleaned()) >= _DAY
        if is_cleaning_due:
            with suppress(ArchiveError):  # the originals are safe, and cleaning can wait
                self._clean_a_little(limits, now)

    @upholds(Promise.PRIVATE)
    def get(self, conversation: str, ids: Collection[str]) -> dict[str, Original]:
        return self._scope(conversation).get(ids)

    def search(self, conversation: str, query: str, limit: int = 10) -> list[Original]:
        return self._scope(conversation).search(query, limit)

    def search_all_words(self, conversation: str, query: str, limit: int) -> list[Original]:
        return self._scope(conversation).search(query, limit, needs_all_words=True)

    def index(self, conversation: str) -> None:
        self._scope(conversation).index()

    def stored_times(self, conversation: str, ids: Collection[str]) -> dict[str, float]:
        return self._scope(conversation).stored_times(ids)

    def contents(self, conversation: str) -> list[Entry]:
        with self._database.reading() as db:
            return db.entries(db.keys_of(conversation))

    def forget(self, conversation: str) -> None:
        self.forget_each([conversation])

    def put_plan(self, conversation: str, key: str, plan: bytes) -> None:
        with self._database.writing() as db:
            db.put_plan(db.enter(conversation, time.time()), key, plan)

    def plan_keys(self, conversation: str) -> list[str]:
        with self._database.reading() as db:
            number = db.number_of(conversation)
            keys = db.plan_keys(number)
            stale = _stale(db, () if number is None else keys_of(number)[:1])
        _note_use(self._database, stale)
        return keys

    def get_plans(self, conversation: str, keys: Collection[str]) -> dict[str, bytes]:
        with self._database.reading() as db:
            return db.plans(db.number_of(conversation), keys)

    def note_transcript(
        self, conversation: str, path: AnyPath, project: AnyPath | None = None
    ) -> None:
        with self._database.writing() as db:
            number = db.enter(conversation, time.time())
            db.note_transcript(number, Path(path).resolve())
            if project is not None:
                db.note_project(number, Path(project).resolve())

    def continue_from(self, conversation: str, earlier: str) -> None:
        with self._database.reading() as db:
            source = db.number_of(earlier)
        if source is not None:
            with self._database.writing() as db:
                number = db.enter(conversation, time.time())
                db.share(number, source)
                db.share_plans(number, source)

    # For the owner alone. No host may offer these to a model or a client.

    def owner_view(self, project: AnyPath | None = None) -> "Scope":
        """Reads every conversation as one, or those that were noted with this project folder."""
        if project is None:
            return Scope(self._database, lambda _: [ALL_KEYS])
        return Scope(self._database, lambda db: db.keys_of_project(Path(project).resolve()))

    def holders(self, ids: Collection[str]) -> dict[str, dict[str, Entry]]:
        """The conversations that hold any of these ids, newest first, and how each has them."""
        with self._database.reading() as db:
            return db.holders(ids)

    def holds(self, conversation: str) -> bool:
        """Whether anything is stored under this name."""
        with self._database.reading() as db:
            return db.number_of(conversation) is not None

    def adopt(self, conversation: str, ids: Collection[str]) -> set[str]:
        """Link these ids, and those that their ledgers name, from anywhere. Returns those found."""
        found: dict[str, Original] = {}
        wanted = set(ids)
        while wanted:
            new = self.get(conversation, wanted)
            new |= self.owner_view().get(wanted - new.keys())
            found |= new
            ledgers = (original.text for original in new.values() if original.kind == "ledger")
            wanted = {id for text in ledgers for id in MARKER.findall(text)} - found.keys()
        if found:
            self.put(conversation, [found[id] for id in sorted(found)])
        return set(found)

    def restore(
        self,
        listed: Conversation,
        originals: Sequence[tuple[Original, float]],
        plans: Mapping[str, bytes],
    ) -> None:
        """Store part of another archive's conversation. Each original comes with its time."""
        with self._database.writing() as db:
            number = db.enter(listed.name, max(listed.used, db.last_used(listed.name)))
            db.add(number, [original for original, _ in originals], (at for _, at in originals))
            for key, plan in plans.items():
                db.put_plan(number, key, plan)
            for path in listed.transcripts:
                db.note_transcript(number, path)
            if listed.project:
                db.note_project(number, listed.project)

    def conversations(self, project: AnyPath | None = None) -> list[Conversation]:
        """All of them, or those noted with this project folder; the most recently used first."""
        with self._database.reading() as db:
            return db.conversations(None if project is None else Path(project).resolve())

    def headings(self) -> list[Heading]:
        """Less than `conversations` gives, and much sooner."""
        with self._database.reading() as db:
            return db.headings()

    def with_all_words(
        self, query: Query, among: Iterable[Heading], since: float
    ) -> Generator[tuple[Heading, Iterator[tuple[Original, float]]], None, None]:
        """For each conversation, its indexed texts that have every word, the newest first.

        Each comes with its time. They are read only when asked for, and writers wait meanwhile.
        """
        with self._database.reading() as db:
            finder = WithAllWords(db, query)
            for heading in among:
                if keys := finder.keys_in(heading.number):
                    yield heading, db.stored_since(keys, since)

    def forget_each(self, conversations: Iterable[str]) -> None:
        with self._database.reading() as db:
            numbers = [db.number_of(conversation) for conversation in conversations]
        self._remove([number for number in numbers if number is not None])

    def forget_all(self, prefix: str) -> list[str]:
        """Forget every conversation whose name begins so, such as a tenant's. Returns the names."""
        with self._database.reading() as db:
            found = db.beginning_with(prefix)
        self._remove([number for number, _ in found])
        return [name for _, name in found]

    def limits(self) -> Limits:
        """Those of the daily cleaning."""
        with self._database.reading() as db:
            return db.limits()._replace(**self._limits)

    def ping(self) -> None:
        """Raise `ArchiveError` unless the archive can be reached and written. It is quick."""
        self._database.ping()

    def size(self) -> int:
        """Bytes on disk."""
        return self._database.size()

    def check(self) -> None:
        """Read everything, and raise `ArchiveError` if any of it is damaged."""
        with self._database.reading() as db:
            db.verify()

    def clean(
        self,
        idle_days: float | EllipsisType | None = ...,
        max_bytes: int | EllipsisType | None = ...,
    ) -> list[str]:
        """Forget idle conversations, then the stalest while over the cap. Returns the names.

        A limit that is left out is that of the daily cleaning.
        """
        stated = _stated(idle_days=idle_days, max_bytes=max_bytes)
        limits, now = self.limits()._replace(**stated), time.time()
        removed = list(self._expire(limits, now, used_before=now))
        self._database.tidy(shrink=True)
        return removed

    def _scope(self, conversation: str) -> "Scope":
        return Scope(self._database, lambda db: [db.keys_of(conversation)])

    def _remove(self, conversations: list[int]) -> None:
        for number in conversations:
            with self._database.writing() as db:
                db.remove(number)
        self._database.tidy()  # even if there was none: an earlier attempt may have been cut short

    def _clean_a_little(self, limits: Limits, now: float) -> None:
        """A compaction is waiting, so stop early. The next write carries on."""
        deadline = time.monotonic() + _AUTOMATIC_CLEANING_SECONDS
        for _ in self._expire(limits, now, used_before=now - _DAY):
            if time.monotonic() > deadline:
                return
        with self._database.writing() as db:
            db.note_cleaned(now)
        self._database.tidy()

    def _expire(self, limits: Limits, now: float, used_before: float) -> Iterator[str]:
        """Remove conversations, least recently used first, and yield the name of each.

        Each goes in a transaction of its own, so that other writers never wait long.
        """
        with self._database.reading() as db:
            transcripts, candidates = db.transcripts(), db.least_used(used_before)
        for number, name, used in candidates:
            if any(map(may_exist, transcripts[number])):
                continue
            idle = limits.idle_days is not None and now - used >= limits.idle_days * _DAY
            if not idle and limits.max_bytes is None:
                return
            with self._database.writing() as db:
                if not idle and db.bytes_in_use() <= (limits.max_bytes or 0):
                    return
                if not db.lock_if_unused(number, used):
                    continue
                db.remove(number)
            yield name


class Scope:
    """A `Reader` of the conversations whose keys `reach` gives."""

    def __init__(
        self, database: Database, reach: Callable[[Tables], list[Keys]], is_whole: bool = True
    ) -> None:
        self._database, self._reach, self._is_whole = database, reach, is_whole

    def indexed_part(self) -> "Scope":
        """Searches only what is indexed already, so it answers at once."""
        return Scope(self._database, self._reach, is_whole=False)

    def get(self, ids: Collection[str]) -> dict[str, Original]:
        with self._database.reading() as db:
            found = {k: o for keys in self._reach(db) for k, o in db.by_id(keys, ids).items()}
            stale = _stale(db, found)
        _note_use(self._database, stale)
        return {original.id: original for original in found.values()}

    def stored_times(self, ids: Collection[str]) -> dict[str, float]:
        with self._database.reading() as db:
            newest_first = (db.stored_times(keys, ids) for keys in reversed(self._reach(db)))
            return {id: stored for times in newest_first for id, stored in times.items()}

    def listings(self, ids: Collection[str]) -> Iterator[tuple[Collection[str], list[Original]]]:
        held: defaultdict[int, list[str]] = defaultdict(list)
        with self._database.reading() as db:
            for keys in self._reach(db):
                for key, original in db.by_id(keys, ids).items():
                    held[key >> POSITION_BITS].append(original.id)
            found = [(own, db.listings(keys_of(number))) for number, own in held.items()]
        yield from found

    def search(self, query: str, limit: int = 10, needs_all_words: bool = False) -> list[Original]:
        asked = Query(query, needs_all_words)
        if not asked.literal or limit < 1:
            return []
        with self._database.reading() as db:  # as a rule, this one transaction is enough
            reach = self._reach(db)
            stale = _stale(db, [first for first, _ in reach])
            is_indexed = not (self._is_whole and any(map(db.unindexed, reach)))
            found = best(db, reach, asked, {}, limit, self._is_whole) if is_indexed else []
        if not is_indexed:
            unsaved = self._catch_up(asked)
            with self._database.reading() as db:
                found = best(db, reach, asked, unsaved, limit)
        _note_use(self._database, stale)
        return found

    def index(self) -> None:
        for _ in self.indexing():
            pass

    def indexing(self) -> Iterator[float]:
        """Index the most recently used first, and yield the share that is done after each step."""
        for segment, share in self._missing_segments():
            buckets = segment.buckets()
            with self._database.writing() as db:
                db.save_segment(segment.keys, buckets)
            yield share

    def _catch_up(self, asked: Query) -> Places:
        """Index what is new. Returns the places of the query's words that could not be saved."""
        unsaved: Places = {word: {} for word in asked.words}
        for segment, _ in self._missing_segments():
            buckets = segment.buckets()
            try:
                with self._database.writing(_BRIEF_PATIENCE_SECONDS) as db:
                    db.save_segment(segment.keys, buckets)
            except ArchiveError:  # read-only, full or busy: the segment serves this search only
                for word in unsaved.keys() & segment.places.keys():
                    unsaved[word][segment.keys[0]] = segment.places[word]
        return unsaved

    def _missing_segments(self) -> Iterator[tuple[Segment, float]]:
        """Each comes with the share of the work that is done. No lock is held to build one."""
        with self._database.reading() as db:
            runs = [run for keys in self._reach(db) for run in db.unindexed(keys)]
        done, total = 0, sum(last + 1 - first for first, last in runs)
        for first, last in runs:
            while first <= last:
                with self._database.reading() as db:
                    texts = segment_texts(db.in_range((first, last)))
                if not texts:  # forgotten meanwhile
                    break
                done += len(texts)
                yield build_segment(first, texts), done / total
                first += len(texts)


def may_exist(path: Path) -> bool:
    """True too for a file that cannot be looked at, as on a drive that does not answer."""
    try:
        path.stat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True


def _stated(**limits: object) -> dict[str, Any]:
    """Those that are not left out with `...`."""
    stated = {name: value for name, value in limits.items() if value is not ...}
    for name, value in stated.items():
        if value is not None and not (isinstance(value, int | float) and value >= 0):
            raise UsageError(f"{name} must be a number, zero or more, not {value!r}")
    return stated


def _stale(db: Tables, keys: Collection[int]) -> list[int]:
    return db.unused_since(keys, time.time() - _USE_RESOLUTION_SECONDS)


def _note_use(database: Database, conversations: list[int]) -> None:
    """Reading counts as use, but must not fail because the archive cannot be written."""
    if conversations:
        with suppress(ArchiveError), database.writing(_BRIEF_PATIENCE_SECONDS) as db:
            db.note_use(conversations, time.time())
