"""Check compaction against what really happened next.

Cuts each long conversation, compacts what came before the cut, and counts how much of what the
agent went on to use is still in view. Judges, profiles and simple baselines get the same room:
all prose, and a share of the tool traffic. Nothing is archived or changed.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from jevfold.cli import Exit, collection, flags, sources, terminal
from jevfold.errors import NotFoundError, UsageError
from jevfold.settings.schema import LOCAL_JUDGES, JudgeName

if TYPE_CHECKING:
    from jevfold.replay.contenders import Contender

_USUAL_SIZE = 0.25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    collection.add_arguments(parser)
    collection.add_cut_after(parser)
    group = parser.add_argument_group("what to compare")
    group.add_argument(
        "--judge",
        action="append",
        default=[],
        choices=get_args(JudgeName),
        help="repeatable; default: local and rules",
    )
    group.add_argument(
        "--profile",
        action="append",
        default=[],
        metavar="NAME",
        help="compare it with the one in use (repeatable)",
    )
    group.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any setting (repeatable)"
    )
    group.add_argument(
        "--sizes",
        type=_sizes,
        default="5,10,15,25,50",
        metavar="P,P",
        help="the percentages of tool traffic to leave (default: %(default)s)",
    )
    group = parser.add_argument_group("what to show")
    group.add_argument(
        "--at", type=_size, metavar="P", help="the size whose misses are listed (default: 25)"
    )
    group.add_argument(
        "--list",
        type=_count,
        default=5,
        metavar="N",
        help="how many misses and summaries to list, or all (default: %(default)s)",
    )
    group.add_argument("--svg", type=Path, metavar="OUT", help="write the chart to this file")
    flags.add_json(parser)


def run(args: argparse.Namespace) -> Exit:
    from jevfold.cli import replays  # loads numpy, which --help does not need
    from jevfold.replay.charts import as_svg
    from jevfold.replay.needs import MIN_CALLS_AFTER
    from jevfold.replay.replaying import Comparison, replay
    from jevfold.workers import Workers

    listed = args.at or min(args.sizes, key=lambda size: abs(size - _USUAL_SIZE))
    budgets = tuple(sorted({*args.sizes, listed}))
    if args.svg:
        _check_chart(args.svg, budgets)
    contenders = _contenders(args)
    # A remote judge caps its concurrent requests, and each process would have a cap of its own.
    jobs = 1 if any(contender.is_remote for contender in contenders) else args.jobs
    with terminal.progress() as progress, Workers(jobs, progress) as workers:
        surveyed = collection.survey_from(args, workers)
        result = replay(surveyed, Comparison(contenders, budgets, listed, args.cut_after), workers)

    if args.json:
        terminal.show_json(replays.as_json(result, surveyed))
    else:
        replays.show_replay(result, args.list)
    collection.report_unreadable(surveyed.unreadable)
    for warning, count in result.warnings().most_common(3):
        terminal.report(f"At {terminal.counted(count, 'cut')}: {warning}", "yellow")
    if not (curves := replays.curves(result)):
        why = (
            "the agent took nothing from before any cut"
            if result.cuts
            else f"a cut needs {args.cut_after:,} bytes of tool traffic before it (--cut-after) "
            f"and {MIN_CALLS_AFTER} calls after it"
        )
        read = terminal.counted(len(surveyed.conversations), "conversation")
        raise NotFoundError(f"nothing to compare in {read}: {why}")
    if args.svg:
        args.svg.write_bytes(as_svg(curves, replays.extent(result)).encode())
        terminal.report(f"Wrote {args.svg}")
    return Exit.OK


def _contenders(args: argparse.Namespace) -> "tuple[Contender, ...]":
    """Each named judge with each named profile, and with the profile in use."""
    from jevfold.replay.contenders import Contender

    judges = args.judge or ([None] if args.profile else [None, *LOCAL_JUDGES])
    found: dict[str, Contender] = {}
    for profile in [*args.profile, None]:
        for judge in judges:
            named = argparse.Namespace(set=args.set, judge=judge, profile=profile)
            contender = Contender(flags.settings_from(named), judge_was_named=bool(args.judge))
            found.setdefault(contender.name, contender)
    return tuple(found.values())


def _check_chart(path: Path, budgets: tuple[float, ...]) -> None:
    """Before the work, not after it. The suffix keeps a slip from overwriting a conversation."""
    if len(budgets) < 2:
        raise UsageError("a chart needs two sizes or more")
    sources.check_place(path)
    if path.suffix.lower() != ".svg" or path.resolve().suffix.lower() != ".svg":
        raise UsageError(f"--svg takes a file whose name ends in .svg, not {path}")


def _size(text: str) -> float:
    try:
        if 1 <= (size := float(text.strip().removesuffix("%"))) < 100:
            return size / 100
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is no percentage from 1 to 99")


def _sizes(text: str) -> list[float]:
    return list(map(_size, text.split(",")))


def _count(text: str) -> int | None:
    return None if text == "all" else 0 if text == "0" else flags.positive(text)
