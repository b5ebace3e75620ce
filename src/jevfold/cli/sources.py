"""Turn FILE, "-", a conversation's id or --last into a loaded conversation."""

import argparse
import os
import re
from pathlib import Path
from typing import NamedTuple

from jevfold import conversations, files
from jevfold.errors import UsageError

_LIKE_AN_ID = re.compile(r"[0-9a-f][0-9a-f-]{3,35}")


class Source(NamedTuple):
    document: files.Document
    path: Path | None
    """None for stdin."""
    is_local: bool = False
    """It was asked for as one of the client's conversations, not as a file."""


def add_source(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "source",
        nargs="?",
        metavar="FILE",
        help="a file (also .xz or .gz), - for stdin, or the id of a Claude Code conversation",
    )
    group.add_argument(
        "--last",
        action="store_true",
        help="the newest Claude Code conversation of this folder, or else of any",
    )


def source_from(args: argparse.Namespace) -> Source:
    if args.last:
        conversation, document = conversations.last()
        return Source(document, conversation.path, is_local=True)
    if not args.source:
        raise UsageError("name a file, - for stdin, a conversation's id or --last")
    if _LIKE_AN_ID.fullmatch(args.source) and not os.path.lexists(args.source):
        path = conversations.named(args.source).path
        return Source(files.load(path), path, is_local=True)
    path_or_none = None if args.source == files.STDIN else Path(args.source)
    return Source(files.load(args.source), path_or_none)
