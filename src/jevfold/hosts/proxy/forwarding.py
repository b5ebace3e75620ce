"""Carry bytes and headers between a client and its upstream."""

import gzip
import io
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2
from starlette.types import Send

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

RawHeaders = list[tuple[bytes, bytes]]

OPENERS: dict[str, Callable[[io.BytesIO], Any]] = {"gzip": gzip.open, "zstd": zstd.open}
"""By the content encoding of a request."""

_OF_ONE_CONNECTION = (
    b"connection",
    b"expect",
    b"host",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
)
_OF_THE_BYTES = (b"content-encoding", b"content-length", b"content-digest", b"content-md5")
_OURS = b"x-jevfold-"
_CONNECT_SECONDS = 30


def new_client() -> httpx2.AsyncClient:
    """It waits for a reply as long as the client does. Only the gate bounds its connections."""
    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # it serves many users
    )


@dataclass
class Route:
    """One request's way to its upstream, and the way back."""

    client: httpx2.AsyncClient
    method: str
    url: httpx2.URL
    headers: RawHeaders
    original: bytes
    send: Send
    has_started: bool = False

    @asynccontextmanager
    async def asking(
        self, body: bytes | None = None, will_read: bool = False
    ) -> AsyncIterator[httpx2.Response]:
        """With no `body`, the client's own goes. A compressor could hold back a reply's events."""
        unwanted = [b"content-length"] if body is None else list(_OF_THE_BYTES)
        headers = _passed_on(self.headers, unwanted + [b"accept-encoding"] * will_read)
        headers += [(b"accept-encoding", b"identity")] * will_read
        content = self.original if body is None else body
        request = httpx2.Request(self.method, self.url, headers=headers, content=content)
        response = await self.client.send(request, stream=True)
        try:
            yield response
        finally:
            await response.aclose()

    async def start(self, status: int, headers: RawHeaders) -> None:
        if not self.has_started:
            self.has_started = True
            await self.send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes, is_last: bool = False) -> None:
        if data or is_last:
            await self.send({"type": "http.response.body", "body": data, "more_body": not is_last})

    async def pass_through(self) -> None:
        async with self.asking() as response:
            await self.start(response.status_code, _passed_on(response.headers.raw))
            async for chunk in response.aiter_raw():
                await self.write(chunk)
        await self.write(b"", is_last=True)

    async def reply_with(self, response: httpx2.Response, body: bytes) -> None:
        length = (b"content-length", b"%d" % len(body))
        await self.start(response.status_code, [*decoded_headers(response), length])
        await self.write(body, is_last=True)


def decoded_headers(response: httpx2.Response) -> RawHeaders:
    """Its headers, for a body that was decoded and may have been changed."""
    return _passed_on(response.headers.raw, _OF_THE_BYTES)


def decompressed(data: bytes, encoding: str, most: int) -> bytes:
    with OPENERS[encoding](io.BytesIO(data)) as stream:
        plain: bytes = stream.read(most + 1)
    if len(plain) > most:
        raise ValueError("the body is larger than the limit once it is decompressed")
    return plain


def _passed_on(headers: RawHeaders, unwanted: Iterable[bytes] = ()) -> RawHeaders:
    lower = [(name.lower(), value) for name, value in headers]
    named = b",".join(value for name, value in lower if name == b"connection").lower()
    dropped = {*_OF_ONE_CONNECTION, *unwanted, *map(bytes.strip, named.split(b","))}
    return [pair for pair in lower if pair[0] not in dropped and not pair[0].startswith(_OURS)]
