"""Ask the upstream until the client's reply is complete: after a cured error, and after a recall.

Whatever goes wrong in folding, the client's request is still sent, and its reply still returned.
"""

import json

import httpx2

from jevfold.hosts.proxy import events, rejections
from jevfold.hosts.proxy.apis import Json
from jevfold.hosts.proxy.attempts import Attempts
from jevfold.hosts.proxy.folding import Folding
from jevfold.hosts.proxy.forwarding import Route, decoded_headers
from jevfold.hosts.serving.replies import Refusal

_ERROR_CHARS = 4000
_EVENT_STREAM = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache")]


class Exchange:
    """Making one folds the request, so that belongs in a thread."""

    def __init__(self, route: Route, folding: Folding, attempts: Attempts) -> None:
        self._route, self._folding, self._attempts = route, folding, attempts
        self._reply = folding.api.new_reply()
        self._own = None if attempts.has_stalled else attempts.now(folding.own_answer)
        folded = None if self._own or attempts.has_stalled else attempts.now(folding.body)
        self._body = folded or attempts.now(folding.unfolded)
        self._cured: set[rejections.Cause] = set()
        """Each gets one more try."""

    async def run(self) -> None:
        if self._own:
            await self._route.start(200, _EVENT_STREAM)
            return await self._route.write(b"".join(map(events.encoded, self._own)), is_last=True)
        goes_on = True
        while goes_on:
            self._reply.begin_round(self._folding.hidden_tool)
            async with self._route.asking(self._body, will_read=True) as response:
                # Some servers give a stream no content type.
                is_json = "json" in response.headers.get("content-type", "")
                if response.status_code != 200 or (is_json and self._route.has_started):
                    goes_on = await self._refused(response)
                elif self._folding.is_streamed and not is_json:
                    goes_on = await self._streamed(response)
                else:
                    goes_on = await self._whole(response)
        if response.status_code == 200:
            self._attempts.later(self._folding.count_requests)
        return None

    async def _refused(self, response: httpx2.Response) -> bool:
        data = await response.aread()
        if response.status_code in rejections.STATUSES and await self._cures(data):
            return True
        if not self._route.has_started:
            await self._route.reply_with(response, data)
            return False
        error = (events.object_in(data) or {}).get("error")
        if not isinstance(error, dict):
            error = {"message": f"the upstream answered {response.status_code}, with no stream"}
        await self._route.write(self._reply.failure(error), is_last=True)
        return False

    async def _streamed(self, response: httpx2.Response) -> bool:
        await self._route.start(200, decoded_headers(response))
        reply = self._reply
        async for batch in events.split(response.aiter_bytes()):
            passed: list[bytes] = []
            for raw in batch:
                data = events.data_of(raw)
                if event := events.object_in(data):
                    error = None if reply.has_output else reply.error_in(event)
                    if error and await self._cures(json.dumps(error).encode()):
                        await self._route.write(b"".join(passed))
                        reply.is_spliced = True
                        return True
                    shown = self._attempts.now(self._shown, event, raw)
                    passed.append(raw if shown is None else shown)
                    # The client may send its next request before this stream has closed.
                    self._folding.note_usage(reply)
                elif not (data == events.DONE and reply.is_spliced):
                    passed.append(raw)
            await self._route.write(b"".join(passed))
        has_ending = reply.is_spliced and reply.has_ended
        if has_ending and await self._has_next_round():
            return True
        await self._route.write(reply.closing() if has_ending else b"", is_last=True)
        return False

    def _shown(self, event: Json, raw: bytes) -> bytes:
        shown = self._reply.take_event(event)
        return raw if shown is event else events.encoded(shown) if shown else b""

    async def _whole(self, response: httpx2.Response) -> bool:
        data = await response.aread()
        if whole := events.object_in(data):
            self._attempts.now(self._reply.take_whole, whole)
            self._folding.note_usage(self._reply)
        if self._reply.is_spliced and self._reply.has_ended:
            if await self._has_next_round():
                return True
            data = json.dumps(self._reply.whole()).encode()
        await self._route.reply_with(response, data)
        return False

    async def _has_next_round(self) -> bool:
        if not self._reply.has_hidden:
            return False
        self._body = await self._attempts.in_thread(self._folding.after_round, self._reply)
        if self._body is None and self._reply.hidden_calls() and not self._reply.has_client_calls:
            raise Refusal(503, "jevfold could not answer the model's recall; try again")
        return bool(self._body)

    async def _cures(self, error: bytes) -> bool:
        text = error[:_ERROR_CHARS].decode(errors="replace")
        cause = rejections.cause_of(text)
        if cause is None or cause in self._cured:
            return False
        self._cured.add(cause)
        refused = self._body or self._route.original
        body = await self._attempts.in_thread(self._folding.cured, cause, text, refused)
        if body:
            self._body = body
            self._attempts.visit.note({"retries": 1})
        return bool(body)
