"""Fold a conversation, and archive all that leaves it. The input is never changed.

A file is written to stdout in its own format. A Claude Code conversation, named by its id or by
--last, is copied beside the original under a new id, ready for `claude --resume`. One of
another agent needs -o or --to.
"""

import argparse
import sys
import uuid
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from jevfold import files
from jevfold.archive import Store, own_archive
from jevfold.cli import Exit, flags, plans, proposals, terminal
from jevfold.cli.commands.preview import add_show_request, show_requests
from jevfold.cli.proposals import FilePlan
from jevfold.cli.sources import Source, add_source, check_output, source_from
from jevfold.conversations import AGENT_NAMES, resume_command
from jevfold.core.plan import Plan
from jevfold.errors import UsageError
from jevfold.formats.claude_code import TranscriptView, with_session
from jevfold.session import engine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("-o", "--output", metavar="OUT", help="write here instead")
    parser.add_argument("--to", choices=files.TARGETS, help="write a plain list for that API")
    parser.add_argument(
        "--confirm", action="store_true", help="show the plan, and ask before applying it"
    )
    proposals.add_conversation(parser)
    add_show_request(parser)
    flags.add_json(parser)
    flags.add_shaping(parser)


def run(args: argparse.Namespace) -> Exit:
    if args.show_request:
        return show_requests(args)
    setup = flags.setup_from(args)
    output = Path(args.output) if args.output not in (None, "-") else None
    with terminal.progress() as status:
        status("Reading...")
        source = source_from(args)
        check_output(source.path, output)
        if (
            source.local
            and (agent := source.local.agent) != "claude"
            and not (args.output or args.to)
        ):
            raise UsageError(
                f"{AGENT_NAMES[agent]} cannot resume a compacted copy. To compact inside it, run "
                f"`jevfold install {agent}`; to write the messages, add -o OUT"
            )
        document = files.convert(source.document, args.to, setup.options.keep_thinking)
        status("Choosing what to keep...")
        proposal = proposals.propose(document, setup, args, explains=args.confirm)
    if args.confirm and not _is_confirmed(proposal, source):
        terminal.report("jevfold: not confirmed; nothing was written")
        return Exit.FAILED
    plan, conversation, origin, warnings = proposal
    archive = own_archive(setup.settings)
    with terminal.progress() as status:
        status("Archiving...")
        if origin:
            archive.continue_from(conversation, origin)
        if source.local and not (args.output or args.to):
            outcome = _copy_beside(source, plan, archive, conversation)
            data = None
        else:
            data = document.render(engine.commit(document.view, plan, archive, conversation))
            outcome = {"conversation": conversation, "output": output and str(output)}
            if output:
                files.write(output, data, private=document.conversation is not None)
                data = None
            if plan.originals:
                _note_transcripts(source, document, output, archive, conversation)
    if data is not None:
        terminal.emit(data)
    if args.json:
        report = plan.stats._asdict() | {"format": document.format, "warnings": warnings} | outcome
        terminal.show_json(report, sys.stdout if data is None else sys.stderr)
    else:
        terminal.report(f"jevfold: {terminal.summary(plan.stats)}")
        terminal.warn(warnings, plan.stats)
        if resume := outcome.get("resume"):
            terminal.show(resume, "bold")
    return Exit.OVER_TARGET if plan.stats.shortfall else Exit.OK


def _is_confirmed(proposal: FilePlan, source: Source) -> bool:
    """The plan is never made again, so a yes applies exactly what was shown."""
    as_read = _version(source.path)
    with terminal.answers(source.path) as answers:
        with redirect_stdout(sys.stderr):  # stdout is for the messages
            plans.show_plan(proposal.plan)
        terminal.warn(proposal.warnings, proposal.plan.stats)
        is_confirmed = terminal.agrees("Apply this plan?", answers)
    if _version(source.path) != as_read:
        proposal.warnings.append(f"{source.path} changed meanwhile; the output lacks that change")
    return is_confirmed


def _version(path: Path | None) -> tuple[int, int] | None:
    status = path.stat() if path and path.is_file() else None
    return status and (status.st_size, status.st_mtime_ns)


def _copy_beside(source: Source, plan: Plan, archive: Store, earlier: str) -> dict[str, Any]:
    view = source.document.view
    if source.path is None or not isinstance(view, TranscriptView):
        raise UsageError(f"{source.path} is no Claude Code transcript; name it as a file")
    if not plan.edits:
        return {"conversation": earlier, "output": None, "resume": None}
    id = str(uuid.uuid4())
    copy = source.path.with_name(f"{id}.jsonl")
    for name in dict.fromkeys((earlier, source.document.conversation or earlier)):
        archive.continue_from(id, name)
    records = with_session(engine.commit(view, plan, archive, id), id)
    archive.note_transcript(id, copy, view.project)
    files.write(copy, source.document.render(records))
    resume = resume_command("claude", id, view.project)
    return {"conversation": id, "output": str(copy), "resume": resume}


def _note_transcripts(
    source: Source,
    written: files.Document,
    output: Path | None,
    archive: Store,
    conversation: str,
) -> None:
    """While a transcript exists, the archive keeps its originals."""
    if written.conversation:
        view = source.document.view
        project = view.project if isinstance(view, TranscriptView) else None
        for path in (source.path, output):
            if path and path.is_file():
                archive.note_transcript(conversation, path, project)
