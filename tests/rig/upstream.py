"""All three APIs on one loopback port, streaming or not, for the proxy to stand in front of."""

import itertools
import json
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from rig.api_rules import signature_after, violations
from rig.fake_api import FakeApi, Reply, events_of, message_for, says
from rig.fake_openai_api import chat_message, item_for
from rig.openai_rules import chat_violations, responses_violations

PATHS = {"messages": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses"}
_ids = itertools.count(1)


class Raw(NamedTuple):
    """A step that gives exactly these bytes. A chunk of None breaks the connection."""

    chunks: Iterable[bytes | None]
    status: int = 200
    headers: Iterable[tuple[str, str]] = (("content-type", "text/event-stream"),)


class Seen(NamedTuple):
    method: str
    path: str
    headers: object
    data: bytes


class Upstream(FakeApi):
    request_queue_size = 128

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.seen = []
        self.default = Reply([says("ok")])
        """The step once the script has run out."""

    def prefix_changes(self):
        """How often a request did not begin with the history before it, key for key."""
        texts = [json.dumps(history_of(body))[:-1] for body in self.requests]
        return sum(not later.startswith(earlier) for earlier, later in itertools.pairwise(texts))

    def respond(self, seen):
        self.seen.append(seen)
        step = self.script.popleft() if self.script else self.default
        if isinstance(step, Raw):
            return step
        self.requests.append(body := json.loads(seen.data))
        reply = step(body) if callable(step) else step
        if isinstance(reply, Raw):
            return reply
        api = next(api for api, path in PATHS.items() if path in seen.path)
        broken = _RULES[api](history_of(body))
        if reply.error or broken:
            self.violations += broken
            error = {"type": "invalid_request_error", "message": reply.error or broken[0]}
            return as_json({"type": "error", "error": error}, 400)
        whole, events = answer(api, body, reply, reply.context_tokens or len(seen.data) // 3)
        return Raw(events) if body.get("stream") else as_json(whole)


def history_of(body):
    return body.get("messages") or body["input"]


def as_json(value, status=200, *headers):
    return Raw(
        [json.dumps(value).encode()], status, [("content-type", "application/json"), *headers]
    )


def event(value):
    name = f"event: {value['type']}\n" if "type" in value else ""
    return f"{name}data: {json.dumps(value)}\n\n".encode()


def answer(api, body, reply, tokens=10):
    """The reply as one object, and as the bytes of each event."""
    whole, events = _ANSWERS[api](body, reply, tokens)
    return whole, [*map(event, events), *[b"data: [DONE]\n\n"] * (api == "chat")]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        raw = self.server.respond(Seen(self.command, self.path, self.headers, data))
        self.send_response(raw.status)
        for header in (*raw.headers, ("transfer-encoding", "chunked")):
            self.send_header(*header)
        self.end_headers()
        for chunk in raw.chunks:
            if chunk is None:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_DELETE = do_POST

    def log_message(self, format, *args):
        pass


def _messages(body, reply, tokens):
    message = message_for(body, reply, tokens, signature_after(body["messages"]))
    return message, events_of(message)


def _chat(body, reply, tokens):
    message = chat_message(reply)
    head = {"id": f"chatcmpl-{next(_ids)}", "created": 1, "model": body["model"]}
    usage = {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5}
    end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    deltas = [{"role": "assistant"}, *({"content": p} for p in _halves(message["content"] or ""))]
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = call | {"function": call["function"] | {"arguments": ""}}
        rest = ({"function": {"arguments": p}} for p in _halves(call["function"]["arguments"]))
        deltas += ({"tool_calls": [part | {"index": index}]} for part in (opening, *rest))
    choices = [*({"index": 0, "delta": delta} for delta in deltas), end | {"delta": {}}]
    chunks = [{"choices": [choice]} for choice in choices]
    chunks += [{"choices": [], "usage": usage}] * ("stream_options" in body)
    whole = {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
    return head | whole, [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]


def _responses(body, reply, tokens):
    output = [item_for(block) for block in reply.content]
    head = {"id": f"resp_{next(_ids)}", "object": "response", "created_at": 1, "output": []}
    usage = {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
    whole = head | {"model": body["model"], "status": "completed", "output": output, "usage": usage}
    events = [("created", {"response": head}), ("in_progress", {"response": head})]
    for index, item in enumerate(output):
        events += ((name, e | {"output_index": index}) for name, e in _item_events(item))
    numbered = enumerate([*events, ("completed", {"response": whole})])
    return whole, [
        {"type": f"response.{name}", "sequence_number": n} | e for n, (name, e) in numbered
    ]


def _item_events(item):
    empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
    yield "output_item.added", {"item": item | empty}
    for piece in _halves(item.get("arguments", "")):
        yield "function_call_arguments.delta", {"item_id": item["id"], "delta": piece}
    for index, part in enumerate(item.get("content", ())):
        place = {"item_id": item["id"], "content_index": index}
        yield "content_part.added", place | {"part": part | {"text": ""}}
        yield from (("output_text.delta", place | {"delta": p}) for p in _halves(part["text"]))
    yield "output_item.done", {"item": item}


def _halves(text):
    return filter(None, (text[: len(text) // 2], text[len(text) // 2 :]))


_ANSWERS = {"messages": _messages, "chat": _chat, "responses": _responses}
_RULES = {"messages": violations, "chat": chat_violations, "responses": responses_violations}
