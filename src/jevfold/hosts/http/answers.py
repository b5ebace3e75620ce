"""A body in, a reply out. These run in the workers, so bytes are all that crosses over."""

import secrets
from typing import Any

from jevfold.api import compact
from jevfold.archive import own_archive
from jevfold.core.plan import Decision
from jevfold.errors import JevfoldError
from jevfold.hosts.http import bodies
from jevfold.hosts.http.bodies import CompactRequest, RecallRequest, Reply
from jevfold.recalling import recall
from jevfold.settings import Layer, Settings, override

_DECISION_FIELDS = [name for name in bodies.Decision.model_fields if name in Decision._fields]


def warm_up() -> None:
    """A worker that is given this to run has loaded all that it needs."""


def answer_compact(settings: Settings, data: bytes) -> Reply:
    try:
        request = bodies.parsed(data, CompactRequest)
        handle = bodies.HANDLE_PREFIX + secrets.token_hex(bodies.HANDLE_BYTES)
        result = compact(
            request.history,
            conversation=request.conversation or handle,
            archive=own_archive(settings),
            settings=override(settings, Layer("config", request.config or {}, trusted=False)),
        )
    except JevfoldError as error:
        return bodies.explained(error)
    return bodies.reply(
        {
            "history": result.messages,
            "decisions": [_described(decision) for decision in result.decisions],
            "stats": result.stats._asdict(),
            "conversation": result.conversation,
        }
    )


def answer_recall(settings: Settings, data: bytes) -> Reply:
    try:
        request = bodies.parsed(data, RecallRequest)
        text = recall(own_archive(settings), request.conversation, request.query, request.lines)
    except JevfoldError as error:
        return bodies.explained(error)
    return bodies.reply({"text": text})


def _described(decision: Decision) -> dict[str, Any]:
    """Without its texts, which the client has already."""
    archived = [{"name": e.name, "id": e.id, "kept": e.kept} for e in decision.excerpts if e.id]
    return {name: getattr(decision, name) for name in _DECISION_FIELDS} | {"archived": archived}
