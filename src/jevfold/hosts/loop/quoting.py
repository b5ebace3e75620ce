"""Automatic recall for a request: on the newest prompt, and on calls that have just failed."""

from collections.abc import Collection, Mapping, Sequence

from jevfold.archive import Archive
from jevfold.core.view import Call, Edits, Media, Opaque, Part, Result, Text, Thinking, Voice
from jevfold.formats.recognition import view_of
from jevfold.hosts.loop.patches import Patch
from jevfold.hosts.loop.request import Request
from jevfold.session import auto_recall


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
    failed = {part.call_id for part in asking if isinstance(part, Result)}
    calls = {p.id: p for p in parts if isinstance(p, Call) and p.id in failed} if failed else {}
    text = "\n".join(_question_in(part, calls) for part in asking)
    if not auto_recall.names_in(text, offered):
        return None
    own = set(map(id, [*asking, *calls.values()]))
    in_view = "\n".join([_text_of(part) for part in parts if id(part) not in own])
    return auto_recall.suggest(archive, conversation, text, in_view, offered)


def patch_for(quote: str, request: Request) -> Patch | None:
    """Add it at the very end, so that all that was sent before stays as it was."""
    format, draft = request.format(), request.draft(last_only=True)
    view = view_of(draft.messages, format)
    # A server's call that is still open, however far back, forbids text after the results.
    may_be_open = format == "anthropic" and any(type(part) is Opaque for part in request.parts)
    if may_be_open or not view.parts:
        draft = request.draft()
        view = view_of(draft.messages, format)
    patch = draft.patch_to(view.apply(Edits(notes={len(view.parts) - 1: [quote]})))
    return patch if draft.is_changed_by(patch) else None


def _question_in(part: Part, calls: Mapping[str, Call]) -> str:
    if not isinstance(part, Result):
        return _text_of(part)
    call = calls.get(part.call_id)
    return auto_recall.about_failure(part.text, call.arguments if call else {})


def _is_the_models(part: Part) -> bool:
    return isinstance(part, Call | Thinking) or getattr(part, "voice", None) is Voice.ASSISTANT


def _text_of(part: Part) -> str:
    if isinstance(part, Call):
        return "\n".join(map(str, part.arguments.values()))
    return "" if isinstance(part, Media) else part.text
