"""The routes. They only move bytes, so the event loop is never busy for long."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any, cast, get_args

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from jevfold.errors import UsageError
from jevfold.hosts.http import answers, bodies
from jevfold.hosts.loop.calls import Api, recall_declaration
from jevfold.hosts.serving.gate import response_of, visit_of
from jevfold.hosts.serving.replies import Refusal, failure, own_failure, reply
from jevfold.recalling import TOOL_NAME
from jevfold.settings import Settings
from jevfold.workers import WorkerDiedError, Workers

OPEN_PATHS = ("/docs", "/openapi.json", "/static-offline-docs/")
LARGE_BYTES = 1_000_000

_MOST_SMALL_BYTES = 100_000
_COMPACTING = (answers.compact, answers.prepare)
_ERRORS = {
    400: "The body is not JSON, or was cut short.",
    401: "The token is missing or wrong.",
    403: "The Host or the Origin is foreign.",
    404: "This server did not issue the handle, or the conversation has no such id.",
    408: "The body stopped arriving.",
    413: "The body is past the limit, or does not fit in memory.",
    415: "The body is compressed.",
    422: "A field, a setting or a message cannot be used.",
    429: "Your tenant has too many requests under way. Try again after Retry-After.",
    500: "A fault in jevfold.",
    503: "The server is full, or the archive or a worker failed. It is safe to try again.",
}


def create_app(settings: Settings, workers: int, has_tokens: bool, has_tenants: bool) -> FastAPI:
    """It must run behind a `Gate`."""
    # Large bodies have workers of their own, so that small ones never queue behind them.
    small, large = Workers(workers), Workers(max(workers // 2, 1))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with small, large:
            await asyncio.gather(small.run(answers.warm_up), large.run(answers.warm_up))
            yield

    app = FastAPIOffline(
        title="jevfold",
        summary="A context compactor that selects and never rewrites.",
        description="Try the examples from top to bottom: they fold a build log, recall a line "
        "of it, and forget it.",
        version=version("jevfold"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # or the page would call swagger.io
        lifespan=lifespan,
    )
    # This gives the page its Authorize button. The gate does the checking.
    needs_token = [Depends(HTTPBearer(auto_error=False))] if has_tokens else []

    def post(
        route: answers.Route, takes: type[BaseModel], gives: type[BaseModel], most: int | None
    ) -> None:
        name = route.__name__.replace("_", "-")

        async def handle(request: Request) -> Response:
            visit = visit_of(request.scope)
            visit.route = name
            if request.headers.get("content-encoding", "identity") != "identity":
                raise Refusal(415, "the body must not be compressed")
            data = await visit.body(request.receive, most)
            caller = answers.Caller(settings, visit.tenant, len(data))
            work = partial(answers.respond, route, takes, caller, data)
            try:
                if len(data) > LARGE_BYTES:
                    done = await large.run(work)
                else:
                    done = await (small.run if route in _COMPACTING else asyncio.to_thread)(work)
            except WorkerDiedError as error:
                done = own_failure(503, str(error))
            visit.note(done.facts)
            visit.fault = done.fault
            return response_of(done)

        content = {"application/json": {"schema": takes.model_json_schema()}}
        app.post(
            f"/{name}",
            name=route.__name__,
            description=route.__doc__,
            response_model=gives,
            responses=_failures(*_ERRORS),
            openapi_extra={"requestBody": {"required": True, "content": content}},
            dependencies=needs_token,
        )(handle)

    post(answers.compact, bodies.CompactRequest, bodies.CompactReply, None)

    @app.get(
        "/recall-tool",
        response_model=dict[str, Any],
        responses=_failures(401, 403, 422, 429, 503),
        dependencies=needs_token,
    )
    async def recall_tool(
        request: Request,
        api: Annotated[str, Query(json_schema_extra={"enum": [*get_args(Api)]})] = "anthropic",
        name: str = TOOL_NAME,
    ) -> Response:
        """The recall tool's declaration. Send it to the model from the first request on."""
        visit_of(request.scope).route = "recall-tool"
        try:
            return response_of(reply(recall_declaration(cast(Api, api), name)))
        except UsageError as error:
            raise Refusal(422, str(error)) from None

    post(answers.prepare, bodies.PrepareRequest, bodies.PrepareReply, None)
    post(answers.answer, bodies.AnswerRequest, bodies.AnswerReply, None)
    post(answers.recall, bodies.RecallRequest, bodies.RecallReply, _MOST_SMALL_BYTES)
    post(answers.forget, bodies.ForgetRequest, bodies.ForgetReply, _MOST_SMALL_BYTES)
    if has_tenants:
        post(
            answers.forget_tenant, bodies.ForgetTenantRequest, bodies.ForgetReply, _MOST_SMALL_BYTES
        )
    _describe_probes(app)

    @app.exception_handler(HTTPException)
    async def no_such_route(request: Request, error: HTTPException) -> Response:
        response = response_of(failure(error.status_code, error.detail))
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Refusal)
    async def refuse(request: Request, error: Refusal) -> Response:
        return response_of(failure(error.status, str(error)))

    return app


def _describe_probes(app: FastAPI) -> None:
    """The gate answers these routes. They are declared here only for the OpenAPI document."""

    @app.get("/health", response_model=bodies.Health, responses=_failures(403))
    def health() -> None:
        """The process is running."""

    unready = _failures(403, 503)
    unready[503]["description"] = "The archive is out of reach."

    @app.get("/ready", response_model=bodies.Health, responses=unready)
    def ready() -> None:
        """The archive can be reached too."""

    @app.get("/metrics", response_class=PlainTextResponse, responses=_failures(403))
    def metrics() -> None:
        """For Prometheus."""


def _failures(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {at: {"model": bodies.Failure, "description": _ERRORS[at]} for at in statuses}
