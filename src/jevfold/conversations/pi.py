"""pi's sessions: `sessions/--FOLDER--/TIME_ID.jsonl`."""

from collections.abc import Iterator
from pathlib import Path

from jevfold.conversations.local import LocalConversation, in_files
from jevfold.settings.home import folder_in, pi_folder


def place() -> Path:
    return folder_in("PI_CODING_AGENT_SESSION_DIR") or pi_folder() / "sessions"


def find(project: Path | None) -> Iterator[LocalConversation]:
    paths = (*place().glob("*/*_*.jsonl"), *place().glob("*_*.jsonl"))
    return in_files("pi", ((path.stem.partition("_")[2], path) for path in paths), project)
