"""Remove the Claude Code plugin. The archive stays."""

import argparse

from jevfold.archive import own_archive
from jevfold.cli import terminal
from jevfold.cli.exits import Exit
from jevfold.hosts.claude_code.installation import uninstall


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> Exit:
    terminal.show("The plugin is removed." if uninstall() else "The plugin is not installed.")
    if (path := own_archive().path).exists():
        terminal.show(f"The archive stays in {path}.")
    return Exit.OK
