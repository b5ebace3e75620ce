"""The conversation that a command reads, and checks on where its output goes.

An output is checked first: before the work is done, a remote judge is paid or anything is archived.
"""

import argparse
import errno
import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from jevfold import conversations, files
from jevfold.cli import terminal
from jevfold.errors import UsageError

_LIKE_AN_ID = re.compile(r"[0-9a-f][0-9a-f-]{3,35}|ses_\w+")


class Source(NamedTuple):
    document: files.Document
    path: Path | None
    """None for stdin."""
    local: conversations.LocalConversation | None = None
    """Set if it was asked for as one of an agent's conversations, not as a file."""

    @property
    def title(self) -> str:
        view = self.document.view
        own = self.local.title(self.document) if self.local else getattr(view, "title", "")
        return own or (self.path.name if self.path else "stdin")


def add_source(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "source",
        nargs="?",
        metavar="FILE",
        help="a file (also .xz or .gz), - for stdin, or the id of one of your conversations",
    )
    group.add_argument(
        "--last",
        action="store_true",
        help="the newest conversation of this folder, or else of any",
    )


def source_from(args: argparse.Namespace) -> Source:
    if args.last:
        conversation, document = conversations.last()
        project = conversation.project() or conversation.path.parent.name
        if Path(project) != Path.cwd():
            terminal.report(
                f"jevfold: this folder has no conversation; using one of {project}", "yellow"
            )
        return Source(document, conversation.path, conversation)
    if not args.source:
        raise UsageError("name a file, - for stdin, a conversation's id or --last")
    if _LIKE_AN_ID.fullmatch(args.source) and not os.path.lexists(args.source):
        conversation = conversations.named(args.source)
        return Source(conversation.load(), conversation.path, conversation)
    path_or_none = None if args.source == files.STDIN else Path(args.source)
    return Source(files.load(args.source), path_or_none)


def check_output(input: Path | None, output: Path | None) -> None:
    """None is stdin, or stdout."""
    if output:
        check_place(output)
    is_same = False
    with suppress(OSError):
        read = input.stat() if input else os.fstat(sys.stdin.fileno())
        written = output.stat() if output else os.fstat(sys.stdout.fileno())
        is_same = os.path.samestat(read, written) and read.st_size > 0
    if is_same:
        raise UsageError("the output is the input, which is never changed; write to another file")


def check_place(output: Path) -> None:
    try:
        if stat.S_ISDIR(output.stat().st_mode):
            raise OSError(errno.EISDIR, "it is a folder; name a file in it", str(output))
    except FileNotFoundError:
        if not output.resolve().parent.is_dir():
            raise OSError(errno.ENOENT, f"no folder {output.parent} exists", str(output)) from None
