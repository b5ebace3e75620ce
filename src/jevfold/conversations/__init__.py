"""Find the conversations that Claude Code, Codex, pi and OpenCode saved on this machine.

Subagents' conversations are left out. Nothing here writes to an agent's files.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from jevfold.conversations import claude_code, codex, opencode, pi
from jevfold.conversations.claude_code import folder_name
from jevfold.conversations.local import AGENT_NAMES, Agent, LocalConversation, resume_command
from jevfold.errors import InputError, NotFoundError, UsageError

if TYPE_CHECKING:
    from jevfold.files import Document

__all__ = [
    "AGENT_NAMES",
    "Agent",
    "LocalConversation",
    "folder_name",
    "last",
    "named",
    "places",
    "recent",
    "resume_command",
    "short_ids",
    "with_dialogue",
]

_FINDERS = (claude_code, codex, pi, opencode)
_SHORTEST_ID = 8


def places() -> list[Path]:
    """Where each agent keeps them, whether or not it is installed."""
    return [finder.place() for finder in _FINDERS]


def recent(project: Path | None = None) -> list[LocalConversation]:
    """All of them, or those that began in this folder; the newest first."""
    found = (conversation for finder in _FINDERS for conversation in finder.find(project))
    return sorted(found, key=lambda conversation: -conversation.modified)


def with_dialogue(found: list[LocalConversation]) -> Iterator[tuple[LocalConversation, "Document"]]:
    """Loads them one by one, and passes over the files that hold no conversation."""
    for conversation in found:
        try:
            document = conversation.load()
        except InputError:
            continue
        if document.view.parts:
            yield conversation, document


def last() -> tuple[LocalConversation, "Document"]:
    """The newest of the working folder, or else of any folder."""
    for conversation in recent(Path.cwd()) or recent():
        # A damaged file is an error here: the next one is not what the user asked for.
        document = conversation.load()
        if document.view.parts:
            return conversation, document
    raise NotFoundError(
        f"no conversation in {', '.join(map(str, places()))}. Set CLAUDE_CONFIG_DIR, CODEX_HOME "
        "or PI_CODING_AGENT_DIR if an agent keeps them elsewhere, or name a file"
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


def short_ids(found: Iterable[LocalConversation]) -> dict[str, str]:
    """Enough of each id for `named`. Most agents begin an id with the time, so eight may not do."""
    lengths = dict.fromkeys(sorted({conversation.id for conversation in found}), _SHORTEST_ID)
    for pair in pairwise(lengths):
        shared = sum(takewhile(bool, map(str.__eq__, *pair)))
        for id in pair:
            lengths[id] = max(lengths[id], shared + 1)
    return {id: id[:length] for id, length in lengths.items()}
