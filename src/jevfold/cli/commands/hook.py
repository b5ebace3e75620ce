"""Answer the Claude Code plugin on stdin and stdout. The plugin starts this by itself."""

import argparse
import os
import sys

from jevfold.cli import terminal
from jevfold.cli.exits import Exit
from jevfold.hosts.claude_code.worker import serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> Exit:
    # The shim cannot unset the variables that a project chose, so it empties them.
    for name in [name for name, value in os.environ.items() if not value]:
        del os.environ[name]
    serve(sys.stdin.buffer, terminal.emit)
    return Exit.OK
