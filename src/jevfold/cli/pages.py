"""The --html flag, and the writing of its page."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from jevfold import files
from jevfold.cli import terminal
from jevfold.core.plan import Plan
from jevfold.core.view import View

STDOUT = Path("-")


def add_html(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--html", metavar="OUT", type=Path, help="write a report: one page that works offline"
    )


def write_page(out: Path, view: View, plan: Plan, title: str, warnings: Sequence[str] = ()) -> None:
    from jevfold.report import page

    data = page.render(view.parts, plan, terminal.one_line(title), warnings)
    if out == STDOUT:
        terminal.emit(data)
    else:
        files.write(out, data, private=True)


def free_stream(out: Path | None) -> TextIO:
    """For a report in JSON: stdout, unless that carries the page."""
    return sys.stderr if out == STDOUT else sys.stdout


def announce(out: Path) -> None:
    if out != STDOUT:
        terminal.report(f"jevfold: the report is at {out.absolute().as_uri()}")
