"""How figures are put into words, the same way in every command."""

import time
from collections.abc import Iterable

from jevfold.cli.terminal import counted, report
from jevfold.core.plan import Stats

_AGES = ((86_400, "d"), (3_600, "h"), (60, "m"))


def summary(stats: Stats) -> str:
    """One line on what a compaction did."""
    before, after = stats.tokens_before, stats.tokens_after
    if before == after and not changes(stats):
        return f"{counted(before, 'token')}, nothing to fold"
    sizes = f"{before:,} -> {after:,} tokens ({share(before - after, before)} freed)"
    return ", ".join(filter(None, (sizes, changes(stats))))


def changes(stats: Stats) -> str:
    counts = (
        (stats.calls_folded, "call", "folded"),
        (stats.calls_dropped, "call", "reduced to a note"),
        (stats.texts_cut, "text", "cut"),
        (stats.thinking_removed, "thinking block", "removed"),
    )
    return ", ".join(f"{counted(count, noun)} {fate}" for count, noun, fate in counts if count)


def warn(warnings: Iterable[str], stats: Stats) -> None:
    """On stderr, with the reason if the target was missed."""
    for warning in warnings:
        report(f"jevfold: {warning}", "yellow")
    if stats.shortfall:
        report(f"jevfold: over the target: {stats.shortfall}", "red")


def share(part: int, whole: int) -> str:
    return f"{part * 100 // max(whole, 1)}%"


def age(moment: float) -> str:
    seconds = time.time() - moment
    ages = (f"{int(seconds // length)}{unit} ago" for length, unit in _AGES if seconds >= length)
    return next(ages, "just now")


def size(bytes: int) -> str:
    return f"{bytes / 1e6:,.1f} MB" if bytes >= 1_000_000 else f"{bytes / 1e3:,.1f} kB"
