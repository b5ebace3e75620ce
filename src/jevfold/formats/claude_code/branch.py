"""Find the rows that the model sees: the live branch, from the last compaction on.

The spine is the path from the newest row up through its parents. Parallel calls put some live rows
on side branches, so those are gathered separately. Branches that the user rewound are left out:
they begin with a prompt, and a live side branch never does.
"""

from collections import Counter
from collections.abc import Sequence
from heapq import merge

from jevfold.formats.claude_code.records import (
    Record,
    answered_by,
    called_by,
    derived_id,
    is_boundary,
    is_dialogue,
    is_prompt,
    object_at,
    response_of,
    text_at,
)


def is_linked(record: Record) -> bool:
    return is_dialogue(record) or ("parentUuid" in record and "uuid" in record)


def live_branch(records: Sequence[Record], repairs: Counter[str]) -> list[Record]:
    tree = _Tree(records)
    spine = tree.spine(repairs)
    ordered = merge(spine, tree.side_rows(spine), key=tree.places.__getitem__)
    return [tree.rows[id] for id in ordered]


class _Tree:
    def __init__(self, records: Sequence[Record]) -> None:
        self.rows: dict[str, Record] = {}
        self.places: dict[str, int] = {}
        self._parents: dict[str, str | None] = {}
        self._previous: dict[str, str | None] = {}
        self._leaf: str | None = None
        self._boundary = -1
        # A subagent's own file has only sidechain rows; in any other file they are foreign.
        subagent = all(record.get("isSidechain") for record in records if is_dialogue(record))
        previous = None
        for place, record in enumerate(records):
            if record.get("type") == "last-prompt" and record.get("explicit"):  # a rewind
                leaf = text_at(record, "leafUuid")
                self._leaf = leaf if leaf in self.rows else self._leaf
            if is_linked(record) and (subagent or not record.get("isSidechain")):
                previous = self._add(record, place, previous)
        self._splice_preserved()

    def _add(self, record: Record, place: int, previous: str | None) -> str:
        id = text_at(record, "uuid")
        if id is None:
            id = derived_id(str(place))
            record = record | {"uuid": id}
        if id not in self.rows:
            self._previous[id] = previous
            if is_dialogue(record) or is_boundary(record):
                self._leaf = id
        self.rows[id], self.places[id] = record, place
        # A retry notice is logged after its turn, yet names a row from the turn's beginning. The
        # next prompt hangs on the notice, so believing it would skip the whole turn.
        is_trusted = "parentUuid" in record and record.get("subtype") != "api_error"
        parent = text_at(record, "parentUuid") if is_trusted else self._previous[id]
        # A result that a hook's compaction keeps still names the old copy of its call.
        if parent and answered_by(record) and self.places.get(parent, place) < self._boundary:
            parent = previous
        self._parents[id] = parent
        self._boundary = place if is_boundary(record) else self._boundary
        return id

    def _splice_preserved(self) -> None:
        """A summary can keep some earlier rows. Link those in after the row that it names."""
        boundary = next(filter(is_boundary, reversed(self.rows.values())), None)
        metadata = object_at(boundary, "compactMetadata")
        listed, segment = (
            object_at(metadata, k) for k in ("preservedMessages", "preservedSegment")
        )
        anchor = text_at(listed, "anchorUuid") or text_at(segment, "anchorUuid")
        ids = listed.get("uuids")
        if not isinstance(ids, list):
            ids = self._path(text_at(segment, "headUuid"), text_at(segment, "tailUuid"))
        kept = [id for id in ids if isinstance(id, str) and id in self.rows and id != anchor]
        if anchor not in self.rows or not kept:
            return
        self._parents |= {id: kept[-1] for id, parent in self._parents.items() if parent == anchor}
        self._parents |= zip(kept, [anchor, *kept], strict=False)
        if self._leaf == anchor:
            self._leaf = kept[-1]

    def _path(self, head: str | None, tail: str | None) -> list[str]:
        path: dict[str, None] = {}
        while tail in self.rows and tail not in path:
            path[tail] = None
            if tail == head:
                return list(reversed(path))
            tail = self._parents[tail]
        return []

    def spine(self, repairs: Counter[str]) -> list[str]:
        walked: dict[str, None] = {}
        id = self._leaf
        while id is not None:
            walked[id] = None
            if is_boundary(self.rows[id]):
                break
            parent = self._parents[id]
            if parent is not None and (parent not in self.rows or parent in walked):
                parent = self._previous[id]
                while parent in walked:
                    parent = self._previous[parent]
                repairs["rows with a missing parent, joined to the row before"] += bool(parent)
            id = parent
        return list(reversed(walked))

    def side_rows(self, spine: list[str]) -> list[str]:
        """In file order: the rest of live responses, their results, and rows attached to those."""
        if not spine:
            return []
        # A hook's compaction repeats responses under the same ids; older copies do not count.
        start = self.places[spine[0]]
        on_spine = set(spine)
        aside = self.rows.keys() - on_spine
        if not aside:
            return []
        responses = {response_of(self.rows[id]) for id in spine} - {None}
        calls = {call for id in spine for call in called_by(self.rows[id])}
        answered = {call for id in spine for call in answered_by(self.rows[id])}
        found: dict[str, None] = {}
        for id in sorted(aside, key=self.places.__getitem__):
            row, parent = self.rows[id], self._parents[id]
            has_live_parent = parent in on_spine or parent in found
            if results := answered_by(row):
                live = any(call in calls and call not in answered for call in results)
                live &= has_live_parent or self.places[id] > start
            elif row.get("type") == "assistant":
                live = response_of(row) in responses and (
                    has_live_parent or self.places[id] > start
                )
            elif row.get("type") == "user":
                is_tools = parent in found or text_at(row, "sourceToolUseID") in calls
                live = has_live_parent and is_tools and not is_prompt(row)
            else:
                live = has_live_parent and self.places[id] > start and not is_boundary(row)
            if live:
                found[id] = None
                calls.update(called_by(row))
                answered.update(results)
        return list(found)
