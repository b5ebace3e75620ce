"""Show recent conversations, their size in tokens, and what compaction would free.

It finds those of Claude Code, Codex, pi and OpenCode. Nothing is written.
"""

import argparse
from itertools import islice
from pathlib import PureWindowsPath
from typing import Any

from jevfold import conversations
from jevfold.archive import own_archive
from jevfold.cli import Exit, flags, terminal
from jevfold.files import Document
from jevfold.settings import Settings

_HEADS = ("ID", "AGENT", "ACTIVE", "TOKENS", "WOULD FREE", "", "PROJECT", "ABOUT")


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
                _described(conversation, document)
                | _measured(document, conversation.id, settings, args.judge)
            )
    if args.json:
        terminal.show_json(entries)
    elif entries:
        ids = conversations.short_ids(found)
        terminal.show_table(_HEADS, (_row(e, ids[e["id"]]) for e in entries), right=(3, 4, 5))
        terminal.show()
        if len(entries) == args.limit < len(found):
            terminal.show(f"The newest {len(entries)} of {len(found):,}; -n shows more.", "dim")
        terminal.show("`jevfold preview ID` shows what would stay; see `jevfold --help`.", "dim")
    else:
        terminal.show(f"No conversations in {', '.join(map(str, conversations.places()))}.")
        terminal.show("Try `jevfold demo`, `jevfold compact FILE` or `jevfold --help`.")
    return Exit.OK


def _described(conversation: conversations.LocalConversation, document: Document) -> dict[str, Any]:
    return conversation._asdict() | {
        "project": conversation.project(),
        "title": terminal.one_line(conversation.title(document)),
        "resume": conversation.resume_command(),
    }


def _measured(document: Document, id: str, settings: Settings, judge: str | None) -> dict[str, Any]:
    from jevfold.judges.choice import judge_for
    from jevfold.session import Session

    view, archive = document.view, own_archive(settings, read_only=True)
    chosen = judge_for(settings, judge, looks_only=True)
    stats = Session(id, archive, settings, chosen).propose(view).plan.stats
    return {
        "tokens": stats.tokens_before,
        "tokens_freed": stats.tokens_before - stats.tokens_after,
    }


def _row(entry: dict[str, Any], short_id: str) -> tuple[str, ...]:
    return (
        short_id,
        entry["agent"],
        terminal.age(entry["modified"]),
        f"{entry['tokens']:,}",
        f"{entry['tokens_freed']:,}",
        terminal.share(entry["tokens_freed"], entry["tokens"]),
        terminal.one_line(PureWindowsPath(entry["project"] or "").name, 20),  # takes / and \
        terminal.one_line(entry["title"], 40),
    )
