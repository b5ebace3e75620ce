"""OpenCode's sessions, which are all in one SQLite database."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jevfold.conversations import opencode_database
from jevfold.conversations.local import LocalConversation
from jevfold.errors import InputError
from jevfold.settings.home import folder_in


def place() -> Path:
    """The same on every system: OpenCode follows XDG on macOS and Windows too."""
    data = folder_in("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return data / "opencode" / (os.environ.get("OPENCODE_DB") or "opencode.db")


def find(project: Path | None) -> Iterator[LocalConversation]:
    path = place()
    with suppress(InputError):  # one agent's damaged store must not hide the others'
        for session in opencode_database.sessions(path) if path.is_file() else ():
            if project is None or Path(session.directory) == project:
                yield LocalConversation("opencode", session.id, path, session.modified)
