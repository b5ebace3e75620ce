"""Codex's rollouts: `sessions/Y/M/D/rollout-TIME-ID.jsonl`, which it packs once they are old."""

import re
from collections.abc import Iterator
from pathlib import Path

from jevfold.conversations.local import LocalConversation, head, in_files
from jevfold.settings.home import codex_folder

_NAME = re.compile(r"rollout-.*?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl(?:\.zst)?")
_OF_A_SUBAGENT = re.compile(rb'[{,]\s*"source":\s*\{\s*"(?:subagent|internal)"')


def place() -> Path:
    return codex_folder() / "sessions"


def rollouts(folder: Path) -> dict[str, Path]:
    """By thread. While one is there both plain and packed, the plain one counts."""
    paths = sorted(folder.rglob("rollout-*"), key=str, reverse=True)
    return {name[1]: path for path in paths if (name := _NAME.fullmatch(path.name))}


def find(project: Path | None) -> Iterator[LocalConversation]:
    found = in_files("codex", rollouts(place()).items(), project)
    return (one for one in found if not _OF_A_SUBAGENT.search(head(one.path)))
