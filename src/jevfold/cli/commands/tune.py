"""Fit a judge to your own conversations, and save it as a profile if that helps.

`rules` gets a grid search of its weights and thresholds, and `local` a refit of its model, which
needs jevfold[fit]. About a third of the conversations are left out. The profile is saved only if
it misses fewer needs than the default on those. Nothing leaves this machine.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jevfold.cli import Exit, collection, flags, terminal
from jevfold.cli.terminal import counted, show
from jevfold.errors import UsageError, require_extra
from jevfold.settings import Settings, load, profiles, save_profile
from jevfold.settings.schema import LOCAL_JUDGES

if TYPE_CHECKING:
    from jevfold.fitting.tuner import Tuned
    from jevfold.fitting.validation import Record, Split


def add_arguments(parser: argparse.ArgumentParser) -> None:
    collection.add_arguments(parser)
    collection.add_cut_after(parser)
    parser.add_argument("--judge", choices=LOCAL_JUDGES, help="default: the one in use")
    parser.add_argument("--name", default="tuned", help="of the profile (default: %(default)s)")
    parser.add_argument("--replace", action="store_true", help="a saved profile of that name")
    parser.add_argument("--dry-run", action="store_true", help="report, and save nothing")
    flags.add_json(parser)


def run(args: argparse.Namespace) -> Exit:
    from jevfold.fitting.tuner import tune
    from jevfold.fitting.validation import split
    from jevfold.workers import Workers  # loads numpy, which --help does not need

    if args.name in profiles.BUILT_IN:
        raise UsageError(f"the profile {args.name} is built in; choose another --name")
    if profiles.profile_file(args.name).exists() and not (args.replace or args.dry_run):
        raise UsageError(f"the profile {args.name} exists; add --replace, or choose another --name")
    judge = args.judge or ("rules" if load().judge == "rules" else "local")
    if judge == "local":
        require_extra("this command", "fit", "autograd")  # before any file is read
    default = load({"judge": judge, "profile": Settings.profile})
    with terminal.progress() as progress, Workers(args.jobs, progress) as workers:
        # Fitting reads files, and OpenCode keeps a database.
        surveyed = collection.survey_from(args, workers, lambda found: found.agent != "opencode")
        sides = split(surveyed, args.cut_after, workers)
        result = tune(default, sides, workers)

    saved = None
    if result.gain.is_clear and not args.dry_run:
        saved = save_profile(args.name, {"judge": judge, **result.values}, result.model_json)
    if args.json:
        found = {"judge": judge, "profile": args.name, "saved": saved}
        terminal.show_json(found | _as_json(sides, result) | {"unreadable": surveyed.unreadable})
    else:
        _show(judge, sides, result)
        _show_verdict(args.name, saved, result)
    collection.report_unreadable(surveyed.unreadable)
    return Exit.OK


def _as_json(sides: "Split", result: "Tuned") -> dict[str, Any]:
    from jevfold.cli.replays import percent, score_as_json
    from jevfold.fitting.validation import BUDGETS

    def record(one: "Record") -> dict[str, Any]:
        scores = zip(BUDGETS, one.scores, strict=True)
        return {
            "missed": round(one.missed, 2),
            "scores": [{"size": percent(size), **score_as_json(score)} for size, score in scores],
            "default_size": round(one.default_size, 2),
        }

    return {
        "beats_default": result.gain.is_clear,
        "gain": round(result.gain.points, 2),
        "standard_error": round(result.gain.standard_error, 2),
        "default": record(result.default),
        "tuned": record(result.tuned),
        "settings": result.values,
        "split_by": sides.basis,
        "fitted": {"files": sides.fitted.paths, "cuts": len(sides.fitted.cuts)},
        "left_out": {"files": sides.left_out.paths, "cuts": len(sides.left_out.cuts)},
    }


def _show(judge: str, sides: "Split", result: "Tuned") -> None:
    from jevfold.fitting.validation import BUDGETS

    fitted, left_out = (
        f"{counted(len(side.paths), 'conversation')} ({counted(len(side.cuts), 'cut')})"
        for side in (sides.fitted, sides.left_out)
    )
    show(f"Fitted {judge} on {fitted}.")
    show(f"Checked on {left_out}, left out by {sides.basis}.")
    show("\nNeeds missed there, %, by the share of tool traffic left", "bold")
    heads = ["", *(f"{budget:.0%}" for budget in BUDGETS), "mean", "left with no target"]
    rows = (
        [
            name,
            *(f"{score.missed:.1f}" for score in record.scores),
            f"{record.missed:.1f}",
            f"{record.default_size:.0f}%",
        ]
        for name, record in (("default", result.default), ("tuned", result.tuned))
    )
    terminal.show_table(heads, rows, right=range(1, len(heads)))
    if result.values:
        show()
        for key, value in sorted(result.values.items()):
            show(f"{key} = {value:g}", "dim")


def _show_verdict(name: str, saved: Path | None, result: "Tuned") -> None:
    points, error = result.gain
    show(f"\nThe gain is {points:.1f} points, with a standard error of {error:.1f}.")
    if saved:
        show(f"Saved {saved}", "green")
        show(f'Use it with --profile {name}, or with profile = "{name}" in your settings.')
    elif result.gain.is_clear:
        show("That beats the default. Without --dry-run it would be saved.")
    else:
        why = "could be chance" if points > 0 else "does not beat the default"
        show(f"That {why}, so nothing was saved.", "yellow")
