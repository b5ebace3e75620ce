"""One saved conversation: what is known without reading it, and how to read and resume it."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from jevfold.conversations import opencode_database
from jevfold.errors import InputError
from jevfold.formats.packing import is_packed, unpacking

if TYPE_CHECKING:
    from jevfold.files import Document

Agent = Literal["claude", "codex", "pi", "opencode"]

AGENT_NAMES: dict[Agent, str] = {
    "claude": "Claude Code",
    "codex": "Codex",
    "pi": "pi",
    "opencode": "OpenCode",
}
_RESUME = {
    "claude": "claude --resume",
    "codex": "codex resume",
    "pi": "pi --session",
    "opencode": "opencode --session",
}
# Within a JSON string every quote is escaped, so no message's text can match.
_FOLDER = re.compile(rb'[{,]\s*"cwd":\s*("(?:[^"\\]|\\.)*")')
_HEADS = (4096, 1 << 20)  # Claude Code names the folder after the first prompt, which may be long


class LocalConversation(NamedTuple):
    agent: Agent
    id: str
    path: Path
    """The transcript. For OpenCode, the database that holds all of its conversations."""
    modified: float
    """In seconds since the epoch."""
    size: int = 0
    """Of the transcript, in bytes."""

    def project(self) -> str | None:
        """The folder in which it began."""
        if self.agent == "opencode":
            return opencode_database.session(self.path, self.id).directory
        for size in _HEADS:
            if found := _FOLDER.search(head(self.path, size)):
                with suppress(ValueError):
                    return str(json.loads(found[1]))
        return None

    def resume_command(self) -> str:
        return resume_command(self.agent, self.id, self.project())

    def read(self) -> bytes:
        """What `files.parse` takes. Of a Codex fork, only what came after the fork."""
        from jevfold import files  # slow to import, and listing does not need it

        if self.agent == "opencode":
            return opencode_database.export(self.path, self.id)
        return files.read_bytes(self.path)

    def load(self) -> "Document":
        from jevfold import files

        return files.parse(self.read()) if self.agent == "opencode" else files.load(self.path)

    def title(self, document: "Document") -> str:
        """The name that the user or the agent gave it, or else the first thing typed."""
        from jevfold.core.view import Text, Voice
        from jevfold.formats.claude_code import TranscriptView

        if self.agent == "opencode":
            return opencode_database.session(self.path, self.id).title
        if isinstance(document.view, TranscriptView):
            return document.view.title
        texts = (part for part in document.view.parts if isinstance(part, Text))
        return next((text.text for text in texts if text.voice is Voice.TYPED), "").strip()


def resume_command(agent: str, id: str, project: str | None) -> str:
    command = f"{_RESUME[agent]} {quoted(id)}"
    if project is None or Path(project) == Path.cwd():
        return command
    return f"cd {quoted(project)} && {command}"


def in_files(
    agent: Agent, files: Iterable[tuple[str, Path]], project: Path | None = None
) -> Iterator[LocalConversation]:
    """From ids and their transcripts. With a project, only those that began there."""
    for id, path in files:
        with suppress(OSError):  # an agent removes old ones at any time
            status = path.stat()
            found = LocalConversation(agent, id, path, status.st_mtime, status.st_size)
            if found.size and (project is None or found.project() == str(project)):
                yield found


def head(path: Path, size: int = _HEADS[0]) -> bytes:
    """The first bytes of a transcript, unpacked. Empty if it cannot be read."""
    with suppress(OSError, InputError), path.open("rb") as stream:
        if not is_packed(data := stream.read(size)):
            return data
        with unpacking(stream) as inner:
            return inner.read(size)
    return b""


def quoted(word: str) -> str:
    """For this system's shell."""
    posix = shlex.quote(word)
    return '"' + word.replace('"', '\\"') + '"' if os.name == "nt" and posix != word else posix
