"""Show what a compaction would keep, fold and drop, with sizes and reasons.

Nothing is written but the report that --html names. Nothing leaves this machine, whatever the
settings say, unless --judge names a remote judge.
"""

import argparse
from typing import Any

from jevfold.cli import Exit, flags, plans, proposals, terminal
from jevfold.cli.sources import Source, add_source, check_output, source_from
from jevfold.core.plan import Decision, Plan
from jevfold.errors import NotFoundError
from jevfold.formats.claude_code import TranscriptView
from jevfold.report import by_kind, by_tool, largest_units, unit_views


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    shown = parser.add_mutually_exclusive_group()
    plans.add_html(shown)
    shown.add_argument(
        "--largest", type=flags.positive, metavar="N", help="list only the N largest units"
    )
    shown.add_argument(
        "--unit", type=int, metavar="N", help="print the text that the model will see of one unit"
    )
    proposals.add_conversation(parser)
    add_show_request(parser)
    flags.add_json(parser)
    flags.add_shaping(parser)


def run(args: argparse.Namespace) -> Exit:
    if args.show_request:
        return show_requests(args)
    setup = flags.setup_from(args, looks_only=True)
    with terminal.progress() as status:
        status("Reading...")
        source = source_from(args)
        check_output(source.path, None if args.html == plans.STDOUT else args.html)
        status("Choosing what to keep...")
        plan, _, _, warnings = proposals.propose(source.document, setup, args)
        if args.html:
            status("Writing the report...")
            plans.write_page(args.html, source.document.view, plan, _title(source), warnings)
    if args.unit is not None:
        _show_unit(args.unit, source, plan, args.json)
    elif args.json:
        report = _as_json(plan, args.largest) | {
            "format": source.document.format,
            "warnings": warnings,
            "output": args.html,
        }
        terminal.show_json(report, plans.free_stream(args.html))
    elif args.html:
        terminal.report(f"jevfold: {terminal.summary(plan.stats)}")
        plans.announce(args.html)
    else:
        plans.show_plan(plan, args.largest)
        terminal.show("Nothing was written. --html OUT shows every passage.", "dim")
    if not args.json:
        terminal.warn(warnings, plan.stats)
    return Exit.OVER_TARGET if plan.stats.shortfall else Exit.OK


def _title(source: Source) -> str:
    view = source.document.view
    if isinstance(view, TranscriptView) and view.title:
        return view.title
    return source.path.name if source.path else "stdin"


def _show_unit(number: int, source: Source, plan: Plan, as_json: bool) -> None:
    if number not in range(len(plan.decisions)):
        count = terminal.counted(len(plan.decisions), "unit")
        raise NotFoundError(f"there is no unit {number}: it has {count}, numbered from 0")
    unit = unit_views(source.document.view.parts, plan)[number]
    if as_json:
        seen = [field._asdict() for field in unit.seen]
        terminal.show_json(_decision(unit.decision) | {"seen": seen, "note": unit.note})
    else:
        plans.show_unit(unit)


def _as_json(plan: Plan, largest: int | None) -> dict[str, Any]:
    return plan.stats._asdict() | {
        "kinds": [total._asdict() for total in by_kind(plan.decisions)],
        "tools": [total._asdict() for total in by_tool(plan.decisions)],
        "decisions": [_decision(d) for d in largest_units(plan.decisions, largest)],
    }


def _decision(decision: Decision) -> dict[str, Any]:
    """Without the conversation's texts, which --unit and --html have."""
    excerpts = [{"name": e.name, "id": e.id, "kept": e.kept} for e in decision.excerpts]
    fields = decision._asdict()
    del fields["parts"]
    return fields | {"excerpts": excerpts}


def add_show_request(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--show-request",
        action="store_true",
        help="print what a remote judge would be sent, one request a line, and send nothing",
    )


def show_requests(args: argparse.Namespace) -> Exit:
    """Under `preview` too, these are the requests of `compact`, with the settings' own judge."""
    requests: list[object] = []
    setup = flags.setup_from(args, show=requests.append)
    proposal = proposals.propose(source_from(args).document, setup, args)
    for request in requests:
        terminal.show_json(request)
    for warning in proposal.warnings:
        terminal.report(f"jevfold: {warning}", "yellow")
    count = terminal.counted(len(requests), "request")
    terminal.report(f"jevfold: the {setup.judge.name} judge would send {count}; nothing was sent")
    return Exit.OK
