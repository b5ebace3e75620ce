"""Claude Code's transcripts: a folder for each project, and a file for each conversation."""

import os
import re
import string
from collections.abc import Iterator
from pathlib import Path
from struct import iter_unpack

from jevfold.conversations.local import LocalConversation, in_files
from jevfold.settings.home import claude_folder

_FOLDER_CHARS = 200


def place() -> Path:
    return claude_folder() / "projects"


def find(project: Path | None) -> Iterator[LocalConversation]:
    paths = place().glob(f"{folder_name(project) if project else '*'}/*.jsonl")
    return in_files("claude", ((p.stem, p) for p in paths if not p.name.startswith("agent-")))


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
