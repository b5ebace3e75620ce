"""Ask the index and the archive, and put their hits in one order."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import takewhile
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from jevfold.archive import Store
from jevfold.archive.excerpts import Searched
from jevfold.archive.tables import Heading
from jevfold.archive.words import Query, lowered, run_together
from jevfold.core.original import Original
from jevfold.search.index import SIGNS, SearchIndex, Texts, agents_id

DEFAULT_LIMIT = 10
_HITS_PER_CONVERSATION = 3
_PASSAGE_LINES = 3
_PLACES_TRIED = 6
# A bound on the work in each store, which is read newest first. Only common words reach it.
_CHARACTERS_PER_HIT = 200_000
_CHARACTERS_PER_TEXT = 2000  # fetching one takes as long as reading so many
_SPEAKERS = {sign: speaker for speaker, sign in SIGNS.items()}
_SPEAKERS |= {"typed": "user", "assistant": "assistant", "thinking": "thinking"}  # in the archive
_PHRASE, _TOGETHER, _SCATTERED = range(3)

Rank = tuple[int, bool]
"""Lower is better: how far apart the words are, then whether the text is no prompt or reply."""


class Filter(NamedTuple):
    project: str | None = None
    """A folder, with those below it, or the name of one."""
    since: float = 0.0


class Match(NamedTuple):
    conversation: str
    project: str | None
    time: float
    speaker: str
    call: str | None
    passage: str
    archived_as: str | None
    """The id that `recall` takes, if it was found in the archive."""
    rank: Rank


class Search:
    """Finds the texts that have every word, in one store after another."""

    def __init__(self, query: Query, only: Filter, limit: int) -> None:
        self._query, self._only, self._limit = query, only, limit
        self._folder = Path(only.project).expanduser().resolve() if only.project else None
        self._matches: list[Match] = []
        self._as_good: dict[Rank, Counter[str]] = {}
        self._seen: set[object] = set()
        self.is_partial = False
        """Whether older texts with every word were left unread."""

    def look_in(self, store: Store, has_talk: bool) -> None:
        """It stops once no older text could take a hit's place."""
        headings = [heading for heading in store.headings() if self._is_wanted(heading)]
        forgotten = SearchIndex().forgotten(heading.name for heading in headings)
        headings = [heading for heading in headings if heading.name not in forgotten]
        best, work = (_PHRASE, not has_talk), 0
        with closing(store.with_all_words(self._query, headings, self._only.since)) as holders:
            for heading, found in takewhile(lambda _: self._has_room(best), holders):
                for original, time in found:
                    if not self._has_room(best, heading.name):
                        break
                    if work > _CHARACTERS_PER_HIT * max(self._limit, DEFAULT_LIMIT):
                        self.is_partial = True
                        return
                    work += len(original.text) + _CHARACTERS_PER_TEXT
                    if self._may_count(original, heading.name):
                        self._add(heading, original, time, not isinstance(store, Texts))

    def best(self) -> list[Match]:
        """By rank, then the newest first. One long conversation does not fill the page."""
        ranked = sorted(self._matches, key=lambda match: (match.rank, -match.time))
        varied = set(_varied(ranked))
        chosen = set(sorted(ranked, key=lambda m: (m.rank[0], m not in varied))[: self._limit])
        return [match for match in ranked if match in chosen]

    def _has_room(self, rank: Rank, conversation: str = "") -> bool:
        """Whether one more hit of this rank, from this conversation, could be shown."""
        if rank not in self._as_good:
            self._as_good[rank] = Counter(m.conversation for m in self._matches if m.rank <= rank)
        counts = self._as_good[rank]
        varied = sum(min(count, _HITS_PER_CONVERSATION) for count in counts.values())
        return max(varied, counts[conversation]) < self._limit

    def _may_count(self, original: Original, conversation: str) -> bool:
        """A quick guess at its rank spares most texts the search for a passage."""
        is_aside = _is_aside(original)
        if self._has_room((_SCATTERED, is_aside), conversation):
            return True
        if self._query.phrase in lowered(original.text):
            return self._has_room((_PHRASE, is_aside), conversation)
        has_room = self._has_room((_TOGETHER, is_aside), conversation)
        return has_room and self._query.is_in_one_line(original.text)

    def _is_wanted(self, heading: Heading) -> bool:
        if heading.used < self._only.since or not self._folder:
            return heading.used >= self._only.since
        project, name = heading.project or "", (self._only.project or "").rstrip("/\\")
        names = PureWindowsPath(project.casefold()).parts  # takes / and \
        return name.casefold() in names or Path(project).is_relative_to(self._folder)

    def _is_new(self, *keys: object) -> bool:
        is_new = self._seen.isdisjoint(keys)
        self._seen.update(keys)
        return is_new

    def _add(self, heading: Heading, original: Original, time: float, is_archived: bool) -> None:
        # A fork repeats its parent's records with their times, and the archive has them too.
        is_new = self._is_new((original.id, time), (original.id, agents_id(heading.name)))
        if not is_new or original.kind in ("ledger", "media"):
            return
        searched = Searched(original, self._query)
        if self._query.lacking(f"{original.source}\n{searched.text}"):  # only its parts are there
            return
        passage = "\n".join(_passage(searched, self._query))
        if not self._is_new((_squeezed(passage), agents_id(heading.name))):
            return
        distance = _PHRASE if _squeezed(self._query.phrase) in _squeezed(passage) else _TOGETHER
        if "\n" in passage or self._query.lacking(passage):
            distance = _SCATTERED
        (speaker, call), rank = _speaker_and_call(original), (distance, _is_aside(original))
        id = original.id if is_archived else None
        match = Match(heading.name, heading.project, time, speaker, call, passage, id, rank)
        self._matches.append(match)
        self._as_good.clear()


def _passage(searched: Searched, query: Query) -> list[str]:
    """The best line, and further ones for the words that it lacks."""
    lines: dict[int, str] = {}
    needles = query.needles
    for _ in range(_PASSAGE_LINES):
        at = searched.spots({needle: len(needle) for needle in needles}, _PLACES_TRIED)[0].at
        lines[at] = searched.shown(at).strip()
        lacking = query.lacking("\n".join(lines.values()))
        left = (name for name in lacking if name in run_together(searched.text))
        if not (needles := [word for name in left for word in query.words if word in name]):
            break
    return [lines[at] for at in sorted(lines)]


def _squeezed(text: str) -> str:
    return " ".join(lowered(text).split())


def _varied(matches: Sequence[Match]) -> list[Match]:
    counts: Counter[str] = Counter()
    kept = []
    for match in matches:
        counts[match.conversation] += 1
        if counts[match.conversation] <= _HITS_PER_CONVERSATION:
            kept.append(match)
    return kept


def _is_aside(original: Original) -> bool:
    return _speaker_and_call(original) not in (("user", None), ("assistant", None))


def _speaker_and_call(original: Original) -> tuple[str, str | None]:
    if original.kind in ("result", "json"):
        return "tool", original.source
    if original.kind == "argument":
        return "assistant", original.source
    return _SPEAKERS.get(original.source, "host"), None
