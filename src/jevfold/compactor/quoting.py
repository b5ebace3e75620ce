"""Automatic recall for a request: on the newest prompt, and on calls that have just failed."""

from collections.abc import Collection, Sequence
from typing import Any

from jevfold import auto_recall
from jevfold.archive.protocol import Archive
from jevfold.core.view import Call, Edits, Media, Part, Result, Text, Thinking, Voice
from jevfold.formats.recognition import view_of


def suggestion_for(
    parts: Sequence[Part], archive: Archive, conversation: str, offered: Collection[str]
) -> auto_recall.Suggestion | None:
    start = len(parts)
    while start and not _is_the_models(parts[start - 1]):
        start -= 1
    newest = parts[start:]
    if any(isinstance(part, Text) and auto_recall.is_suggestion(part.text) for part in newest):
        return None  # the request is being sent again
    asking: list[Part] = [
        part
        for part in newest
        if (isinstance(part, Text) and part.voice is Voice.TYPED)
        or (isinstance(part, Result) and part.failed)
    ]
    if failed := {part.call_id for part in asking if isinstance(part, Result)}:
        asking += {p.id: p for p in parts if isinstance(p, Call) and p.id in failed}.values()
    text = "\n".join(map(_text_of, asking))
    if not auto_recall.names_in(text, offered):
        return None
    own = set(map(id, asking))
    in_view = "\n".join([_text_of(part) for part in parts if id(part) not in own])
    return auto_recall.suggest(archive, conversation, text, in_view, offered)


def with_quote(messages: list[Any], quote: str) -> list[Any]:
    """At the very end, so that all that was sent before stays as it was."""
    view = view_of(messages)
    return view.apply(Edits(notes={len(view.parts) - 1: [quote]}))


def _is_the_models(part: Part) -> bool:
    return isinstance(part, Call | Thinking) or getattr(part, "voice", None) is Voice.ASSISTANT


def _text_of(part: Part) -> str:
    if isinstance(part, Call):
        return "\n".join(map(str, part.arguments.values()))
    return "" if isinstance(part, Media) else part.text
