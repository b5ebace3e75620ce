"""Show what a compaction would keep, fold and drop, with sizes and reasons.

Nothing is written but the report that --html names. Nothing leaves this machine, whatever the
settings say, unless --judge names a remote judge.
"""

import argparse
from typing import Any

from jevfold import files
from jevfold.cli import Exit, flags, plans, proposals, terminal
from jevfold.cli.sources import Source, add_source, check_output, source_from
from jevfold.conversations.local import quoted
from jevfold.core.plan import Decision, Plan
from jevfold.errors import NotFoundError
from jevfold.report import Subject, by_kind, by_tool, explanation_of, largest_units, unit_views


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
    shown.add_argument(
        "--whole", action="store_true", help="print the whole output as the model will read it"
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
        plan, _, _, warnings = proposals.propose(source.document, setup, args, explains=True)
        if args.html:
            status("Writing the report...")
            subject = Subject(terminal.one_line(source.title), _command(source, args), warnings)
            plans.write_page(args.html, source.document, plan, subject)
    if args.unit is not None:
        _show_unit(args.unit, source, plan, args.json)
    elif args.whole:
        _show_output(source, plan, args.json)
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


def _command(source: Source, args: argparse.Namespace) -> str:
    """The `compact` that applies this plan, from any folder and whichever conversation is last."""
    if source.local and source.local.agent == "claude":  # its copy goes beside it
        words = [source.local.id]
    elif source.local:
        words = [source.local.id, "-o", f"compacted-{source.local.id}.json"]
    elif source.path:
        words = [str(source.path.absolute()), "-o", f"compacted-{source.path.name}"]
    else:
        words = [files.STDIN]
    words += [f"--conversation={args.conversation}"] if args.conversation else []
    return " ".join(map(quoted, ["jevfold", "compact", *words, *flags.shaping_words(args)]))


def _show_output(source: Source, plan: Plan, as_json: bool) -> None:
    blocks = plans.output_of(source.document, plan)
    if as_json:
        terminal.show_json({"blocks": [block._asdict() for block in blocks]})
    else:
        plans.show_output(blocks)


def _show_unit(number: int, source: Source, plan: Plan, as_json: bool) -> None:
    if number not in range(len(plan.decisions)):
        count = terminal.counted(len(plan.decisions), "unit")
        raise NotFoundError(f"there is no unit {number}: it has {count}, numbered from 0")
    unit = unit_views(source.document.view.parts, plan)[number]
    if as_json:
        seen = [field._asdict() for field in unit.seen]
        terminal.show_json(_decision(unit.decision, plan) | {"seen": seen, "note": unit.note})
    else:
        plans.show_unit(unit)


def _as_json(plan: Plan, largest: int | None) -> dict[str, Any]:
    return plan.stats._asdict() | {
        "kinds": [total._asdict() for total in by_kind(plan.decisions)],
        "tools": [total._asdict() for total in by_tool(plan.decisions)],
        "decisions": [_decision(d, plan) for d in largest_units(plan.decisions, largest)],
    }


def _decision(decision: Decision, plan: Plan) -> dict[str, Any]:
    """Without the conversation's texts, which --unit and --html have."""
    why_kept, why_cut, passages = explanation_of(decision, plan)
    excerpts = [
        {"name": excerpt.name, "id": excerpt.id, "kept": excerpt.kept, "why_kept": why}
        for excerpt, why in zip(decision.excerpts, passages, strict=True)
    ]
    fields = decision._asdict()
    del fields["parts"]
    return fields | {"excerpts": excerpts, "why_kept": why_kept, "why_cut": why_cut}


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
