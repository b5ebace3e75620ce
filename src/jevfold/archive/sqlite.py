"""The archives that jevfold ships: one logic, over a file or over memory."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import EllipsisType

from jevfold.archive import index, links, plans, ranking, upkeep
from jevfold.archive.database import PATIENCE_SECONDS, Database, FileDatabase, MemoryDatabase
from jevfold.archive.index import Segment
from jevfold.archive.links import Keys
from jevfold.archive.protocols import Entry
from jevfold.archive.schema import keys_of
from jevfold.archive.upkeep import DAY, Conversation, Limits
from jevfold.archive.words import Query
from jevfold.core.markers import MARKER
from jevfold.core.original import Original
from jevfold.core.promises import Promise, upholds
from jevfold.errors import ArchiveError, UsageError
from jevfold.settings.home import data_folder

FILE_NAME = "archive.sqlite3"
_USE_RESOLUTION_SECONDS = 600
_AUTOMATIC_CLEANING_SECONDS = 0.1
_BRIEF_PATIENCE_SECONDS = 0.2

AnyPath = str | os.PathLike[str]


class Store:
    """An `Archive`, and more for hosts. The conversation None is the owner's view of them all."""

    def __init__(
        self, database: Database, location: str, **limits: float | EllipsisType | None
    ) -> None:
        self._database, self.location = database, location
        self._limits = upkeep.stated_limits(**limits)

    @upholds(Promise.NOTHING_IS_LOST)
    def put(self, conversation: str, originals: Sequence[Original]) -> None:
        now = time.time()
        with self._database.writing() as db:
            number = links.enter(db, conversation, now)
            links.link(db, number, links.store(db, originals, now))
            limits = upkeep.due(db, self._limits, now)
        if limits:
            # The originals are safe by now, and cleaning can wait for another day.
            with suppress(ArchiveError):
                self._clean_a_little(limits, now)

    @upholds(Promise.PRIVATE)
    def get(self, conversation: str | None, ids: Collection[str]) -> dict[str, Original]:
        with self._database.reading() as db:
            found = links.by_id(db, links.reach(db, conversation), ids)
        self._note_use(found)
        return {original.id: original for original in found.values()}

    def search(self, conversation: str | None, query: str, limit: int = 10) -> list[Original]:
        return self._search(conversation, Query(query), limit)

    def search_all_words(self, conversation: str, query: str, limit: int) -> list[Original]:
        """Only originals that have every word of the query. It reads no others, so is quicker."""
        return self._search(conversation, Query(query, needs_all_words=True), limit)

    def forget(self, conversation: str) -> None:
        with self._database.reading() as db:
            number = links.number_of(db, conversation)
            _, free = upkeep.space(db)
        if number is not None:
            with self._database.writing() as db:
                upkeep.remove(db, number)
        if number is not None or free:  # free space: an earlier attempt may have been cut short
            self._database.rewrite()

    def put_plan(self, conversation: str, key: str, plan: bytes) -> None:
        with self._database.writing() as db:
            plans.put(db, links.enter(db, conversation, time.time()), key, plan)

    def plan_keys(self, conversation: str) -> list[str]:
        with self._database.reading() as db:
            number = links.number_of(db, conversation)
            keys = plans.keys(db, number)
            own = [] if number is None else keys_of(number)[:1]
            is_stale = upkeep.unused_since(db, own, time.time() - _USE_RESOLUTION_SECONDS)
        if is_stale:  # asked here first, because each request would pay for another connection
            self._note_use(own)
        return keys

    def get_plans(self, conversation: str, keys: Collection[str]) -> dict[str, bytes]:
        with self._database.reading() as db:
            return plans.get(db, links.number_of(db, conversation), keys)

    def index(self, conversation: str | None) -> None:
        """Do now the work that the next search would begin with."""
        with self._database.reading() as db:
            keys = links.reach(db, conversation)
        for segment in self._segments(keys):
            self._save(segment)

    def note_transcript(
        self, conversation: str, path: AnyPath, project: AnyPath | None = None
    ) -> None:
        """While this file exists, the conversation is never cleaned away."""
        with self._database.writing() as db:
            number = links.enter(db, conversation, time.time())
            transcript = os.fsencode(Path(path).resolve())
            db.execute("INSERT OR IGNORE INTO transcripts VALUES (?, ?)", (number, transcript))
            if project is not None:
                update = "UPDATE conversations SET project = ? WHERE number = ?"
                db.execute(update, (os.fsencode(Path(project).resolve()), number))

    def continue_from(self, conversation: str, earlier: str) -> None:
        """Let a fork or a copy reach all that `earlier` holds now, whatever becomes of it."""
        with self._database.reading() as db:
            if links.number_of(db, earlier) is None:
                return
        with self._database.writing() as db:
            held = links.links_in(db, links.reach(db, earlier))
            number = links.enter(db, conversation, time.time())
            links.link(db, number, held)
            plans.copy(db, number, links.number_of(db, earlier))

    def adopt(self, conversation: str, ids: Collection[str]) -> set[str]:
        """Link these ids, and those that their ledgers name, from anywhere. Returns those found.

        For the owner's command line only: elsewhere, an id in a text must open nothing.
        """
        found: dict[str, Original] = {}
        wanted = set(ids)
        while wanted:
            new = self.get(conversation, wanted)
            new |= self.get(None, wanted - new.keys())
            found |= new
            ledgers = (original.text for original in new.values() if original.kind == "ledger")
            wanted = {id for text in ledgers for id in MARKER.findall(text)} - found.keys()
        if found:
            self.put(conversation, [found[id] for id in sorted(found)])
        return set(found)

    def conversations(self, project: AnyPath | None = None) -> list[Conversation]:
        """All of them, or those noted with this project folder; the most recently used first."""
        with self._database.reading() as db:
            return upkeep.conversations(db, None if project is None else Path(project).resolve())

    def contents(self, conversation: str) -> list[Entry]:
        with self._database.reading() as db:
            return links.entries(db, links.reach(db, conversation))

    def stored_times(self, conversation: str | None, ids: Collection[str]) -> dict[str, float]:
        """When each was first stored, in seconds since the epoch."""
        with self._database.reading() as db:
            return links.stored_times(db, links.reach(db, conversation), ids)

    def clean(
        self,
        idle_days: float | EllipsisType | None = ...,
        max_bytes: int | EllipsisType | None = ...,
    ) -> list[str]:
        """Forget idle conversations, then the stalest while over the cap. Returns the names.

        A limit that is left out is that of the daily cleaning.
        """
        stated = self._limits | upkeep.stated_limits(idle_days=idle_days, max_bytes=max_bytes)
        with self._database.reading() as db:
            limits, now = upkeep.recorded_limits(db)._replace(**stated), time.time()
        removed = list(upkeep.expire(self._database, limits, now, used_before=now))
        with self._database.reading() as db:
            _, free = upkeep.space(db)
        if removed or free:
            self._database.rewrite()
        return removed

    def check(self) -> None:
        """Read everything, and raise `ArchiveError` if any of it is damaged."""
        with self._database.reading() as db:
            upkeep.verify(db)

    def _search(self, conversation: str | None, asked: Query, limit: int) -> list[Original]:
        if not asked.literal or limit < 1:
            return []
        with self._database.reading() as db:  # as a rule the only one: each costs a connection
            keys = links.reach(db, conversation)
            found = None if index.unindexed(db, keys) else ranking.best(db, keys, asked, {}, limit)
            own = () if conversation is None else keys[:1]
            is_stale = upkeep.unused_since(db, own, time.time() - _USE_RESOLUTION_SECONDS)
        if found is None:
            unsaved = self._catch_up(keys, asked)
            with self._database.reading() as db:
                found = ranking.best(db, keys, asked, unsaved, limit)
        if is_stale:
            self._note_use(own)
        return found

    def _catch_up(self, keys: Keys, asked: Query) -> ranking.Places:
        """Index what is new. Returns the places of the query's words that could not be saved."""
        unsaved: ranking.Places = {word: {} for word in asked.words}
        for segment in self._segments(keys):
            try:
                self._save(segment, _BRIEF_PATIENCE_SECONDS)
            except ArchiveError:  # read-only, full or busy: the segment serves this search only
                for word in unsaved.keys() & segment.places.keys():
                    unsaved[word][segment.keys[0]] = segment.places[word]
        return unsaved

    def _segments(self, keys: Keys) -> Iterator[Segment]:
        """What the index lacks. No lock is held while the words are gathered."""
        with self._database.reading() as db:
            runs = index.unindexed(db, keys)
        for first, last in runs:
            while first <= last:
                with self._database.reading() as db:
                    texts = index.read_texts(db, (first, last))
                if not texts:  # forgotten meanwhile
                    break
                yield index.build(first, texts)
                first += len(texts)

    def _save(self, segment: Segment, patience: float = PATIENCE_SECONDS) -> None:
        rows = index.rows_of(segment)
        with self._database.writing(patience) as db:
            index.save(db, segment.keys, rows)

    def _note_use(self, keys: Collection[int]) -> None:
        """Reading counts as use, where it can be noted: it must not fail for want of a write."""
        if not keys:
            return
        now = time.time()
        with self._database.reading() as db:
            stale = upkeep.unused_since(db, keys, now - _USE_RESOLUTION_SECONDS)
        if stale:
            with suppress(ArchiveError), self._database.writing(_BRIEF_PATIENCE_SECONDS) as db:
                update = "UPDATE conversations SET used = ? WHERE number = ?"
                db.executemany(update, [(now, number) for number in stale])

    def _clean_a_little(self, limits: Limits, now: float) -> None:
        """A compaction is waiting, so a backlog is spread over several. Live ones are spared."""
        deadline = time.monotonic() + _AUTOMATIC_CLEANING_SECONDS
        for _ in upkeep.expire(self._database, limits, now, used_before=now - DAY):
            if time.monotonic() > deadline:
                return
        with self._database.writing() as db:
            db.execute("UPDATE upkeep SET cleaned = ?", (now,))
            in_use, free = upkeep.space(db)
        if free > in_use:
            self._database.rewrite()


