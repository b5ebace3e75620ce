"""Register the Claude Code plugin for this user, bound to this Python. It needs no network.

Run it again after upgrading or moving jevfold.
"""

import argparse
import sys

from jevfold.cli import terminal
from jevfold.cli.exits import Exit
from jevfold.hosts.claude_code.installation import install


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> Exit:
    install()
    terminal.show(f"The Claude Code plugin is installed, and runs {sys.executable}.", "green")
    terminal.show("Restart Claude Code: /compact and auto-compaction then go through jevfold.")
    return Exit.OK
