"""OpenAI's Chat Completions and Responses on loopback, scripted like the fake Messages API."""

import itertools
import json
from http.server import BaseHTTPRequestHandler

from rig.fake_api import FakeApi, Reply, says
from rig.openai_rules import chat_violations, responses_violations

_ids = itertools.count(1)


class FakeOpenAi(FakeApi):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.issued = []

    def answer(self, body):
        self.requests.append(body)
        reply = self.script.popleft() if self.script else Reply([says("ok")])
        common = {"id": f"resp_{next(_ids)}", "model": body["model"]}
        if "messages" in body:
            self.violations += chat_violations(body["messages"])
            choice = {"index": 0, "finish_reason": "stop", "message": chat_message(reply)}
            return common | {"object": "chat.completion", "created": 1, "choices": [choice]}
        self.violations += responses_violations(body["input"])
        ids = {item.get("id") for item in body["input"]}
        for reasoning, *items in self.issued:
            if reasoning not in ids and ids & set(items):
                self.violations.append(f"{ids & set(items)} lacks its reasoning {reasoning}")
        output = [item_for(block) for block in reply.content]
        if output[0]["type"] == "reasoning":
            self.issued.append([item["id"] for item in output])
        return (
            common
            | {"object": "response", "created_at": 1, "status": "completed"}
            | {"output": output}
        )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = json.dumps(self.server.answer(body)).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, format, *args):
        pass


def _function(block):
    return {"name": block["name"], "arguments": json.dumps(block["input"])}


def chat_message(reply):
    text = "".join(block.get("text", "") for block in reply.content)
    calls = [
        {"id": block["id"], "type": "function", "function": _function(block)}
        for block in reply.content
        if block["type"] == "tool_use"
    ]
    return {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})


def item_for(block):
    number = next(_ids)
    if block["type"] == "thinking":
        sealed = {"summary": [], "encrypted_content": f"sealed{number}"}
        return {"type": "reasoning", "id": f"rs_{number}", **sealed}
    if block["type"] == "tool_use":
        call = {"type": "function_call", "id": f"fc_{number}", "call_id": block["id"]}
        return call | _function(block)
    text = {"type": "output_text", "text": block["text"], "annotations": []}
    message = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
    return message | {"status": "completed", "content": [text]}
