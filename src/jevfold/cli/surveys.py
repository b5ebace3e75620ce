"""Turn PATH..., or else the user's own conversations, into a survey for `replay` and `tune`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from jevfold import conversations
from jevfold.cli import flags, terminal
from jevfold.errors import NotFoundError, UsageError
from jevfold.settings.home import claude_folder

if TYPE_CHECKING:
    from jevfold.replay.replaying import Survey
    from jevfold.replay.workers import Workers


def add_collection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="conversations in any format, or folders of them; default: your Claude Code ones",
    )
    parser.add_argument(
        "-n", "--newest", type=flags.positive, metavar="N", help="without PATH: only your newest N"
    )
    parser.add_argument(
        "--cut-after",
        type=flags.token_count,
        default="150k",
        metavar="BYTES",
        help="the tool traffic that comes before the first cut (default: %(default)s)",
    )
    parser.add_argument(
        "-j", "--jobs", type=flags.positive, metavar="N", help="default: a process a core, up to 8"
    )


def survey_from(args: argparse.Namespace, workers: "Workers") -> "Survey":
    from jevfold.replay.replaying import survey

    if args.paths and args.newest:
        raise UsageError("--newest chooses among your own conversations; leave out it or PATH")
    paths = args.paths or [found.path for found in conversations.recent()[: args.newest]]
    surveyed = survey(paths, workers, are_named=bool(args.paths))
    if not surveyed.conversations:
        places = ", ".join(map(str, args.paths[:3] or [claude_folder() / "projects"]))
        cause = f" ({surveyed.unreadable[0]})" if surveyed.unreadable else ""
        raise NotFoundError(f"no conversation in {places}{cause}. Name files or folders of them")
    return surveyed


def report_unreadable(surveyed: "Survey") -> None:
    if surveyed.unreadable:
        count = terminal.counted(len(surveyed.unreadable), "file")
        first = terminal.one_line(surveyed.unreadable[0], 300)
        terminal.report(f"Passed over {count}, all named by --json. The first: {first}", "yellow")
