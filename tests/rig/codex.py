"""Drive the real Codex through its app server, against a scripted Responses API."""

import itertools
import json
import os
import signal
import subprocess
import threading
from collections import deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from io import BytesIO

from jevfold.formats.packing import is_packed, unpacking
from rig.client import PATIENCE, Agent, npm_programs
from rig.fake_api import Reply, calls, says
from rig.fake_openai_api import FakeOpenAi

SEALED = "sealed-summary"
CONFIG = """\
# The tests' own settings.
openai_base_url = "{url}/v1"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
disable_paste_burst = true

[features]
plugins = false
apps = false
daemon_auto_start = false

[analytics]
enabled = false

[projects.{project}]
trust_level = "trusted"
"""


class CodexApi(FakeOpenAi):
    """As Codex needs it: streamed, with `exec` as a custom tool, and with remote compaction."""

    def __init__(self):
        super().__init__()
        self.subagent_script, self.subagent_requests = deque(), []
        self.lock = threading.Lock()
        self.RequestHandlerClass = _Handler
        self.seen = []
        """The path and the headers of each request for a reply."""

    def events(self, body, size, is_subagent):
        items = body["input"]
        sealed = [item["encrypted_content"] for item in items if item.get("type") == "compaction"]
        self.violations += [f"{text} cannot be decrypted" for text in sealed if text != SEALED]
        if items[-1].get("type") == "compaction_trigger":
            self.summaries += 1
            output, tokens = [{"type": "compaction", "encrypted_content": SEALED}], 100
        elif body.get("text", {}).get("format"):  # titles and other side requests
            output, tokens = [], 100
        else:
            script = self.subagent_script if is_subagent else self.script
            step = script.popleft() if script else Reply([says("ok")])
            reply = step(body) if callable(step) else step
            if reply.error:
                error = {"code": "context_length_exceeded", "message": reply.error}
                return [{"type": "response.failed", "response": {"id": "resp", "error": error}}]
            self.script.appendleft(reply)  # for `answer`
            output = [_as_codex_has_it(item) for item in self.answer(body)["output"]]
            if is_subagent:
                self.subagent_requests.append(self.requests.pop())
            tokens = reply.context_tokens or size // 3
        usage = {"input_tokens": tokens, "output_tokens": 5, "total_tokens": tokens + 5}
        return [
            {"type": "response.created", "response": {"id": "resp"}},
            *({"type": "response.output_item.done", "item": item} for item in output),
            {"type": "response.completed", "response": {"id": "resp", "usage": usage}},
        ]


def _as_codex_has_it(item):
    if item.get("name") == "exec":
        code = json.loads(item.pop("arguments"))["input"]
        return item | {"type": "custom_tool_call", "input": code}
    namespace, _, name = item.get("name", "").rpartition(".")
    return item | {"namespace": namespace, "name": name} if namespace else item


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # or Codex does not understand the 426

    def do_GET(self):
        self.send_error(426 if self.headers["upgrade"] else 404)

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if not self.path.endswith("/responses"):
            return self.send_error(404)
        if is_packed(raw):
            with unpacking(BytesIO(raw)) as inner:
                raw = inner.read()
        self.server.seen.append((self.path, self.headers))
        with self.server.lock:
            events = self.server.events(
                json.loads(raw), len(raw), "x-openai-subagent" in self.headers
            )
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("connection", "close")
        self.end_headers()
        for event in events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, format, *args):
        pass


class Client(Agent):
    NAME = "codex"
    FULL_TOKENS = 250_000

    def __init__(self, root):
        super().__init__(root, CodexApi(), npm_programs())
        self.home = root / ".codex"
        self.home.mkdir()
        self.config = self.home / "config.toml"
        text = CONFIG.format(url=self.api.url, project=json.dumps(str(self.project)))
        self.config.write_text(text, encoding="utf-8")
        (self.home / "auth.json").write_text('{"OPENAI_API_KEY": "dummy"}', encoding="utf-8")
        self.env["CODEX_HOME"] = str(self.home)
        self.events = []
        self._numbers = itertools.count()

    @contextmanager
    def opened(self, how="new", **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            ["codex", "app-server"], env=self.env, cwd=self.project, process_group=0, **pipes
        ) as self.process:
            try:
                self.ask("initialize", clientInfo={"name": "tests", "version": "1"})
                if how != "new":
                    options["threadId"] = self.conversation_id
                method = "thread/start" if how == "new" else f"thread/{how}"
                self.conversation_id = self.ask(method, **options)["thread"]["id"]
                yield
                self.process.communicate(timeout=PATIENCE)
            finally:
                self.kill()

    def close(self):
        self.stop_proxy()
        super().close()

    def stop_proxy(self):
        with suppress(OSError):  # it never started, or has ended
            name = self.home / "jevfold" / "proxy.pid"
            os.kill(int(name.read_text().split()[0]), signal.SIGKILL)
            name.unlink()

    def kill(self):
        with suppress(ProcessLookupError):  # npm's program is a wrapper around the real one
            os.killpg(self.process.pid, signal.SIGKILL)

    def ask(self, method, **params):
        id = next(self._numbers)
        request = {"id": id, "method": method, "params": params}
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        answer = self._until(lambda event: event.get("id") == id and "method" not in event)
        assert "result" in answer, answer
        return answer["result"]

    def say(self, text, *replies):
        """Send a prompt, let the model give these replies, and return the finished turn."""
        self.api.script.extend(replies)
        return self._turn("turn/start", input=[{"type": "text", "text": text}])

    def compact(self):
        return self._turn("thread/compact/start")

    def _turn(self, method, **params):
        self.ask(method, threadId=self.conversation_id, **params)
        return self._until(
            lambda event: (
                event.get("method") == "turn/completed"
                and event["params"]["threadId"] == self.conversation_id
            )
        )["params"]["turn"]

    def _until(self, is_wanted):
        watchdog = threading.Timer(PATIENCE, self.kill)
        watchdog.start()
        try:
            for line in self.process.stdout:
                self.events.append(event := json.loads(line))
                if is_wanted(event):
                    return event
        finally:
            watchdog.cancel()
        raise RuntimeError(f"the client exited early; last events: {self.events[-3:]}")

    def reads(self, path):
        return self.runs(f"cat {path}")

    def runs(self, command):
        arguments = {"cmd": command, "login": False, "max_output_tokens": 20_000}
        return calls("exec", input=f"text(await tools.exec_command({json.dumps(arguments)}))")

    def recalls(self, query):
        return calls("mcp__jevfold.recall", query=query)

    def notices(self):
        """What hooks have shown the user."""
        runs = (e["params"]["run"] for e in self.events if e.get("method") == "hook/completed")
        return [entry["text"] for run in runs for entry in run["entries"]]

    def last_sent(self):
        """Without the declarations of tools and the instructions, which Codex sends as items."""
        items = self.api.requests[-1]["input"]
        start = next(at for at, item in enumerate(items) if item.get("role") == "user")
        return json.dumps(items[start:], ensure_ascii=False)

    def last_result(self):
        items = reversed(self.api.requests[-1]["input"])
        output = next(item["output"] for item in items if item["type"].endswith("_output"))
        texts = [output] if isinstance(output, str) else [b.get("text", "") for b in output]
        return {"content": "\n".join(texts), "output": output}

    def transcript(self):
        return next(self.home.glob(f"sessions/**/rollout-*{self.conversation_id}.jsonl"))
