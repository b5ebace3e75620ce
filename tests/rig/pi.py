"""Drive the real pi through its RPC mode."""

import json
import subprocess
import threading
from contextlib import contextmanager

from rig.client import PATIENCE, Agent, npm_programs
from rig.fake_api import FakeApi, Reply, calls, says


class SummarisingApi(FakeApi):
    """pi and OpenCode ask for a summary in a request without tools."""

    def answer(self, body):
        if body.get("tools") or "summar" not in json.dumps(body["messages"]).lower():
            return super().answer(body)
        self.summaries += 1
        return Reply([says("BUILT-IN SUMMARY")])


class Client(Agent):
    NAME = "pi"
    FULL_TOKENS = 990_000

    def __init__(self, root, api=SummarisingApi):
        super().__init__(root, api(), npm_programs())
        self.config = root / ".pi" / "agent"
        self.config.mkdir(parents=True)
        self.model = "anthropic/claude-sonnet-5-6"
        providers = {
            "anthropic": {"baseUrl": self.api.url},
            "openai": {"baseUrl": f"{self.api.url}/v1"},
        }
        (self.config / "models.json").write_text(json.dumps({"providers": providers}))
        self.env |= {"PI_OFFLINE": "1", "ANTHROPIC_API_KEY": "dummy", "OPENAI_API_KEY": "dummy"}
        self.events = []
        self.transcript = None

    @contextmanager
    def opened(self, how="new", *options):
        options += {"resume": ("--session",), "fork": ("--fork",)}.get(how, ())
        options += () if how == "new" else (self.transcript,)
        with subprocess.Popen(
            ["pi", "--mode", "rpc", "--model", self.model, *options],
            env=self.env,
            cwd=self.project,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as self.process:
            try:
                state = self.ask("get_state")["data"]
                self.conversation_id, self.transcript = state["sessionId"], state.get("sessionFile")
                yield
                self.process.communicate(timeout=PATIENCE)
            finally:
                self.process.kill()
        assert [event for event in self.events if event["type"] == "extension_error"] == []

    def ask(self, type, until="response", **fields):
        self._send(type, **fields)
        return self._read(until)

    def _send(self, type, **fields):
        print(json.dumps({"type": type, **fields}), file=self.process.stdin, flush=True)

    def _read(self, until):
        watchdog = threading.Timer(PATIENCE, self.process.kill)
        watchdog.start()
        try:
            for line in self.process.stdout:
                self.events.append(event := json.loads(line))
                if event["type"] == until:
                    return event
        finally:
            watchdog.cancel()
        raise RuntimeError(f"pi exited early; last events: {self.events[-3:]}")

    def say(self, text, *replies, **fields):
        self.api.script.extend(replies)
        self.ask("prompt", "agent_settled", message=text, **fields)

    def command(self, words=""):
        self.ask("prompt", message=f"/jevfold {words}")
        return self.notices()[-1]

    def compact(self):
        self.ask("compact")

    @contextmanager
    def compaction_aborted(self, wait):
        self._send("compact")
        wait()
        self._send("abort")
        self.ask("get_state")  # so it has read the abort
        yield
        assert self._read("compaction_end")["aborted"]

    def kill(self):
        self.process.kill()

    def reads(self, path):
        return calls("read", path=path)

    def runs(self, command):
        return calls("bash", command=command)

    def writes(self, path, content):
        return calls("write", path=path, content=content)

    def recalls(self, query):
        return calls("recall", query=query)

    def notices(self):
        return [event["message"] for event in self.events if event.get("method") == "notify"]

    def plugin(self):
        return self.config / "extensions" / "jevfold"

    def terminal(self):
        options = ("--model", self.model, "--session", self.transcript)
        return self.in_tmux("pi", *options, prompt=self.model.partition("/")[2])
