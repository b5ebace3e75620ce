"""Getting back what one conversation folded: exactly by id, or by words."""

from typing import Any

from jevfold.archive import Archive, OneConversation
from jevfold.archive.excerpts import Excerpt
from jevfold.core.original import Original
from jevfold.recalling.hits import MAX_HITS, Hit, describe, hits_in, label
from jevfold.recalling.lookup import Lines, addressed, look_up, span_of
from jevfold.recalling.tool import (
    TOOL_DESCRIPTION,
    TOOL_NAME,
    TOOL_SCHEMA,
    exact_page,
    media_from,
    page_from,
)

__all__ = [
    "TOOL_DESCRIPTION",
    "TOOL_NAME",
    "TOOL_SCHEMA",
    "Excerpt",
    "Hit",
    "exact_page",
    "find",
    "label",
    "media_from",
    "page_from",
    "recall",
    "recall_media",
    "recall_page",
]


def recall(archive: Archive, conversation: str, query: str, lines: Lines = None) -> str:
    """For an id, exactly the original or its `lines`. For words, the best hits."""
    found = look_up(OneConversation(archive, conversation), query)
    if not isinstance(found, Original):
        return describe(found)
    found = addressed(found, lines)
    start, end = span_of(found, lines)
    return found.text[start:end]


def recall_page(archive: Archive, conversation: str, query: str, lines: Lines = None) -> str:
    """The tool's answer: one page of text that any API accepts, or what went wrong."""
    return page_from(OneConversation(archive, conversation), query, lines)


def recall_media(archive: Archive, conversation: str, query: str) -> dict[str, Any] | None:
    """The image or document block that the query names, or None."""
    return media_from(OneConversation(archive, conversation), query)


def find(archive: Archive, conversation: str, query: str, limit: int = MAX_HITS) -> list[Hit]:
    """The best hits for some words, best first."""
    return hits_in(OneConversation(archive, conversation), query, limit)
