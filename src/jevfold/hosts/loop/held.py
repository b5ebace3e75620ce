"""Let the model recall only what the caller's history still holds.

A caller may scrub a secret from its history, or rewind it, after the text was archived. `answer`
gets no history and may run in another process, so each change in the markers that a request shows
is recorded beside the plans.
"""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Any
from zlib import crc32

from jevfold.archive import FullArchive
from jevfold.core.markers import MARKER
from jevfold.core.original import Original
from jevfold.hosts.loop.outgoing import Outgoing

_PREFIX = "held:"  # keys have three fields, like those of patches, which pass them over
_MOST_HITS = 4096


class HeldArchive:
    """One conversation's archive, without the originals that its last request does not lead to."""

    def __init__(self, archive: FullArchive, conversation: str) -> None:
        self._archive, self._conversation = archive, conversation
        self._known: tuple[str, frozenset[str]] = ("", frozenset())
        self._archived: set[str] = set()
        """Since the last record. No marker names some of them, such as a message's other fields."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._archive, name)

    def put(self, conversation: str, originals: Sequence[Original]) -> None:
        self._archive.put(conversation, originals)
        self._archived.update(original.id for original in originals)

    def record(self, request: Outgoing, is_whole: bool) -> None:
        """A history that is not the whole one, such as a subagent's, only adds to what is held."""
        own, shown = [key for key in request.keys if key.startswith(_PREFIX)], request.marked
        signature = f"{'whole' if is_whole else 'part'}-{crc32(''.join(sorted(shown)).encode()):x}"
        is_new = not (own and own[-1].endswith(f":{signature}"))
        if self._archived or (is_new and (shown or (request.keys and is_whole))):
            patch, earlier = self._read(own[-1]) if own else ("", [])
            ids = {*shown, *request.thinking_ids(), *self._archived}
            if not is_whole or patch in request.chain:  # all that was held then still is
                ids.update(earlier)
            patch = "".join(request.chain[-1:]) if is_whole else patch
            record = json.dumps([patch, sorted(ids)]).encode()
            self._archive.put_plan(self._conversation, f"{_PREFIX}{len(own)}:{signature}", record)
        self._archived = set()

    def _read(self, key: str) -> tuple[str, list[str]]:
        """The newest patch that the request was made under, and the ids that lead to the rest."""
        stored = self._archive.get_plans(self._conversation, [key]).get(key, b'["", []]')
        patch, ids = json.loads(stored)
        return patch, ids

    def get(self, conversation: str, ids: Collection[str]) -> dict[str, Original]:
        held = self._held()
        return self._archive.get(conversation, ids if held is None else held.intersection(ids))

    def search(self, conversation: str, query: str, limit: int) -> list[Original]:
        return self._best(lambda most: self._archive.search(conversation, query, most), limit)

    def search_all_words(self, conversation: str, query: str, limit: int) -> list[Original]:
        search = self._archive.search_all_words
        return self._best(lambda most: search(conversation, query, most), limit)

    def _best(self, search: Callable[[int], list[Original]], limit: int) -> list[Original]:
        held, most = self._held(), limit
        while True:
            found = search(most)
            allowed = [original for original in found if held is None or original.id in held]
            if len(allowed) >= limit or len(found) < most or most >= _MOST_HITS:
                return allowed[:limit]
            most *= 4

    def _held(self) -> frozenset[str] | None:
        """None if no request has been recorded."""
        archive, conversation = self._archive, self._conversation
        keys = [key for key in archive.plan_keys(conversation) if key.startswith(_PREFIX)]
        if not keys:
            return None
        key, held = self._known
        if key != keys[-1]:
            key, held = keys[-1], frozenset()
            wanted = set(self._read(key)[1])
            texts = {e.id for e in archive.contents(conversation) if e.kind != "ledger"}
            while wanted:  # only listings lead further, so only they are read
                held |= wanted
                opened = archive.get(conversation, wanted - texts).values()
                listings = (original.text for original in opened if original.kind == "ledger")
                wanted = {id for text in listings for id in MARKER.findall(text)} - held
            self._known = key, held
        return held
