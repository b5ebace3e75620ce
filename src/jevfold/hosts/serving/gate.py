"""The ASGI layer around a server's own routes. Every request passes it before any body is read."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from importlib.metadata import version

from prometheus_client.exposition import choose_encoder
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jevfold.errors import JevfoldError
from jevfold.hosts.serving import tenants
from jevfold.hosts.serving.access import TOKEN_HEADER, Access
from jevfold.hosts.serving.backlog import Backlog
from jevfold.hosts.serving.monitoring import Metrics, RequestLog
from jevfold.hosts.serving.replies import NO_ARCHIVE, Facts, Refusal, Reply, crash, failure, reply

_VISIT = "jevfold.visit"
_CLIENT_LEFT = 499  # as nginx logs it
_SILENCE_SECONDS = 60
_READY_SECONDS = 3
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_ADVICE = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


@dataclass
class Visit:
    """One request, as its handler and the gate both see it."""

    headers: Headers
    backlog: Backlog
    tenant: str = ""
    route: str = "other"
    """For the log and the metrics. The handler sets a fixed name, never the client's path."""
    status: int = _CLIENT_LEFT
    bytes_in: int = 0
    bytes_out: int = 0
    facts: Counter[str] = field(default_factory=Counter)
    fault: str = ""
    """As in a `Reply`."""

    def scoped(self, conversation: str) -> str:
        return tenants.scoped(self.tenant, conversation)

    def note(self, facts: Facts | None) -> None:
        self.facts.update(facts)

    def hold(self, size: int) -> None:
        """Count so many more bytes against the backlog, until the reply has been sent."""
        self.backlog.add_bytes(self.tenant, size)
        self.bytes_in += size

    async def body(self, receive: Receive, most: int | None = None) -> bytes:
        most = most or self.backlog.most_body_bytes
        too_large = Refusal(413, f"the body is larger than the limit of {most:,} bytes")
        if int(self.headers.get("content-length", 0)) > most:
            raise too_large
        chunks: list[bytes] = []
        while True:
            try:
                async with asyncio.timeout(_SILENCE_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise Refusal(408, f"no more of the body came for {_SILENCE_SECONDS} s") from None
            if message["type"] != "http.request":
                raise Refusal(400, "the body was cut short")
            chunks.append(message.get("body", b""))
            if self.bytes_in + len(chunks[-1]) > most:
                raise too_large
            self.hold(len(chunks[-1]))
            if not message.get("more_body"):
                return b"".join(chunks)


def visit_of(scope: Scope) -> Visit:
    visit: Visit = scope[_VISIT]
    return visit


def response_of(reply: Reply) -> Response:
    return Response(reply.body, reply.status, _ADVICE.get(reply.status), "application/json")


class Gate:
    """Answers `prefix` + /health, /ready and /metrics itself, for anyone who may reach it.

    `ping` raises if the archive is out of reach. A GET whose path begins with one of
    `open_paths` needs no token either.
    """

    def __init__(
        self,
        app: ASGIApp,
        access: Access,
        backlog: Backlog,
        ping: Callable[[], object],
        prefix: str = "",
        open_paths: Collection[str] = (),
    ) -> None:
        self._app, self._access, self._backlog, self._ping = app, access, backlog, ping
        self._open_paths = tuple(open_paths)
        self._probes = {f"{prefix}/{name}": name for name in ("health", "ready", "metrics")}
        self._health = reply({"status": "ok", "version": version("jevfold")})
        self._pinging: asyncio.Future[str] | None = None
        self._metrics = Metrics(backlog)
        self.log = RequestLog(self._metrics.lost_lines)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, visit = time.perf_counter(), Visit(Headers(scope=scope), self._backlog)

        async def noted(message: Message) -> None:
            visit.status = message.get("status", visit.status)
            visit.bytes_out += len(message.get("body", b""))
            await send(message)

        try:
            await self._answer(visit, scope, receive, noted)
        except Exception as error:
            if isinstance(error, Refusal):
                refusal = failure(error.status, str(error))
            else:
                refusal = crash(error)
                visit.fault = refusal.fault
            if visit.status == _CLIENT_LEFT:  # or the reply has begun, and can only be cut off
                await response_of(refusal)(scope, receive, noted)
        finally:
            self._record(visit, scope["method"], time.perf_counter() - start)

    async def _answer(self, visit: Visit, scope: Scope, receive: Receive, send: Send) -> None:
        self._access.check_source(visit.headers)
        only_reads = scope["method"] in ("GET", "HEAD")
        if only_reads and scope["path"] in self._probes:
            visit.route = self._probes[scope["path"]]
            return await (await self._probe(visit))(scope, receive, send)
        headers = [header for header in scope["headers"] if header[0] != TOKEN_HEADER.encode()]
        scope = {**scope, "headers": headers, _VISIT: visit}
        if only_reads and scope["path"].startswith(self._open_paths):
            return await self._app(scope, receive, send)
        visit.tenant = self._access.tenant_of(visit.headers)
        self._backlog.enter(visit.tenant)
        try:
            await self._app(scope, receive, send)
        finally:
            self._backlog.leave(visit.tenant, visit.bytes_in)

    async def _probe(self, visit: Visit) -> Response:
        if visit.route == "metrics":
            encode, media_type = choose_encoder(visit.headers.get("accept", ""))
            return Response(encode(self._metrics.registry), media_type=media_type)
        if visit.route == "ready":
            # Probes share one ping, so that they cannot pile up behind an archive that hangs.
            if self._pinging is None or self._pinging.done():
                self._pinging = asyncio.create_task(asyncio.to_thread(self._archive_trouble))
            done, _ = await asyncio.wait([self._pinging], timeout=_READY_SECONDS)
            visit.fault = done.pop().result() if done else "the archive does not answer"
            if visit.fault:
                raise Refusal(503, NO_ARCHIVE)
        return response_of(self._health)

    def _archive_trouble(self) -> str:
        try:
            self._ping()
        except JevfoldError as error:
            return str(error)
        return ""

    def _record(self, visit: Visit, method: str, seconds: float) -> None:
        self._metrics.count(visit.route, visit.status, seconds, visit.facts)
        line = {
            "method": method if method in _METHODS else "other",
            "route": visit.route,
            "status": visit.status,
            "ms": round(seconds * 1000, 1),
            "bytes_in": visit.bytes_in,
            "bytes_out": visit.bytes_out,
        }
        extras = {"tenant": visit.tenant, **visit.facts, "fault": visit.fault}
        self.log.add(line | {key: value for key, value in extras.items() if value})
