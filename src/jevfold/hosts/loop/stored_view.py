"""Keep in the archive which lines the last request showed, for a guard in any process.

`answer` is given a call but no history, and may run in another process than `prepare`. So each
request that shows new lines adds a record beside the plans. A record holds what was added since the
one before, or starts afresh if anything has left.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from struct import iter_unpack, pack
from zlib import crc32

from jevfold.archive import PlanStore
from jevfold.core.agents.tools import NamedKinds
from jevfold.core.view import Part
from jevfold.errors import ArchiveError
from jevfold.session.visible import Visible

_PREFIX = "view:"  # keys have three fields, like those of patches, which pass them over
_FRESH, _ADDED = "fresh", "added"


class StoredView:
    def __init__(self, store: PlanStore, conversation: str, named: NamedKinds) -> None:
        self._store, self._conversation, self._named = store, conversation, named
        self._keys: list[str] = []
        self._view = Visible()
        self._parts: Sequence[Part] = []
        """What this process last recorded. Empty if another has recorded since."""

    def current(self) -> Visible:
        keys = [key for key in self._store.plan_keys(self._conversation) if key.startswith(_PREFIX)]
        if keys != self._keys:
            start = max((at for at, key in enumerate(keys) if key.endswith(_FRESH)), default=0)
            records, view = self._store.get_plans(self._conversation, keys[start:]), Visible()
            for key in keys[start:]:
                view = _merged(view, _from_bytes(records.get(key, b"")))
            self._keys, self._view, self._parts = keys, view, []
        return self._view

    def record(self, parts: Sequence[Part], has_folds: bool) -> None:
        stored, known = self.current(), len(self._parts)
        if not (has_folds or self._keys):  # nothing has left, so nothing can be refused
            return
        if known and parts[:known] == self._parts:
            view = _merged(stored, Visible.of(parts[known:], self._named))
        else:
            view = Visible.of(parts, self._named)
        if view != stored:
            is_added = bool(self._keys) and _merged(stored, view) == view
            record = _to_bytes(_added(stored, view) if is_added else view)
            # With the checksum, two processes that record at once do not take the same key.
            key = f"{_PREFIX}{len(self._keys)}:{crc32(record):x}-{_ADDED if is_added else _FRESH}"
            self._store.put_plan(self._conversation, key, record)
            self._keys = [*self._keys, key]
        self._view, self._parts = view, parts


def _merged(older: Visible, newer: Visible) -> Visible:
    return Visible(
        older.lines | newer.lines, {**older.read, **newer.read}, older.written | newer.written
    )


def _added(older: Visible, newer: Visible) -> Visible:
    read = dict(newer.read.items() - older.read.items())
    return Visible(newer.lines - older.lines, read, newer.written - older.written)


def _to_bytes(view: Visible) -> bytes:
    lines = b64encode(pack(f"<{len(view.lines)}I", *sorted(view.lines))).decode()
    return json.dumps([lines, view.read, sorted(view.written)], sort_keys=True).encode()


def _from_bytes(record: bytes) -> Visible:
    try:
        lines, read, written = json.loads(record)
        checksums = frozenset(value for (value,) in iter_unpack("<I", b64decode(lines)))
        return Visible(checksums, read, frozenset(written))
    except (ValueError, TypeError) as error:
        raise ArchiveError(f"a record in the archive cannot be read ({error})") from error
