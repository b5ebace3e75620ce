"""A plan in the terminal. The totals come last, where a long list leaves the eye."""

import shutil
import sys
from collections.abc import Sequence

from jevfold.cli import reports, terminal
from jevfold.core.plan import Action, Decision, Plan
from jevfold.report import totals
from jevfold.report.outcomes import Outcome, gist

_STYLES: dict[Action, terminal.Style] = {"keep": "green", "fold": "yellow", "drop": "dim"}
_ROW = "{:>5}  {:<4} {:>8} {:>7}  {:>5}  {}  {}"
_FIGURES_WIDTH = len(_ROW.format(*[""] * 7))
_LEAST_COLUMNS, _PIPED_WHAT_WIDTH = 70, 60
_BAR_WIDTH = 24


def show_plan(plan: Plan, largest: int | None = None) -> None:
    """With `largest`, only so many units are listed."""
    listed, count = totals.largest(plan.decisions, largest), len(plan.decisions)
    if listed:
        _show_units(listed)
        if len(listed) < count:
            terminal.show(f"The largest {len(listed):,} of {count:,} units.", "dim")
        terminal.show()
        _show_totals(totals.by_kind(plan.decisions))
        terminal.show()
    terminal.show(reports.summary(plan.stats), "bold")


def show_outcome(outcome: Outcome, note: str) -> None:
    """One unit's row, and the exact text that the model will see of it."""
    _show_units([outcome.decision], is_cut_to_fit=False)
    for name, text in [*outcome.seen, *([("note", note)] if note else [])]:
        terminal.show(f"\n{terminal.one_line(name)}:", "bold")
        terminal.show("(it stays as it is)" if text is None else text)
    if not (outcome.seen or note):
        terminal.show("\nThe model will see nothing of it.")


def _show_units(decisions: Sequence[Decision], is_cut_to_fit: bool = True) -> None:
    what_width, why_width = _PIPED_WHAT_WIDTH, sys.maxsize
    if is_cut_to_fit and sys.stdout.isatty():
        room = max(shutil.get_terminal_size().columns - 1, _LEAST_COLUMNS) - _FIGURES_WIDTH
        what_width = min(room * 11 // 20, _PIPED_WHAT_WIDTH)
        why_width = room - what_width
    heads = ("UNIT", "PLAN", "BEFORE", "AFTER", "SCORE", "WHAT".ljust(what_width), "WHY")
    terminal.show(_ROW.format(*heads), "bold")
    for decision in decisions:
        row = _ROW.format(
            decision.unit,
            decision.action,
            f"{decision.tokens_before:,}",
            f"{decision.tokens_after:,}",
            f"{decision.score:.2f}",
            terminal.padded(_what(decision, what_width), what_width),
            terminal.one_line(decision.reason, why_width),
        )
        terminal.show(row, _STYLES[decision.action])


def _what(decision: Decision, width: int) -> str:
    name, words = decision.tool or f"{totals.KIND_NAMES[decision.kind]}:", gist(decision)
    room = width - len(name) - len(" ...")
    if decision.target and " " not in words and len(words) > room + 3 > 3:
        words = "..." + words[-room:]  # a path is known by its end
    return terminal.one_line(f"{name} {words}", width)


def _show_totals(kinds: list[totals.Total]) -> None:
    most = max(1, *(max(kind.tokens_before, kind.tokens_after) for kind in kinds))

    def bar(kind: totals.Total) -> str:
        before, after = (-(-_BAR_WIDTH * size // most) for size in kind[2:])
        return ("#" * after).ljust(before, ".")

    rows = [
        (totals.KIND_NAMES[kind.name], *(f"{count:,}" for count in kind[1:]), bar(kind))
        for kind in kinds
    ]
    terminal.show_table(("KIND", "UNITS", "BEFORE", "AFTER", ""), rows, right=(1, 2, 3))
