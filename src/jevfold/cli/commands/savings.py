"""Simulate what each pace would have done to the bill of your conversations.

Replays them request by request, at the recorded times and by the rules of the prompt cache. The
replies stay as they were, so it is a simulation. Nothing is archived, changed or sent anywhere.
"""

import argparse
import time

from jevfold.cli import Exit, collection, flags, terminal
from jevfold.errors import NotFoundError, UsageError

_USUAL_NEWEST = 200
_DAY_SECONDS = 86_400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    collection.add_arguments(parser)
    parser.add_argument(
        "--days",
        type=flags.positive,
        metavar="N",
        help=f"without PATH: those used in the last N days (default: your newest {_USUAL_NEWEST})",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="any setting, such as cache.read_price=0.05 (repeatable)",
    )
    flags.add_json(parser)


def run(args: argparse.Namespace) -> Exit:
    from jevfold.cli import bills  # loads numpy, which --help does not need
    from jevfold.replay.savings import savings
    from jevfold.workers import Workers

    if args.paths and args.days:
        raise UsageError("--days chooses among your own conversations; leave out it or PATH")
    if not (args.paths or args.days or args.newest):
        args.newest = _USUAL_NEWEST
    since = time.time() - args.days * _DAY_SECONDS if args.days else 0
    settings = flags.settings_from(args)
    with terminal.progress() as progress, Workers(args.jobs, progress) as workers:
        surveyed = collection.survey_from(args, workers, lambda found: found.modified >= since)
        result = savings(surveyed, settings, workers)

    if not result.bills:
        read = terminal.counted(len(surveyed.conversations), "conversation")
        cause = f" ({result.unreadable[0]})" if result.unreadable else ""
        raise NotFoundError(
            f"no usage is recorded in {read}{cause}. Claude Code, Codex, pi and OpenCode record it"
        )
    if args.json:
        terminal.show_json(bills.as_json(result, settings.pace))
    else:
        bills.show_savings(result, settings.pace)
    collection.report_unreadable(result.unreadable)
    return Exit.OK
