"""Offer the recall tool to an MCP client, over stdio.

The client sees only what is named here: one conversation, or all those of one project.
"""

import argparse
from pathlib import Path

from jevfold.archive import OneConversation, own_archive
from jevfold.cli import Exit, terminal
from jevfold.errors import UsageError, require_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    scope = parser.add_mutually_exclusive_group(required=True)
    scope.add_argument(
        "--conversation", metavar="NAME", help="its whole name, as `jevfold archive` lists it"
    )
    scope.add_argument("--project", metavar="FOLDER", help="every conversation of this folder")


def run(args: argparse.Namespace) -> Exit:
    require_extra("this command", "mcp", "mcp")
    from jevfold.hosts.mcp import serve

    archive = own_archive()
    if not (args.conversation or args.project):
        raise UsageError("the conversation or the project must not be empty")
    project = Path(args.project).expanduser().resolve() if args.project else None
    held = archive.conversations(project)
    if not any(project or conversation.name == args.conversation for conversation in held):
        if project and not project.is_dir():
            raise UsageError(f"{project} is no folder")
        terminal.report(f"jevfold: nothing is archived yet for {project or args.conversation}")
    reader = archive.owner_view(project) if project else OneConversation(archive, args.conversation)
    serve(lambda _: reader)
    return Exit.OK
