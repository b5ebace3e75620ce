"""A scripted model server on loopback, and conversations to put to it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Seen(NamedTuple):
    path: str
    headers: dict
    data: bytes

    @property
    def body(self):
        return json.loads(self.data)


class Scripted(NamedTuple):
    status: int
    body: object
    headers: tuple = ()


class ModelServer(ThreadingHTTPServer):
    """`respond` takes a request's body and returns a `Scripted`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.respond = lambda body: (chat("no") if "messages" in body else nouls(_low))(body)
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stall(self, body):
        self.closing.wait(60)
        return Scripted(500, {})

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that gave up has closed its socket."""

    @property
    def received(self):
        return "\n".join(seen.data.decode() for seen in self.seen)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers["content-length"]))
        seen = Seen(self.path, {name.lower(): text for name, text in self.headers.items()}, data)
        self.server.seen.append(seen)
        status, body, headers = self.server.respond(seen.body)
        is_page = isinstance(body, str)
        data = (body if is_page else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/html" if is_page else "application/json")
        self.send_header("content-length", str(len(data)))
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


def nouls(chance):
    """System One. `chance` takes a question's key, and returns None to leave it unanswered."""

    def respond(body):
        chances = {key: chance(key) for key in body["questions"]}
        answers = {key: {"type": "noul", "noul": p} for key, p in chances.items() if p is not None}
        usage = {"input_tokens": 1, "output_tokens": 0}
        return Scripted(200, {"model": body["model"], "answers": answers, "usage": usage})

    return respond


def chat(answer):
    """Chat Completions. `answer` is the reply, or a function from the question to it."""

    def respond(body):
        said = answer(body["messages"][-1]["content"]) if callable(answer) else answer
        return Scripted(200, {"choices": [{"message": {"role": "assistant", "content": said}}]})

    return respond


def _low(key):
    return 0.1


def output_of(step, lines=60):
    return "\n".join(f"step {step} line {line} of some plain output" for line in range(lines))


def exchange(id, arguments, output, said="", tool="Bash"):
    call = {"type": "tool_use", "id": id, "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": id, "content": output}
    return [
        {"role": "assistant", "content": [{"type": "text", "text": said}, call][not said :]},
        {"role": "user", "content": [result]},
    ]


def conversation(steps=10, said="", early=()):
    """Without `said` or `early`, step n is unit n. The last three steps are in the newest six."""
    messages = [{"role": "user", "content": "Make the export job finish."}, *early]
    for step in range(1, steps + 1):
        messages += exchange(f"id{step}", {"command": f"job {step}"}, output_of(step), said)
    return messages
