"""Which conversations `replay`, `savings` and `tune` work through."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from jevfold import conversations
from jevfold.cli import flags, terminal
from jevfold.conversations import LocalConversation
from jevfold.errors import NotFoundError, UsageError

if TYPE_CHECKING:
    from jevfold.replay.replaying import Survey
    from jevfold.workers import Workers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="conversations in any format, or folders of them; default: those of your agents",
    )
    parser.add_argument(
        "-n", "--newest", type=flags.positive, metavar="N", help="without PATH: only your newest N"
    )
    parser.add_argument(
        "-j", "--jobs", type=flags.positive, metavar="N", help="default: a process a core, up to 8"
    )


def add_cut_after(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cut-after",
        type=flags.token_count,
        default="150k",
        metavar="BYTES",
        help="the tool traffic that comes before the first cut (default: %(default)s)",
    )


def survey_from(
    args: argparse.Namespace,
    workers: "Workers",
    is_wanted: Callable[[LocalConversation], bool] = lambda found: True,
) -> "Survey":
    """`is_wanted` chooses among the user's own conversations."""
    from jevfold.replay.replaying import survey

    if args.paths and args.newest:
        raise UsageError("--newest chooses among your own conversations; leave out it or PATH")
    own = [] if args.paths else [*filter(is_wanted, conversations.recent())][: args.newest]
    sources = args.paths or [found if found.agent == "opencode" else found.path for found in own]
    surveyed = survey(sources, workers, are_named=bool(args.paths))
    if not surveyed.conversations:
        places = ", ".join(map(str, args.paths[:3] or conversations.places()))
        cause = f" ({surveyed.unreadable[0]})" if surveyed.unreadable else ""
        raise NotFoundError(f"no conversation in {places}{cause}. Name files or folders of them")
    return surveyed


def report_unreadable(reasons: Sequence[str]) -> None:
    if reasons:
        count, first = terminal.counted(len(reasons), "file"), terminal.one_line(reasons[0], 300)
        terminal.report(f"Passed over {count}, all named by --json. The first: {first}", "yellow")
