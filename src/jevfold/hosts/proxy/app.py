"""The ASGI application. It must run behind a `Gate`."""

import asyncio
import logging
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any

import httpx2
from starlette.types import Receive, Scope, Send

from jevfold.archive import Store
from jevfold.hosts.proxy import forwarding
from jevfold.hosts.proxy.apis import Api, api_at
from jevfold.hosts.proxy.attempts import Attempts
from jevfold.hosts.proxy.bodies import Body
from jevfold.hosts.proxy.clients import Client, Request, credentials_of, own_id
from jevfold.hosts.proxy.conversations import Conversations
from jevfold.hosts.proxy.exchange import Exchange
from jevfold.hosts.proxy.folding import Folding
from jevfold.hosts.proxy.upstreams import Upstreams
from jevfold.hosts.serving.gate import Visit, visit_of
from jevfold.hosts.serving.replies import Refusal
from jevfold.settings import Settings

PREFIX = "/jevfold"
"""Of the proxy's own routes. All others are the upstream's."""

# The Compactor's warnings name a conversation's files, which the log must not.
logging.getLogger("jevfold").addHandler(logging.NullHandler())


class Proxy:
    """One that `is_guarded` stores which lines are in view, for a guard in the client's hooks."""

    def __init__(
        self,
        settings: Settings,
        archive: Store,
        clients: Sequence[Client] = (),
        is_guarded: bool = False,
    ) -> None:
        self.upstreams = Upstreams(settings.proxy)
        self._conversations, self._clients = Conversations(settings, archive, is_guarded), clients
        self._http, self._seconds = forwarding.new_client(), settings.proxy.timeout_seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        visit = visit_of(scope)
        if scope["path"].startswith(f"{PREFIX}/"):
            raise Refusal(404, "the proxy has no such route")
        if "websocket" in visit.headers.get("upgrade", "").lower():
            raise Refusal(426, "the proxy takes no WebSocket; send plain HTTP requests")
        api = api_at(scope["path"]) if scope["method"] == "POST" else None
        visit.route = api.name if api else "forwarded"
        url = self.upstreams.url_for(scope["raw_path"], scope["query_string"], visit.headers)
        body = await visit.body(receive)
        route = forwarding.Route(self._http, scope["method"], url, scope["headers"], body, send)
        try:
            await _until_the_client_leaves(self._answer(api, route, visit), receive)
        except httpx2.RequestError as error:  # its message may quote a header
            visit.fault = f"the upstream {url.netloc.decode()} failed: {type(error).__name__}"
            raise Refusal(502, visit.fault) from None

    async def _answer(self, api: Api | None, route: forwarding.Route, visit: Visit) -> None:
        attempts, exchange = Attempts(visit, self._seconds), None
        if api and (data := await _plain_body(route.original, attempts)):
            work = partial(self._exchange, api, data, route, attempts)
            exchange = await attempts.in_thread(work)
            if attempts.has_stalled:  # unfolded this time, but still with a `Client`'s changes
                exchange = await asyncio.to_thread(attempts.now, work)
        await (exchange.run() if exchange else route.pass_through())

    def _exchange(
        self, api: Api, data: bytes, route: forwarding.Route, attempts: Attempts
    ) -> Exchange | None:
        """None if the request holds no history that could be folded."""
        visit = attempts.visit
        credentials = credentials_of(visit.headers, route.url.query.decode())
        recent = self._conversations.recent_messages(
            visit.tenant, credentials, own_id(visit.headers)
        )
        body = Body(data, api.history_key, recent)
        if not (isinstance(body.fields.get(api.history_key), list) and api.can_fold(body.fields)):
            return None
        request = Request(api, visit.headers, body.fields, credentials)
        folding = Folding(self._conversations, self._clients, request, body, visit)
        return Exchange(route, folding, attempts)


async def _plain_body(data: bytes, attempts: Attempts) -> bytes | None:
    visit = attempts.visit
    encoding = visit.headers.get("content-encoding", "").lower()
    if encoding not in forwarding.OPENERS:
        return data
    most = visit.backlog.most_body_bytes
    if plain := await attempts.in_thread(forwarding.decompressed, data, encoding, most):
        visit.hold(max(0, len(plain) - len(data)))
    return plain


async def _until_the_client_leaves(work: Coroutine[Any, Any, None], receive: Receive) -> None:
    """Closing the upstream's connection is what stops the model."""
    task, left = asyncio.create_task(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([task, left], return_when=asyncio.FIRST_COMPLETED)
    finally:
        left.cancel()
        task.cancel()
        await asyncio.wait([task])
    if not task.cancelled():
        task.result()
