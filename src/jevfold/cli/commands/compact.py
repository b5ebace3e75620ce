"""Fold a conversation, and archive all that leaves it. The input is never changed.

A file is written to stdout in its own format. A Claude Code conversation, named by its id or by
--last, is copied beside the original under a new id, ready for `claude --resume`.
"""

import argparse
import os
import shlex
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from jevfold import engine, files
from jevfold.archive import SqliteArchive
from jevfold.archive.configured import own_archive
from jevfold.cli import flags, reports, terminal
from jevfold.cli.exits import Exit
from jevfold.cli.sources import Source, add_source, source_from
from jevfold.core.markers import ids_named
from jevfold.core.plan import Plan
from jevfold.errors import UsageError
from jevfold.formats.claude_code import TranscriptView, with_session


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("-o", "--output", metavar="OUT", help="write here instead")
    parser.add_argument("--to", choices=["anthropic"], help="write a plain list of messages")
    parser.add_argument(
        "--conversation", metavar="NAME", help="the archive's scope to read and add to"
    )
    flags.add_json(parser)
    flags.add_shaping(parser)


def run(args: argparse.Namespace) -> Exit:
    settings, options, judge = flags.setup_from(args)
    archive = own_archive(settings)
    output = Path(args.output) if args.output not in (None, "-") else None
    with terminal.progress() as status:
        status("Reading...")
        source = source_from(args)
        _refuse_to_overwrite(source.path, output)
        document = source.document
        if args.to:
            document = files.as_anthropic(document, options.keep_thinking)
        conversation = _scope(args.conversation, document, archive)
        status("Choosing what to keep...")
        plan = engine.plan(document.view, options, archive, conversation, judge)
        status("Archiving...")
        if source.is_local and not (args.output or args.to):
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
    warnings = [*document.warnings, *plan.stats.warnings]
    if args.json:
        report = plan.stats._asdict() | {"format": document.format, "warnings": warnings} | outcome
        terminal.show_json(report, sys.stdout if data is None else sys.stderr)
    else:
        _report(plan, warnings, outcome.get("resume"))
    return Exit.OVER_TARGET if plan.stats.shortfall else Exit.OK


def _scope(named: str | None, document: files.Document, archive: SqliteArchive) -> str:
    if named is not None:
        return named
    if document.conversation:
        return document.conversation
    # A plain file does not say where it comes from, but its owner may open any of their ids.
    fresh = str(uuid.uuid4())
    archive.adopt(fresh, ids_named(document.view.parts))
    return fresh


def _refuse_to_overwrite(input: Path | None, output: Path | None) -> None:
    is_same = False
    with suppress(OSError):
        read = input.stat() if input else os.fstat(sys.stdin.fileno())
        written = output.stat() if output else os.fstat(sys.stdout.fileno())
        is_same = os.path.samestat(read, written) and read.st_size > 0
    if is_same:
        raise UsageError("the output is the input, which is never changed; write to another file")


def _copy_beside(
    source: Source, plan: Plan, archive: SqliteArchive, earlier: str
) -> dict[str, Any]:
    view = source.document.view
    if source.path is None or not isinstance(view, TranscriptView):
        raise UsageError(f"{source.path} is no Claude Code transcript; name it as a file")
    if not plan.edits:
        return {"conversation": earlier, "output": None, "resume": None}
    id = str(uuid.uuid4())
    copy = source.path.with_name(f"{id}.jsonl")
    archive.continue_from(id, earlier)
    records = with_session(engine.commit(view, plan, archive, id), id)
    archive.note_transcript(id, copy, view.project)
    files.write(copy, source.document.render(records))
    return {"conversation": id, "output": str(copy), "resume": _resume_command(id, view.project)}


def _resume_command(id: str, project: str | None) -> str:
    command = f"claude --resume {id}"
    if project is None or Path(project) == Path.cwd():
        return command
    return f"cd {_quoted(project)} && {command}"


def _quoted(path: str) -> str:
    return f'"{path}"' if os.name == "nt" else shlex.quote(path)


def _note_transcripts(
    source: Source,
    written: files.Document,
    output: Path | None,
    archive: SqliteArchive,
    conversation: str,
) -> None:
    """While a transcript exists, the archive keeps its originals."""
    if written.conversation:
        for path in (source.path, output):
            if path and path.is_file():
                archive.note_transcript(conversation, path)


def _report(plan: Plan, warnings: list[str], resume: str | None) -> None:
    terminal.report(f"jevfold: {reports.summary(plan.stats)}")
    for warning in warnings:
        terminal.report(f"jevfold: {warning}", "yellow")
    if plan.stats.shortfall:
        terminal.report(f"jevfold: over the target: {plan.stats.shortfall}", "red")
    if resume:
        terminal.show(resume, "bold")
