"""Forget a conversation in the archive and in search."""

import os

from jevfold import conversations
from jevfold.archive import Archive, checked_name, open_archive
from jevfold.search.index import SearchIndex


def forget(conversation: str, archive: Archive | str | os.PathLike[str] | None = None) -> None:
    """Remove a conversation's originals, leaving no copy. Its markers no longer recall.

    If an agent on this machine has its transcript, `jevfold search` leaves that out from now on.
    """
    open_archive(archive).forget(checked_name(conversation))
    if conversation in searched_names():
        SearchIndex().forget(conversation)


def searched_names() -> set[str]:
    """The conversations that the index holds, or that the next search would add."""
    return {*SearchIndex().progress(), *(found.id for found in conversations.recent())}
