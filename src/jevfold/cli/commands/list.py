"""Show recent Claude Code conversations, their size in tokens, and what compaction would free.

Nothing is written.
"""

import argparse
from itertools import islice
from pathlib import PureWindowsPath
from typing import Any

from jevfold import conversations
from jevfold.archive import own_archive
from jevfold.cli import Exit, flags, terminal
from jevfold.files import Document
from jevfold.formats.claude_code import TranscriptView
from jevfold.settings import Settings
from jevfold.settings.home import claude_folder

_HEADS = ("ID", "ACTIVE", "TOKENS", "WOULD FREE", "", "PROJECT", "ABOUT")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-n", "--limit", type=flags.positive, default=5, metavar="N", help="default: %(default)s"
    )
    flags.add_json(parser)
    flags.add_judging(parser)


def run(args: argparse.Namespace) -> Exit:
    found, entries = conversations.recent(), []
    settings = flags.settings_from(args)
    with terminal.progress() as status:
        for conversation, document in islice(conversations.with_dialogue(found), args.limit):
            status(f"Measuring {conversation.id}...")
            entries.append(
                conversation._asdict() | _measured(document, conversation.id, settings, args.judge)
            )
    if args.json:
        terminal.show_json(entries)
    elif entries:
        terminal.show_table(_HEADS, map(_row, entries), right=(2, 3, 4))
        terminal.show()
        if len(entries) == args.limit < len(found):
            terminal.show(f"The newest {len(entries)} of {len(found):,}; -n shows more.", "dim")
        terminal.show("`jevfold compact ID` writes a compacted copy; see `jevfold --help`.", "dim")
    else:
        terminal.show(f"No Claude Code conversations in {claude_folder() / 'projects'}.")
        terminal.show("Try `jevfold demo`, `jevfold compact FILE` or `jevfold --help`.")
    return Exit.OK


def _measured(document: Document, id: str, settings: Settings, judge: str | None) -> dict[str, Any]:
    from jevfold.judges.choice import judge_for
    from jevfold.session import Session

    view, archive = document.view, own_archive(settings, read_only=True)
    chosen = judge_for(settings, judge, looks_only=True)
    stats = Session(id, archive, settings, chosen).propose(view).plan.stats
    project, title = (view.project, view.title) if isinstance(view, TranscriptView) else (None, "")
    return {
        "project": project,
        "title": terminal.one_line(title),
        "tokens": stats.tokens_before,
        "tokens_freed": stats.tokens_before - stats.tokens_after,
    }


def _row(entry: dict[str, Any]) -> tuple[str, ...]:
    return (
        entry["id"][:8],
        terminal.age(entry["modified"]),
        f"{entry['tokens']:,}",
        f"{entry['tokens_freed']:,}",
        terminal.share(entry["tokens_freed"], entry["tokens"]),
        terminal.one_line(PureWindowsPath(entry["project"] or "").name, 20),  # takes / and \
        terminal.one_line(entry["title"], 40),
    )