class SqliteArchive(Store):
    """The archive in a file, or in the file `archive.sqlite3` of an existing folder.

    With no path it is the user's own. Nothing is created before the first write, and with
    `read_only` not even a time of use is written. `idle_days` and `max_bytes` govern the daily
    cleaning; None turns either off. Left out, each is as it was last given: at first, 90 days
    and no cap.
    """

    def __init__(
        self,
        path: AnyPath | None = None,
        *,
        idle_days: float | EllipsisType | None = ...,
        max_bytes: int | EllipsisType | None = ...,
        read_only: bool = False,
    ) -> None:
        self.path = data_folder() / FILE_NAME if path is None else _file_at(os.fspath(path))
        super().__init__(
            FileDatabase(self.path, read_only),
            str(self.path),
            idle_days=idle_days,
            max_bytes=max_bytes,
        )

    def __repr__(self) -> str:
        return f"SqliteArchive({str(self.path)!r})"

    def size(self) -> int:
        """Bytes on disk."""
        return self.path.stat().st_size if self.path.exists() else 0


class MemoryArchive(Store):
    """An archive that lasts as long as this object, and never touches the disk."""

    def __init__(self) -> None:
        super().__init__(MemoryDatabase(), "memory", idle_days=None)


def _file_at(name: str) -> Path:
    if name in ("", ":memory:") or "\0" in name:
        raise UsageError(f"{name!r} names no archive file; for one in memory, use MemoryArchive()")
    path = Path(name).expanduser().absolute()
    is_folder = name.endswith(("/", os.sep)) or os.path.isdir(path)  # noqa: PTH112 (never raises)
    return path / FILE_NAME if is_folder else path
