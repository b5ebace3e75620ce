"""What each route does. These run in workers or threads, so bytes are all that crosses over."""

import json
import logging
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from jevfold.api import Compaction
from jevfold.api import compact as compact_once
from jevfold.archive import FullArchive, OneConversation, Store, own_archive
from jevfold.core.plan import Decision
from jevfold.errors import ArchiveError, JevfoldError, NotFoundError, UsageError
from jevfold.hosts.http import bodies, names
from jevfold.hosts.loop import Compactor
from jevfold.hosts.loop.calls import read_call
from jevfold.hosts.loop.held import HeldArchive
from jevfold.hosts.serving.replies import (
    NO_ARCHIVE,
    Refusal,
    Reply,
    crash,
    facts_of,
    failure,
    own_failure,
    reply,
)
from jevfold.hosts.serving.tenants import prefix_of
from jevfold.recalling import exact_page
from jevfold.recalling import recall as recall_whole
from jevfold.settings import Layer, Settings, override

_DECISION_FIELDS = [name for name in bodies.Decision.model_fields if name in Decision._fields]
_LOOP_OPTIONS = {"window_tokens", "trigger_tokens", "reserve_tokens", "auto_recall", "recall_name"}
_OF_ONE_REQUEST = {"force", "is_whole", "reported_tokens", "model", "idle_seconds", "cache_seconds"}
_MOST_HISTORIES, _MOST_HISTORY_BYTES = 256, 32_000_000
_ANY_WINDOW = 10**12

# These belong to one worker, which has one server's settings and takes one request at a time.
_compactors: dict[str, Compactor] = {}
_history_bytes: dict[tuple[str, str], int] = {}
_made: list[Compaction] = []

# The Compactor's warnings name a conversation's files. They go to the client, and not to the log.
logging.getLogger("jevfold").addHandler(logging.NullHandler())


class Caller(NamedTuple):
    settings: Settings
    tenant: str
    body_bytes: int

    @property
    def archive(self) -> Store:
        return own_archive(self.settings)

    def name_of(self, conversation: str) -> str:
        return names.archived_name(self.archive, self.tenant, conversation)

    def configured(self, config: dict[str, Any] | None) -> Settings:
        return override(self.settings, Layer("config", config or {}, trusted=False))


Route = Callable[[Caller, Any], Reply]


def warm_up() -> None:
    """A worker that is given this to run has loaded all that it needs."""


def respond(route: Route, takes: Any, caller: Caller, data: bytes) -> Reply:
    try:
        return route(caller, bodies.parsed(data, takes))
    except Refusal as error:
        return failure(error.status, str(error))
    except ArchiveError as error:  # only the owner may learn from it where the archive is
        return failure(503, NO_ARCHIVE if caller.tenant else str(error))._replace(fault=str(error))
    except JevfoldError as error:
        return failure(404 if isinstance(error, NotFoundError) else 422, str(error))
    except MemoryError:
        pass  # leaving the handler frees what the request held
    except Exception as error:
        return crash(error)
    return own_failure(413, f"a body of {len(data):,} bytes does not fit in the server's memory")


def compact(caller: Caller, request: bodies.CompactRequest) -> Reply:
    """Fold a history once, and archive all that leaves it."""
    handle = request.conversation or names.new_handle(caller.tenant)
    result = compact_once(
        request.history,
        conversation=caller.name_of(handle),
        archive=caller.archive,
        settings=caller.configured(request.config),
    )
    answer = {
        "history": result.messages,
        "decisions": [_described(decision) for decision in result.decisions],
        "stats": result.stats._asdict(),
        "conversation": handle,
    }
    return reply(answer, facts_of(result.stats))


def prepare(caller: Caller, request: bodies.PrepareRequest) -> Reply:
    """The messages to send for a growing history. Their prefix changes only at a compaction."""
    name = caller.name_of(request.conversation)
    facts = request.model_dump(include=_OF_ONE_REQUEST)
    messages = _compactor_for(caller, request, name).prepare(request.history, name, **facts)
    stats = _made.pop().stats if _made else None
    answer = {"messages": messages, "compaction": stats and stats._asdict()}
    return reply(answer, facts_of(stats) if stats else None)


def answer(caller: Caller, request: bodies.AnswerRequest) -> Reply:
    """Answer a call of the recall tool, or refuse a call that would write a marker into a file."""
    compactor = Compactor(
        window_tokens=_ANY_WINDOW,
        recall_name=request.recall_name,
        settings=caller.settings,
        archive=caller.archive,
    )
    name, call = caller.name_of(request.conversation), read_call(request.call)
    kind = "recalls" if call and call.tool == request.recall_name else "refusals"
    if kind == "recalls":
        caller.archive.holds(name)  # so that an outage gives 503, and not a text for the model
    result = compactor.answer(request.call, name)
    return reply({"result": result}, {kind: 1} if result else None)


def recall(caller: Caller, request: bodies.RecallRequest) -> Reply:
    """Get an original back by its id, or search one conversation's originals by words."""
    archive, name = caller.archive, caller.name_of(request.conversation)
    if not (names.is_handle(request.conversation) or archive.holds(name)):
        raise NotFoundError("nothing is archived for a conversation of this name")
    held = cast(FullArchive, HeldArchive(archive, name))
    if request.paged:
        text, rest = exact_page(OneConversation(held, name), request.query, request.lines)
        return reply({"text": text, "next_lines": rest}, {"recalls": 1})
    text = recall_whole(held, name, request.query, request.lines)
    return reply({"text": text}, {"recalls": 1})


def forget(caller: Caller, request: bodies.ForgetRequest) -> Reply:
    """Remove a conversation's originals and plans for good."""
    archive, name = caller.archive, caller.name_of(request.conversation)
    was_held = archive.holds(name)
    archive.forget(name)
    return reply({"forgotten": int(was_held)})


def forget_tenant(caller: Caller, request: bodies.ForgetTenantRequest) -> Reply:
    """Remove all of your tenant's conversations for good."""
    if not caller.tenant or request.tenant != caller.tenant:
        raise UsageError("tenant must be the name of the tenant whose token you send")
    return reply({"forgotten": len(caller.archive.forget_all(prefix_of(caller.tenant)))})


def _compactor_for(caller: Caller, request: bodies.PrepareRequest, name: str) -> Compactor:
    """They are kept, because one that has seen a history reads only its new messages."""
    options = request.model_dump(include=_LOOP_OPTIONS)
    key = json.dumps([request.config, options], sort_keys=True)
    compactor = _compactors.get(key) or Compactor(
        settings=caller.configured(request.config),
        archive=caller.archive,
        on_compaction=_made.append,
        **options,
    )
    _compactors[key], _history_bytes[key, name] = compactor, caller.body_bytes
    if len(_history_bytes) > _MOST_HISTORIES or sum(_history_bytes.values()) > _MOST_HISTORY_BYTES:
        _compactors.clear()
        _history_bytes.clear()
    return compactor


def _described(decision: Decision) -> dict[str, Any]:
    """Without its texts, which the client has already."""
    archived = [{"name": e.name, "id": e.id, "kept": e.kept} for e in decision.excerpts if e.id]
    return {name: getattr(decision, name) for name in _DECISION_FIELDS} | {"archived": archived}
