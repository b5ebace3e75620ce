"""Drive the real OpenCode through its server, as its own terminal does."""

import json
import subprocess
import threading
import urllib.request
from contextlib import contextmanager, suppress
from http.client import HTTPException

from rig.api_rules import THINKING, blocks
from rig.client import PATIENCE, Agent, npm_programs, wait_for
from rig.fake_api import calls
from rig.pi import SummarisingApi

_open = urllib.request.build_opener(urllib.request.ProxyHandler({})).open


class _Api(SummarisingApi):
    def answer(self, body):
        """Without the plugin, thinking follows a history that it was not signed for.

        OpenCode asks the API to drop such blocks. With the plugin, none may be sent at all.
        """
        binding = body.get("thinking", {}).get("block_binding", {})
        has_plugin = any(tool["name"] == "recall" for tool in body.get("tools", ()))
        if binding.get("prefix_mismatch_behavior") == "drop_block" and not has_plugin:
            for message in body["messages"]:
                message["content"] = [b for b in blocks(message) if b["type"] not in THINKING]
        return super().answer(body)


class Client(Agent):
    NAME = "opencode"
    FULL_TOKENS = 970_000

    def __init__(self, root, api=_Api):
        super().__init__(root, api(), npm_programs())
        self.config = root / ".config" / "opencode"
        # Without these two, it tries to download a package for plugins.
        (self.config / "node_modules").mkdir(parents=True)
        lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        (self.config / "package-lock.json").write_text(json.dumps(lock))
        address = {"options": {"baseURL": f"{self.api.url}/v1"}}
        self.model = "anthropic/claude-sonnet-5-5"
        self.settings = {
            "provider": {"anthropic": address, "openai": address},
            "permission": "allow",
            "snapshot": False,
        }
        self.env |= {"ANTHROPIC_API_KEY": "dummy", "OPENAI_API_KEY": "dummy"}
        for feature in ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"):
            self.env[f"OPENCODE_DISABLE_{feature}"] = "1"
        self.events = []

    @contextmanager
    def opened(self, how="new"):
        self.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(self.settings | {"model": self.model})
        with subprocess.Popen(
            ["opencode", "serve", "--hostname", "127.0.0.1", "--port", "0"],
            env=self.env,
            cwd=self.project,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as self.process:
            try:
                self.url = next(s for s in self.process.stdout if "listening" in s).split()[-1]
                events = _open(f"{self.url}/event")
                threading.Thread(target=self._listen, args=[events], daemon=True).start()
                if how == "new":
                    self.conversation_id = self.ask("/session", {"title": "test"})["id"]
                elif how == "fork":
                    self.conversation_id = self.ask_session("fork", {})["id"]
                yield
            finally:
                self.process.kill()

    def _listen(self, stream):
        with stream, suppress(OSError, HTTPException, ValueError):  # until the server is killed
            for line in stream:
                if line.startswith(b"data: "):
                    self.events.append(json.loads(line[6:]))

    def ask(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"content-type": "application/json"}
        )
        with _open(request, timeout=PATIENCE) as response:
            return json.load(response)

    def ask_session(self, path, body=None):
        return self.ask(f"/session/{self.conversation_id}/{path}", body)

    def say(self, text, *replies, files=(), **fields):
        self.api.script.extend(replies)
        parts = [{"type": "text", "text": text}, *files]
        return self.ask_session("message", {"parts": parts, **fields})

    def command(self, words=""):
        with suppress(urllib.error.HTTPError):  # which keeps the command from the model
            self.ask_session("command", {"command": "jevfold", "arguments": words})
        return "".join(part.get("text", "") for part in self.ask_session("message")[-1]["parts"])

    def compact(self):
        provider, _, model = self.model.partition("/")
        self.ask_session("summarize", {"providerID": provider, "modelID": model})

    @contextmanager
    def compaction_aborted(self, wait):
        thread = self.in_background(self.compact)
        wait()
        self.ask_session("abort", {})
        yield
        thread.join()

    def in_background(self, action):
        """For a request that an abort or a kill will cut off."""

        def attempt():
            with suppress(OSError):
                action()

        (thread := threading.Thread(target=attempt, daemon=True)).start()
        return thread

    def kill(self):
        self.process.kill()

    def reads(self, path):
        return calls("read", filePath=path)

    def runs(self, command):
        return calls("bash", command=command, description="a step")

    def writes(self, path, content):
        return calls("write", filePath=path, content=content)

    def recalls(self, query):
        return calls("recall", query=query)

    def notices(self):
        """The toasts, and the lines that stand in place of summaries."""
        mark = {"message": f"seen {len(self.events)}", "title": "test", "variant": "info"}
        self.ask("/tui/show-toast", mark)
        wait_for(lambda: any(mark.items() <= e["properties"].items() for e in self.events[:]))
        lines = {}
        for at, event in enumerate(self.events):
            fields = event["properties"]
            if event["type"] == "tui.toast.show" and fields["title"] == "jevfold":
                lines[at] = fields["message"]
            elif (part := fields.get("part", {})).get("text", "").startswith("jevfold: "):
                lines[part["id"]] = part["text"]
        return list(lines.values())

    def plugin(self):
        return self.config / "plugins" / "jevfold"

    def terminal(self):
        return self.in_tmux("opencode", "--session", self.conversation_id, prompt="ctrl+p")
