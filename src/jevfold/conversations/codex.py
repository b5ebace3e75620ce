"""Codex's rollouts: `sessions/Y/M/D/rollout-TIME-ID.jsonl`, which it packs once they are old."""

import re
from collections.abc import Iterator
from pathlib import Path

from jevfold.conversations.local import LocalConversation, head, in_files
from jevfold.settings.home import codex_folder

_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NAME = re.compile(rf"rollout-.*?(?P<thread>{_ID})(?P<rewind>_{_ID}|)\.jsonl(?P<packed>\.zst)?")
_OF_A_SUBAGENT = re.compile(rb'[{,]\s*"source":\s*\{\s*"(?:subagent|internal)"')


def place() -> Path:
    return codex_folder() / "sessions"


def rollouts(folder: Path) -> dict[str, Path]:
    """The live one of each thread. A rewind starts a new one, and a plain one beats its copy."""
    named = [(name, p) for p in folder.rglob("rollout-*") if (name := _NAME.fullmatch(p.name))]
    named.sort(key=lambda pair: (pair[0]["rewind"], not pair[0]["packed"]))  # ids begin with a time
    return {name["thread"]: path for name, path in named}


def find(project: Path | None) -> Iterator[LocalConversation]:
    found = in_files("codex", rollouts(place()).items(), project)
    return (one for one in found if not _OF_A_SUBAGENT.search(head(one.path)))
