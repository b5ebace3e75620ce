"""Forget a conversation in the archive and in search."""

import os

from jevfold import conversations
from jevfold.archive import Archive, FullArchive, Store, checked_name, open_archive
from jevfold.search.index import SearchIndex, agents_id


def forget(conversation: str, archive: Archive | str | os.PathLike[str] | None = None) -> None:
    """Remove a conversation's originals, leaving no copy. Its markers no longer recall.

    If an agent on this machine has its transcript, `jevfold search` leaves that out from now on.
    """
    forget_in(open_archive(archive), checked_name(conversation), searched_ids())


def forget_in(archive: FullArchive, name: str, searched: set[str]) -> list[str]:
    """Returns all the names that it had."""
    names, id = {name}, agents_id(name)
    is_searched = id in searched and name.endswith(id)  # a subagent does not take its parent along
    if is_searched:
        SearchIndex().forget(id)
    # The proxy archives a client's id once for each credential.
    if isinstance(archive, Store) and (is_searched or (name == id and not archive.holds(name))):
        names = {held.name for held in archive.headings() if agents_id(held.name) == id} or names
    for each in names:
        archive.forget(each)
    return sorted(names)


def searched_ids() -> set[str]:
    """The conversations that the index holds, or that the next search would add."""
    return {*SearchIndex().progress(), *(found.id for found in conversations.recent())}
