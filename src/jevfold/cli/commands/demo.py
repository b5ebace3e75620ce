"""Compact a bundled conversation, and recall something that was folded.

Nothing is written but the report that --html names.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from jevfold import files
from jevfold.api import Compaction, compact
from jevfold.archive import MemoryArchive
from jevfold.cli import Exit, flags, plans, terminal
from jevfold.core.plan import Decision, Excerpt
from jevfold.demo import QUESTION, RULE, conversation
from jevfold.recalling import find
from jevfold.report import Subject
from jevfold.session import engine
from jevfold.settings import Settings

_BAR_WIDTH = 40
_LINES_SHOWN = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    plans.add_html(parser)
    flags.add_json(parser)


def run(args: argparse.Namespace) -> Exit:
    if args.html:
        return _write_report(args.html, args.json)
    result = compact(conversation(), archive=MemoryArchive(), settings=Settings())
    hit = find(result.archive, result.conversation, QUESTION, limit=1)[0]
    lines = f"{hit.excerpts[0].first}-{hit.excerpts[0].last}"
    recalled = result.recall(hit.id, lines)
    if args.json:
        recall = {"query": QUESTION, "id": hit.id, "lines": lines, "text": recalled}
        terminal.show_json(result.stats._asdict() | {"recall": recall})
        return Exit.OK
    terminal.show("An agent has hunted a billing bug. jevfold compacts its conversation:", "bold")
    _show_sizes(result)
    terminal.show("\nWhat was said stays word for word, such as the user's rule:", "bold")
    _quote(next(text for text in _prose(result) if RULE in text))
    decision, excerpt = _example_fold(result)
    terminal.show(f"\nTool calls go into a log. This is its entry for {decision.target}:", "bold")
    _quote(decision.note or excerpt.shown)
    terminal.show(f'\nNothing is lost. Recalling "{QUESTION}" finds {hit.id}:', "bold")
    terminal.show(f"  {terminal.one_line(hit.source, 70)}, lines {lines}", "dim")
    _quote(recalled)
    terminal.show("\nNext: `jevfold` lists your own conversations; `jevfold --help` has the rest.")
    return Exit.OK


def _write_report(out: Path, as_json: bool) -> Exit:
    document, options = files.parse(json.dumps(conversation()).encode()), Settings().options()
    plan = engine.plan(document.view, replace(options, explains=True), MemoryArchive(), "demo")
    subject = Subject("Demo: an agent hunts a billing bug", "jevfold compact FILE -o OUT")
    plans.write_page(out, document, plan, subject)
    if as_json:
        terminal.show_json(plan.stats._asdict() | {"output": out}, plans.free_stream(out))
    else:
        plans.announce(out)
    return Exit.OK


def _show_sizes(result: Compaction) -> None:
    stats = result.stats
    terminal.show()
    for name, tokens in (("before", stats.tokens_before), ("after", stats.tokens_after)):
        bar = "#" * round(_BAR_WIDTH * tokens / stats.tokens_before)
        terminal.show(f"  {name:<6} {bar:<{_BAR_WIDTH}} {tokens:>7,} tokens", "green")
    terminal.show(f"  {terminal.changes(stats)}, in {stats.seconds * 1000:.0f} ms")


def _prose(result: Compaction) -> list[str]:
    blocks = (block for message in result.messages for block in message["content"])
    return [block["text"] for block in blocks if block["type"] == "text"]


def _example_fold(result: Compaction) -> tuple[Decision, Excerpt]:
    """The folded result that fits the screen best, among those that show several passages."""
    folds = [(d, e) for d in result.decisions for e in d.excerpts if e.id and e.name == "result"]
    return min(
        folds, key=lambda f: (len(f[1].kept) < 2, abs(f[1].shown.count("\n") - _LINES_SHOWN))
    )


def _quote(text: str) -> None:
    lines = text.split("\n")
    for line in lines[:_LINES_SHOWN]:
        terminal.show(f"  | {line}", "cyan" if "[jevfold " in line else None)
    if more := len(lines[_LINES_SHOWN:]):
        terminal.show(f"  ({terminal.counted(more, 'more line')})", "dim")
