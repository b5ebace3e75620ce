"""Find words in all of your conversations, in every agent, whether they were folded or not.

A hit has every word. The first search builds an index, and later ones add only what is new.
"""

import argparse
import re
import time
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Any

from jevfold import conversations
from jevfold.archive import Store, own_archive
from jevfold.archive.words import Query
from jevfold.cli import Exit, flags, terminal
from jevfold.conversations import LocalConversation
from jevfold.errors import ArchiveError, UsageError
from jevfold.search.finding import DEFAULT_LIMIT, Filter, Match, Search
from jevfold.search.index import SearchIndex, agents_id
from jevfold.search.updating import Status, update

_SECONDS = {"h": 3600, "d": 86_400, "w": 7 * 86_400}
_DAYS_BACK = {"today": 0, "yesterday": 1}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="WORDS", help="after --, if one begins with -")
    parser.add_argument("--project", metavar="P", help="a folder, such as ., or a folder's name")
    parser.add_argument(
        "--since",
        type=_moment,
        default=0.0,
        metavar="WHEN",
        help="such as 12h, 3d, 2w, yesterday or 2026-03-01",
    )
    parser.add_argument(
        "-n",
        "--limit",
        type=flags.positive,
        default=DEFAULT_LIMIT,
        metavar="N",
        help="default: %(default)s",
    )
    flags.add_json(parser)


def run(args: argparse.Namespace) -> Exit:
    query, only = Query(" ".join(args.words)), Filter(args.project, args.since)
    if not query.spellings:
        raise UsageError("give a word to search for; punctuation alone is not indexed")
    # Where two transcripts have one id, the newer is the one that the agent resumes.
    local = {found.id: found for found in reversed(conversations.recent())}
    search, index = Search(query, only, args.limit), SearchIndex()
    with terminal.progress() as status:
        try:
            warnings = update(local, status)
            _look_in(index.talk, search, status)
            _look_in(index.rest, search, status, has_talk=False)
        except ArchiveError as error:
            advice = f"It is part of the search index, and {index.folder} is safe to delete"
            raise ArchiveError(f"{error}. {advice}") from error
        try:
            _look_in(own_archive(), search, status)
        except ArchiveError as error:
            warnings.append(f"only the transcripts were searched: {error}")
    for warning in warnings:
        terminal.report(f"jevfold: {warning}", "yellow")
    hits = [_described(match, local.get(agents_id(match.conversation))) for match in search.best()]
    if args.json:
        terminal.show_json(hits)
    elif hits:
        for hit in hits:
            _show(hit, query.needles)
    else:
        terminal.report(_advice(only, bool(local)))
    if search.is_partial:
        terminal.report("Older texts have these words too. Add a rarer word, or raise -n.", "dim")
    return Exit.OK if hits else Exit.NOT_FOUND


def _look_in(store: Store, search: Search, status: Status, has_talk: bool = True) -> None:
    for share in store.owner_view().indexing():
        status(f"Indexing the archive (Ctrl-C keeps what is done): {share:.0%}")
    search.look_in(store, has_talk)


def _advice(only: Filter, has_transcripts: bool) -> str:
    if not has_transcripts:
        places = ", ".join(map(str, conversations.places()))
        return f"Nothing in the archive has all of these words, and no conversation is in {places}."
    wider = ", or leave out --project and --since" * any(only)
    return f"No text has all of these words. Try fewer or whole words{wider}."


def _described(match: Match, local: LocalConversation | None) -> dict[str, Any]:
    project = match.project or (local.project() if local else None)
    return {
        "project": project,
        "date": datetime.fromtimestamp(match.time).astimezone().isoformat(timespec="seconds"),
        "conversation": match.conversation,
        "agent": local and local.agent,
        "speaker": match.speaker,
        "call": match.call,
        "passage": match.passage,
        "resume": local and conversations.resume_command(local.agent, local.id, project),
        "recall": match.archived_as and f"jevfold recall {match.archived_as}",
    }


def _show(hit: dict[str, Any], needles: Iterable[str]) -> None:
    agent = conversations.AGENT_NAMES.get(hit["agent"], "archive")
    heading = (hit["project"], hit["date"][:16].replace("T", " "), agent, hit["conversation"])
    terminal.show("  ".join(terminal.one_line(item) for item in heading if item), "bold")
    call = f", {terminal.one_line(hit['call'], 100)}" if hit["call"] else ""
    terminal.show(f"  {hit['speaker']}{call}:", "cyan")
    for line in hit["passage"].split("\n"):
        terminal.show_highlighted(f"    {line}", needles)
    for command in filter(None, (hit["resume"], hit["recall"])):
        terminal.show("  " + command.replace("\n", "\\n"), "dim")
    terminal.show()


def _moment(text: str) -> float:
    if ago := re.fullmatch(r"(\d{1,6}) ?(h|d|w)(?:ours?|ays?|eeks?)?(?: ago)?", text):
        return time.time() - int(ago[1]) * _SECONDS[ago[2]]
    if text in _DAYS_BACK:
        text = str(date.today() - timedelta(_DAYS_BACK[text]))
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError, OSError):
        message = f"{text!r} is no time. Give 12h, 3d, 2w, yesterday or a date such as 2026-03-01"
        raise argparse.ArgumentTypeError(message) from None
