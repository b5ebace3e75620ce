"""Print an original exactly, by the id in its marker, or search the archive by words."""

import argparse
import math
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from jevfold.archive import OneConversation, Reader, own_archive
from jevfold.archive.store import Scope
from jevfold.cli import Exit, flags, terminal
from jevfold.cli.commands.archive import whole_name
from jevfold.core.original import Original
from jevfold.errors import ArchiveError, UsageError
from jevfold.recalling import Hit
from jevfold.recalling.hits import describe, hits_in
from jevfold.recalling.lookup import line_at, look_up, named_in, span_of

_EARLY_ANSWER_SECONDS = 0.7


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="+", metavar="QUERY", help="an id, or words")
    parser.add_argument("--lines", metavar="A-B", help="only these lines of an id's original")
    parser.add_argument("--conversation", metavar="NAME", help="look in this conversation only")
    flags.add_json(parser)


def run(args: argparse.Namespace) -> Exit:
    archive, query = own_archive(), " ".join(args.query)
    everything = archive.owner_view()
    reader: Reader = everything
    if args.conversation is not None:
        reader = OneConversation(archive, whole_name(archive, args.conversation))
    shown: list[Hit] = []
    if reader is everything and not args.lines and not named_in(reader, query):
        shown = _index(everything, None if args.json else query)
    with terminal.progress() as status:
        status("Searching...")
        found = look_up(reader, query)
    if isinstance(found, Original):
        _show_original(found, args.lines, args.json)
        return Exit.OK
    if args.lines:
        raise UsageError("--lines goes with an id; search without it to find one")
    new = [hit for hit in found if hit.id not in {early.id for early in shown}]
    if shown:
        terminal.report("More from the whole archive:" if new else "Nothing better in the rest.")
    if new or not shown:
        _show_hits(new, args.json)
    return Exit.OK if found or shown else Exit.NOT_FOUND


def _index(scope: Scope, query: str | None) -> list[Hit]:
    """Index what is new. If that takes long, show the hits found so far, and return them."""
    steps, early = scope.indexing(), list[Hit]()
    with suppress(ArchiveError):  # search manages without saving an index, and reports the rest
        while _advance(steps, _EARLY_ANSWER_SECONDS if query and not early else math.inf):
            early = hits_in(scope.indexed_part(), query or "")
            if early:
                terminal.report("From the newest conversations, while the rest is indexed:")
                terminal.show(describe(early))
                sys.stdout.flush()
    return early


def _advance(steps: Iterator[float], seconds: float) -> bool:
    """Whether work is left after this time."""
    deadline = time.monotonic() + seconds
    with terminal.progress() as status:
        for share in steps:
            status(f"Indexing, {share:.0%}. Ctrl-C stops, and keeps what is done.")
            if time.monotonic() > deadline and share < 1:
                return True
    return False


def _show_original(original: Original, lines: str | None, as_json: bool) -> None:
    start, end = span_of(original, lines)
    text = original.text[start:end]
    if as_json:
        shown = original._replace(text=text, first_line=line_at(original, start))
        terminal.show_json(shown._asdict())
        return
    terminal.emit(text.encode("utf-8", "surrogatepass"))
    if sys.stdout.isatty() and not text.endswith("\n"):
        terminal.report("")


def _show_hits(hits: list[Hit], as_json: bool) -> None:
    if as_json:
        terminal.show_json(
            [
                hit._asdict() | {"excerpts": [part._asdict() for part in hit.excerpts]}
                for hit in hits
            ]
        )
    elif hits:
        terminal.show(describe(hits))
    else:
        terminal.report(describe(hits))
