"""Print an original exactly, by the id in its marker, or search the archive by words."""

import argparse
import sys

from jevfold.archive import OneConversation, Reader, own_archive
from jevfold.cli import Exit, flags, terminal
from jevfold.cli.commands.archive import whole_name
from jevfold.core.original import Original
from jevfold.errors import UsageError
from jevfold.recalling import Hit
from jevfold.recalling.hits import describe
from jevfold.recalling.lookup import line_at, look_up, span_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="+", metavar="QUERY", help="an id, or words")
    parser.add_argument("--lines", metavar="A-B", help="only these lines of an id's original")
    parser.add_argument("--conversation", metavar="NAME", help="look in this conversation only")
    flags.add_json(parser)


def run(args: argparse.Namespace) -> Exit:
    archive = own_archive()
    reader: Reader = archive.owner_view()
    if args.conversation is not None:
        reader = OneConversation(archive, whole_name(archive, args.conversation))
    with terminal.progress() as status:
        status("Searching...")
        found = look_up(reader, " ".join(args.query))
    if isinstance(found, Original):
        _show_original(found, args.lines, args.json)
        return Exit.OK
    if args.lines:
        raise UsageError("--lines goes with an id; search without it to find one")
    _show_hits(found, args.json)
    return Exit.OK if found else Exit.NOT_FOUND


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
