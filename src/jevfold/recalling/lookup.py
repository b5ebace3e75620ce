"""Telling an id from words, and answering either."""

import re

from jevfold.archive import Archive
from jevfold.core.markers import OPENING
from jevfold.core.original import ID_PATTERN, Original, is_id
from jevfold.errors import NotFoundError
from jevfold.recalling.hits import Hit, checked, describe, find, scope_of
from jevfold.recalling.ranges import Lines, span_of

# Models pass whole markers and headings of hits, with or without their punctuation.
_MARKED_ID = re.compile(rf"(?:\[?jevfold|id:?) ({ID_PATTERN})(?:[\]:]| \(|$)")


def recall(archive: Archive, conversation: str | None, query: str, lines: Lines = None) -> str:
    """For an id, exactly the original or its `lines`. For words, the best hits."""
    found = look_up(archive, conversation, query)
    if not isinstance(found, Original):
        return describe(found)
    start, end = span_of(found, lines)
    return found.text[start:end]


def original_named(archive: Archive, conversation: str | None, query: str) -> Original | None:
    """The original whose id or marker the query is, if it is in reach."""
    id = _id_in(query)
    return archive.get(scope_of(archive, conversation), [id]).get(id) if id else None


def look_up(archive: Archive, conversation: str | None, query: str) -> Original | list[Hit]:
    if original := original_named(archive, conversation, query):
        return original
    id = _id_in(query)
    if id is None:
        return find(archive, conversation, query)
    # "statements" and a short commit hash look like ids too.
    hits = [] if "jevfold" in query else find(archive, conversation, id)
    hits = [hit for hit in hits if not any(OPENING + id in part.text for part in hit.excerpts)]
    if hits:
        return hits
    where = "the archive" if conversation is None else "this conversation's archive"
    raise NotFoundError(
        f"nothing in {where} has the id {id}. It may be mistyped, expired or forgotten, or "
        "belong elsewhere. Search by words, or run the original call again"
    )


def _id_in(query: str) -> str | None:
    text = checked(query).strip("\"'`")
    if marked := _MARKED_ID.match(text):
        return marked[1]
    bare = text.strip("[]:")
    return bare if is_id(bare) else None
