"""What the proxy can tell about a client from its request. A host may add a `Client` of its own."""

import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from jevfold.api import Compaction
from jevfold.hosts.loop.fingerprints import Fingerprints
from jevfold.hosts.proxy.apis import Api, Json, is_from_the_model
from jevfold.recalling import TOOL_NAME

_OF_AGENTS_WITH_A_PLUGIN = ("x-opencode-session-id", "x-claude-code-session-id")
# The most exact first: Codex's subagents have their own thread-id, but share a session-id.
_ID_HEADERS = (
    "x-jevfold-conversation",
    "thread-id",
    *_OF_AGENTS_WITH_A_PLUGIN,
    "session-id",
    "session_id",
    "x-session-id",
    "x-session-affinity",
)
_SUBAGENT_HEADER = "x-claude-code-agent-id"
_CREDENTIAL = re.compile(
    r"(^|[-_])(key|token|secret|auth|password)$|apikey|authorization|jwt|account-id"
    r"|^openai-(organization|project)$"
)
# These are new each time, or are covered by the tenant.
_NO_CREDENTIAL = re.compile(r"idempotency|[cx]srf|request-|^x-jevfold-")
_PLAIN_ID = re.compile(r"[\w.:@/-]{1,128}", re.ASCII)


class Request(NamedTuple):
    api: Api
    headers: Mapping[str, str]
    body: Json
    credentials: str
    """A digest of them."""


class Names(NamedTuple):
    """As the archive knows them, but for a tenant's prefix."""

    conversation: str
    parent: str | None = None
    """A new conversation begins with this one's originals and plans."""


class Client:
    """Any client. The methods run in a thread, and if one raises, the request goes on unfolded."""

    def recognises(self, request: Request) -> bool:
        return True

    def names(self, request: Request) -> Names:
        """They hold the digest of the credentials, so that two of those never share originals."""
        start = f"proxy:{request.credentials}/"
        if id := own_id(request.headers):
            return Names(start + id)
        # Many conversations open with the same prompt, but few get the same first reply too.
        history = request.body[request.api.history_key]
        reply = next((at for at, m in enumerate(history) if is_from_the_model(m)), len(history))
        prefixes = Fingerprints().of_prefixes(history[: reply + 1])
        return Names(*(f"{start}unnamed+{prefixes[at][:24]}" for at in (-1, reply)))

    def own_recall_tool(self, request: Request) -> str | None:
        """The name under which the client declares jevfold's recall tool, if it does."""
        if any(map(request.headers.get, _OF_AGENTS_WITH_A_PLUGIN)):
            return None  # a plugin's tool reaches only what the plugin has folded
        for name, description in request.api.tools_of(request.body):
            if name.endswith(TOOL_NAME) and "jevfold" in name + description:
                return name
        return None

    def history(self, request: Request, conversation: str) -> list[Any]:
        """What to fold, and what to send if that fails."""
        history: list[Any] = request.body[request.api.history_key]
        return history

    def answer(
        self, request: Request, conversation: str, compact: Callable[[], list[Any]]
    ) -> list[Json] | None:
        """Events to stream in place of the upstream's. `compact` folds the history at once."""
        return None

    def compacted(self, conversation: str, compaction: Compaction) -> None:
        """Called after each compaction."""


def own_id(headers: Mapping[str, str]) -> str | None:
    """What the client calls its conversation."""
    id = next(filter(None, map(headers.get, _ID_HEADERS)), None)
    if id and (subagent := headers.get(_SUBAGENT_HEADER)):
        id = f"{id}/{subagent}"
    return id if id is None or _PLAIN_ID.fullmatch(id) else _digest(id)


def credentials_of(headers: Mapping[str, str], query: str) -> str:
    """Cookies count only where there is nothing else, because gateways keep changing them."""
    given = ((name.lower(), value) for name, value in (*headers.items(), *parse_qsl(query)))
    found = [(n, v) for n, v in given if _CREDENTIAL.search(n) and not _NO_CREDENTIAL.search(n)]
    return _digest(repr(sorted(found) or headers.get("cookie")))


def _digest(text: str) -> str:
    return hashlib.sha256(f"jevfold {text}".encode()).hexdigest()[:24]
