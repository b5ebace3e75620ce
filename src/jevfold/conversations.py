"""Find the Claude Code conversations on this machine. Listing them opens no file."""

import os
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from struct import iter_unpack
from typing import NamedTuple

from jevfold.errors import InputError, NotFoundError, UsageError
from jevfold.files import Document, load
from jevfold.settings.home import claude_folder

_FOLDER_CHARS = 200


class LocalConversation(NamedTuple):
    id: str
    path: Path
    modified: float
    """In seconds since the epoch."""


def recent(project: Path | None = None) -> list[LocalConversation]:
    """All of them, or those that began in this folder; the newest first."""
    pattern = f"{folder_name(project) if project else '*'}/*.jsonl"
    found = []
    for path in (claude_folder() / "projects").glob(pattern):
        with suppress(OSError):  # the client removes old ones at any time
            status = path.stat()
            if status.st_size and not path.name.startswith("agent-"):
                found.append(LocalConversation(path.stem, path, status.st_mtime))
    return sorted(found, key=lambda conversation: -conversation.modified)


def with_dialogue(found: list[LocalConversation]) -> Iterator[tuple[LocalConversation, Document]]:
    """Loads them one by one, and passes over the files that hold no conversation."""
    for conversation in found:
        try:
            document = load(conversation.path)
        except InputError:
            continue
        if document.view.parts:
            yield conversation, document


def last() -> tuple[LocalConversation, Document]:
    """The newest of the working folder, as `claude --continue` has it, or else of any folder."""
    for conversation in recent(Path.cwd()) or recent():
        # A damaged file is an error here: the next one is not what the user asked for.
        document = load(conversation.path)
        if document.view.parts:
            return conversation, document
    raise NotFoundError(
        f"no conversation in {claude_folder() / 'projects'}. Set CLAUDE_CONFIG_DIR if Claude "
        "Code keeps them elsewhere, or name a file"
    )


def named(id: str) -> LocalConversation:
    """The conversation with this id, or the only one whose id begins so."""
    found = [conversation for conversation in recent() if conversation.id.startswith(id)]
    exact = [conversation for conversation in found if conversation.id == id]
    if not found:
        raise NotFoundError(f"no file or conversation is called {id}; `jevfold` lists recent ones")
    if not exact and len({conversation.id for conversation in found}) > 1:
        raise UsageError(f"{len(found)} conversations begin with {id}; give more of the id")
    return (exact or found)[0]


def folder_name(project: str | os.PathLike[str]) -> str:
    """What the client calls a project's folder. It cuts a long name, and adds a hash to that."""
    name = re.sub(
        r"[^a-zA-Z0-9]", lambda c: "--" if ord(c[0]) > 0xFFFF else "-", os.fspath(project)
    )
    return name if len(name) <= _FOLDER_CHARS else f"{name[:_FOLDER_CHARS]}-{_hash(project)}"


def _hash(project: str | os.PathLike[str]) -> str:
    """Java's hash of a string, without its sign and in base 36."""
    value = 0
    for (unit,) in iter_unpack("<H", os.fspath(project).encode("utf-16-le", "surrogatepass")):
        value = (31 * value + unit) % 2**32
    value, digits = min(value, 2**32 - value), ""
    while value or not digits:
        value, digit = divmod(value, 36)
        digits = (string.digits + string.ascii_lowercase)[digit] + digits
    return digits
