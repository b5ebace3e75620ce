"""Show, clean, copy or forget what is archived."""

import argparse
from collections.abc import Iterable

from jevfold.archive import Store, cleaning_advice, own_archive, store_at
from jevfold.archive.copying import copy_conversation
from jevfold.cli import Exit, flags, terminal
from jevfold.cli.terminal import counted
from jevfold.errors import NotFoundError, UsageError
from jevfold.hosts.serving.tenants import prefix_of
from jevfold.search.forgetting import forget_in, searched_ids
from jevfold.search.index import agents_id

_SHORTEST_PREFIX = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_json(parser)
    parser.set_defaults(act=_overview)
    actions = parser.add_subparsers(metavar="ACTION", help="without one, list the conversations")
    show = actions.add_parser("show", help="list a conversation's originals")
    forget = actions.add_parser("forget", help="remove a conversation from archive and search")
    clean = actions.add_parser("clean", help="forget idle conversations whose transcript is gone")
    copy = actions.add_parser("copy", help="copy into another archive, and check the copy")
    copy.add_argument("source", nargs="?", metavar="FROM", help="default: your own archive")
    copy.add_argument("destination", metavar="TO", help="a file, or a postgresql:// URL")
    for action, act in ((show, _show), (forget, _forget), (clean, _clean), (copy, _copy)):
        action.set_defaults(act=act)
        flags.add_json(action, default=argparse.SUPPRESS)
    about = "its name, or enough of its beginning"
    show.add_argument("conversation", help=about)
    what = forget.add_mutually_exclusive_group(required=True)
    what.add_argument("conversation", nargs="?", help=about)
    what.add_argument("--tenant", metavar="NAME", help="all conversations of a server's tenant")
    clean.add_argument(
        "--idle-days",
        type=float,
        default=...,
        metavar="N",
        help="unused for this long; default: your settings'",
    )
    clean.add_argument(
        "--max-mb", type=flags.positive, metavar="N", help="then the least used, down to this size"
    )


def run(args: argparse.Namespace) -> Exit:
    args.act(own_archive(), args)
    return Exit.OK


def whole_name(archive: Store, start: str, others: Iterable[str] = ()) -> str:
    """The conversation that a user means, among the archived ones and the `others`."""
    names = {*(heading.name for heading in archive.headings()), *others}
    if start in names:
        return start
    # Only random names may be shortened: "chat-1", forgotten twice, must not take "chat-12".
    found = [n for n in names if n.startswith(start) and len(n) == 36 and n.count("-") == 4]
    if not found or len(start) < _SHORTEST_PREFIX:
        raise NotFoundError(f"no conversation {start!r} is archived; `jevfold archive` lists them")
    if len(found) > 1:
        raise UsageError(f"{len(found)} conversations begin with {start}; give more of the name")
    return found[0]


def _overview(archive: Store, args: argparse.Namespace) -> None:
    held = archive.conversations()
    if args.json:
        listing = [conversation._asdict() for conversation in held]
        terminal.show_json(
            {"path": archive.location, "bytes": archive.size(), "conversations": listing}
        )
        return
    terminal.show(
        f"{archive.location}: {counted(len(held), 'conversation')}, {terminal.size(archive.size())}"
    )
    if held:
        rows = (
            (
                c.name,
                f"{c.originals:,}",
                terminal.size(c.bytes),
                terminal.age(c.used),
                str(c.project or ""),
            )
            for c in held
        )
        terminal.show()
        terminal.show_table(("CONVERSATION", "ORIGINALS", "TEXT", "USED", "PROJECT"), rows, (1, 2))
        terminal.show(f"\n{cleaning_advice(archive)}")


def _show(archive: Store, args: argparse.Namespace) -> None:
    entries = archive.contents(whole_name(archive, args.conversation))
    if args.json:
        terminal.show_json([entry._asdict() for entry in entries])
        return
    rows = (
        (e.id, e.kind, terminal.size(e.bytes), terminal.one_line(e.source, 70)) for e in entries
    )
    terminal.show_table(("ID", "KIND", "TEXT", "SOURCE"), rows, (2,))


def _forget(archive: Store, args: argparse.Namespace) -> None:
    if args.tenant is not None:
        names = archive.forget_all(prefix_of(args.tenant))
        if not names:
            raise NotFoundError(f"the archive holds nothing of the tenant {args.tenant}")
        _report_forgotten(archive, names, args.json)
        return
    searched = searched_ids()
    proxied = {agents_id(heading.name) for heading in archive.headings()}
    name = whole_name(archive, args.conversation, searched | proxied)
    # Its transcript may be out of sight, as when another CLAUDE_CONFIG_DIR is set.
    noted = {held.name for held in archive.conversations() if held.transcripts}
    _report_forgotten(archive, forget_in(archive, name, searched | noted), args.json)
    if name in searched and not args.json:
        terminal.show("Search leaves it out from now on. The agent's own transcript is untouched.")


def _clean(archive: Store, args: argparse.Namespace) -> None:
    with terminal.progress() as status:
        status("Cleaning...")
        names = archive.clean(args.idle_days, args.max_mb * 1_000_000 if args.max_mb else ...)
    _report_forgotten(archive, names, args.json)
    if not args.json and args.idle_days is ... and not args.max_mb and not names:
        terminal.show(cleaning_advice(archive))


def _copy(own: Store, args: argparse.Namespace) -> None:
    # Read-only, or reading would count as a use of every conversation.
    source = store_at(args.source, read_only=True) if args.source else own_archive(read_only=True)
    destination = store_at(args.destination)
    if source.location == destination.location:
        raise UsageError(f"{source.location} cannot be copied into itself")
    held = source.conversations()
    if not held:
        raise NotFoundError(f"{source.location} holds nothing to copy")
    with terminal.progress() as status:
        for done, listed in enumerate(reversed(held)):
            status(f"Copying {done + 1:,} of {len(held):,}. Ctrl-C stops, and keeps what is done.")
            copy_conversation(listed, source, destination)
    originals = sum(listed.originals for listed in held)
    if args.json:
        places = {"from": source.location, "to": destination.location}
        terminal.show_json(places | {"conversations": len(held), "originals": originals})
        return
    terminal.show(
        f"Copied {counted(len(held), 'conversation')} with {counted(originals, 'original')} to "
        f"{destination.location}, and read them back. {source.location} is unchanged."
    )
    if destination.location != own.location:
        terminal.show("To use the copy, set archive.path or JEVFOLD_ARCHIVE_PATH to it.")


def _report_forgotten(archive: Store, names: list[str], as_json: bool) -> None:
    if as_json:
        terminal.show_json({"forgotten": names, "bytes": archive.size()})
        return
    what = names[0] if len(names) == 1 else counted(len(names), "conversation")
    terminal.show(f"Forgot {what}. The archive now takes {terminal.size(archive.size())}.")
