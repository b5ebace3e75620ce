"""Where `jevfold search` keeps the texts of the agents' own transcripts.

The index is made of two archives. So it has the archive's words and file permissions, and
forgetting leaves no copy in it either. What the user and the assistant said has a file of its own,
or the far larger tool traffic would slow and crowd it.

The index can be deleted and built again. The list of forgotten conversations cannot, so it is kept
outside the index's folder.
"""

import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from jevfold.archive import SqliteArchive
from jevfold.core.original import Original, id_of
from jevfold.settings.home import data_folder

SIGNS = {"user": ">", "assistant": "<", "thinking": "~", "host": "#"}
"""The source of a text that is no call's. A word there would be found like a word of the text."""

# It holds no text, so its rows may move. A conversation's number is never used again.
_PROGRESS = """CREATE TABLE IF NOT EXISTS progress (
    number INTEGER PRIMARY KEY, modified REAL, size INTEGER, length INTEGER, checksum INTEGER
)"""


class Progress(NamedTuple):
    """How a transcript was when it was last read."""

    modified: float
    size: int
    length: int
    checksum: int
    """Of the bytes that were read. If those change, the transcript was not merely added to."""


class Dated(NamedTuple):
    original: Original
    time: float


class Texts(SqliteArchive):
    """An archive in which a text's time is when it was said."""

    def add(
        self, name: str, project: str | None, texts: Sequence[Dated], read: Progress, is_whole: bool
    ) -> None:
        with self._database.writing() as db:
            if not is_whole and db.number_of(name) is None:  # its beginning was removed meanwhile
                return
            number = db.enter(name, read.modified)
            db.add(number, [text.original for text in texts], (text.time for text in texts))
            # A text that recurs is stored once, and takes its newest time.
            keys, newest = db.keys_of(name), {original.id: time for original, time in texts}
            redate = f"UPDATE links SET stored = ? WHERE key IN (SELECT links.key FROM {db.BY_ID})"
            for id, stored in db.stored_times(keys, newest).items():
                if stored < newest[id]:
                    db.run(redate, newest[id], json.dumps([id]), *keys)
            if project:
                db.note_project(number, Path(project))
            db.run(_PROGRESS)
            db.run("REPLACE INTO progress VALUES (?, ?, ?, ?, ?)", number, *read)
        self.index(name)

    def progress(self) -> dict[str, Progress]:
        with self._database.reading() as db:
            if not (names := {head.number: head.name for head in db.headings()}):
                return {}
            rows = db.run("SELECT * FROM progress")
            return {names[number]: Progress(*read) for number, *read in rows if number in names}


class SearchIndex:
    def __init__(self) -> None:
        self.folder = data_folder() / "search"
        self.talk = Texts(self.folder / "talk.sqlite3")
        self.rest = Texts(self.folder / "rest.sqlite3")
        self._forgotten = data_folder() / "forgotten"

    def progress(self) -> dict[str, Progress | None]:
        """For each conversation that it holds. None if its two files disagree."""
        talk, rest = self.talk.progress(), self.rest.progress()
        return {
            name: talk[name] if talk.get(name) == rest.get(name) else None for name in talk | rest
        }

    def create(self) -> None:
        _make(self.folder)

    def forget(self, name: str) -> None:
        """For good, although the agent keeps the transcript.

        That holds for its later turns too, because a compaction writes old text there again.
        """
        _make(self._forgotten)
        (self._forgotten / id_of(name)).touch(mode=0o600)
        self.remove([name])

    def forgotten(self, names: Iterable[str]) -> set[str]:
        """Those of these names that were forgotten. Only their digests are kept."""
        try:
            digests = {path.name for path in self._forgotten.iterdir()}
        except FileNotFoundError:
            return set()
        return {name for name in names if id_of(agents_id(name)) in digests}

    def remove(self, names: Collection[str]) -> None:
        self.talk.forget_each(names)
        self.rest.forget_each(names)


def agents_id(name: str) -> str:
    """An agent's own id for an archived conversation. The proxy's are "proxy:KEY/ID/SUBAGENT"."""
    return name.split("/")[1] if name.startswith("proxy:") and "/" in name else name


def _make(folder: Path) -> None:
    """`parents` alone would leave a new data folder open to others."""
    for each in (folder.parent, folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
