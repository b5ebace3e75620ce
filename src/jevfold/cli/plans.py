"""Show a plan: as a table in the terminal, with the totals last, or as a page with --html."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from jevfold import files
from jevfold.cli import terminal
from jevfold.core.plan import Action, Decision, Explanation, Plan
from jevfold.core.text.surrogates import without_surrogates
from jevfold.report import (
    KIND_NAMES,
    Subject,
    Total,
    UnitView,
    by_kind,
    explanation_of,
    gist,
    largest_units,
)
from jevfold.report.output import Block, block_of

_STYLES: dict[Action, terminal.Style] = {"keep": "green", "fold": "yellow", "drop": "dim"}
_ROW = "{:>5}  {:<4} {:>8} {:>7}  {:>5}  {}  {}"
_FIGURES_WIDTH = len(_ROW.format(*[""] * 7))
_LEAST_COLUMNS, _PIPED_WHAT_WIDTH = 70, 60
_BAR_WIDTH = 24


def show_plan(plan: Plan, largest: int | None = None) -> None:
    """With `largest`, only so many units are listed."""
    listed, count = largest_units(plan.decisions, largest), len(plan.decisions)
    if listed:
        _show_units([(decision, _why(explanation_of(decision, plan))) for decision in listed])
        if len(listed) < count:
            terminal.show(f"The largest {len(listed):,} of {count:,} units.", "dim")
        terminal.show()
        _show_totals(by_kind(plan.decisions))
        terminal.show()
    terminal.show(terminal.summary(plan.stats), "bold")


def show_unit(unit: UnitView) -> None:
    """One unit's row, its reasons, and the exact text that the model will see of it."""
    _show_units([(unit.decision, _why(unit.explanation))], is_cut_to_fit=False)
    for excerpt, passages in zip(unit.decision.excerpts, unit.explanation.passages, strict=True):
        for (first, last), why in zip(excerpt.kept, passages, strict=True):
            terminal.show(terminal.one_line(f"{excerpt.name} {first}-{last}: {'; '.join(why)}"))
    for name, text in unit.seen_texts:
        terminal.show(f"\n{terminal.one_line(name)}:", "bold")
        terminal.show("(it stays as it is)" if text is None else text)
    if not unit.seen_texts:
        terminal.show("\nThe model will see nothing of it.")


def output_of(document: files.Document, plan: Plan) -> list[Block]:
    """Read back from the very bytes that `compact` would write."""
    written = document.render(without_surrogates(document.view.apply(plan.edits)))
    return [block_of(part) for part in files.parse(written).view.parts]


def show_output(blocks: Sequence[Block]) -> None:
    for heading, text in blocks:
        terminal.show(f"── {terminal.one_line(heading)}", "bold")
        terminal.show(f"{text}\n")


def _why(explanation: Explanation) -> str:
    return " ".join(explanation.why_cut) or "; ".join(explanation.why_kept)


def _show_units(units: Sequence[tuple[Decision, str]], is_cut_to_fit: bool = True) -> None:
    what_width, why_width = _PIPED_WHAT_WIDTH, sys.maxsize
    if is_cut_to_fit and sys.stdout.isatty():
        room = max(shutil.get_terminal_size().columns - 1, _LEAST_COLUMNS) - _FIGURES_WIDTH
        what_width = min(room * 11 // 20, _PIPED_WHAT_WIDTH)
        why_width = room - what_width
    heads = ("UNIT", "PLAN", "BEFORE", "AFTER", "SCORE", "WHAT".ljust(what_width), "WHY")
    terminal.show(_ROW.format(*heads), "bold")
    for decision, why in units:
        row = _ROW.format(
            decision.unit,
            decision.action,
            f"{decision.tokens_before:,}",
            f"{decision.tokens_after:,}",
            f"{decision.score:.2f}",
            terminal.padded(_what(decision, what_width), what_width),
            terminal.one_line(why, why_width),
        )
        terminal.show(row, _STYLES[decision.action])


def _what(decision: Decision, width: int) -> str:
    name, words = decision.tool or f"{KIND_NAMES[decision.kind]}:", gist(decision)
    room = width - len(name) - len(" ...")
    if decision.target and " " not in words and len(words) > room + 3 > 3:
        words = "..." + words[-room:]  # a path is known by its end
    return terminal.one_line(f"{name} {words}", width)


def _show_totals(kinds: list[Total]) -> None:
    most = max(1, *(max(kind.tokens_before, kind.tokens_after) for kind in kinds))

    def bar(kind: Total) -> str:
        before, after = (-(-_BAR_WIDTH * size // most) for size in kind[2:])
        return ("#" * after).ljust(before, ".")

    rows = [
        (KIND_NAMES[kind.name], *(f"{count:,}" for count in kind[1:]), bar(kind)) for kind in kinds
    ]
    terminal.show_table(("KIND", "UNITS", "BEFORE", "AFTER", ""), rows, right=(1, 2, 3))


STDOUT = Path("-")


def add_html(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--html", metavar="OUT", type=Path, help="write a report: one page that works offline"
    )


def write_page(out: Path, document: files.Document, plan: Plan, subject: Subject) -> None:
    from jevfold.report import page

    data = page.render(document.view.parts, plan, output_of(document, plan), subject)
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
