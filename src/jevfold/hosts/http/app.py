"""The routes. They only move bytes, so the event loop is never busy for long."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from jevfold.hosts.http import bodies
from jevfold.hosts.http.access import Access, Gate, response_of
from jevfold.hosts.http.answers import answer_compact, answer_recall, warm_up
from jevfold.settings import Settings
from jevfold.workers import WorkerDiedError, Workers

LARGE_BYTES = 1_000_000
_MAX_RECALL_BYTES = 100_000
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": bodies.Failure, "description": "The request is at fault."},
    503: {"model": bodies.Failure, "description": "The archive or a worker failed."},
}


def create_app(settings: Settings, access: Access, workers: int, max_bytes: int) -> FastAPI:
    # Large bodies have workers of their own, so that small ones never queue behind them.
    small, large = Workers(workers), Workers(max(workers // 2, 1))

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with small, large:
            await asyncio.gather(small.run(warm_up), large.run(warm_up))
            yield

    app = FastAPIOffline(
        title="jevfold",
        summary="A context compactor that selects and never rewrites.",
        version=version("jevfold"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # or the page would call swagger.io
        lifespan=lifespan,
    )
    app.add_middleware(Gate, access=access)

    def route(takes: type[BaseModel], gives: type[BaseModel]) -> dict[str, Any]:
        content = {"application/json": {"schema": takes.model_json_schema()}}
        return {
            "response_model": gives,
            "responses": _FAILURES,
            "openapi_extra": {"requestBody": {"required": True, "content": content}},
            # This gives the page its Authorize button. The gate does the checking.
            "dependencies": [Depends(HTTPBearer(auto_error=False))] if access.token else [],
        }

    @app.post("/compact", **route(bodies.CompactRequest, bodies.CompactReply))
    async def compact(request: Request) -> Response:
        """Fold a history, and archive all that leaves it."""
        data = await _body(request, max_bytes)
        pool = large if len(data) > LARGE_BYTES else small
        try:
            return response_of(await pool.run(partial(answer_compact, settings, data)))
        except WorkerDiedError as error:
            raise HTTPException(503, str(error)) from None

    @app.post("/recall", **route(bodies.RecallRequest, bodies.RecallReply))
    async def recall(request: Request) -> Response:
        """Get an original back by its id, or search one conversation's originals by words."""
        data = await _body(request, _MAX_RECALL_BYTES)
        return response_of(await asyncio.to_thread(answer_recall, settings, data))

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "version": app.version}

    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> Response:
        response = response_of(bodies.failure(error.status_code, error.detail))
        response.headers.update(error.headers or {})
        return response

    return app


async def _body(request: Request, most: int) -> bytes:
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "the body must not be compressed")
    too_large = HTTPException(413, f"the body is larger than the limit of {most:,} bytes")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > most:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return b"".join(chunks)
