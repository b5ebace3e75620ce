"""An agent loop on each official Python SDK. Its one tool reads a source of `rig.work`."""

import json

import anthropic
import openai

from rig.fake_api import Reply, calls, says, thinks
from rig.work import source, user

SCHEMA = {"type": "object", "properties": {"file_path": {"type": "string"}}}


def reading(*names):
    """The script for one turn."""
    steps = (Reply([thinks("Next."), calls("Read", file_path=f"{name}.py")]) for name in names)
    return [*steps, Reply([thinks("That is all."), says("Done.")])]


class Agent:
    def __init__(self, url, upstream, streams=False, key="sk-dummy-one", headers=None):
        self.upstream, self.streams, self.has_tools = upstream, streams, True
        self._options = {"api_key": key, "default_headers": headers, "max_retries": 0}
        self.history, self.called = [], []
        self.connect(url)

    def say(self, prompt, *script):
        """Returns all the text that the user saw."""
        self.upstream.script.extend(script)
        self.history.append(user(prompt))
        said = ""
        while True:
            text, asked = self._ask()
            said += text
            if not asked:
                return said
            self.called += (name for _, name, _ in asked)
            read = {id: source(args["file_path"].removesuffix(".py")) for id, _, args in asked}
            self.history += self._results(read)

    def work(self, turns, stem="part"):
        for turn in range(turns):
            self.say("Go on.", *reading(f"{stem}{turn}a", f"{stem}{turn}b"))

    def _tools(self, tool):
        return {"tools": [tool]} if self.has_tools else {}


class MessagesAgent(Agent):
    def connect(self, url):
        self.sdk = anthropic.Anthropic(base_url=url, **self._options)

    def _ask(self):
        request = {"model": "claude-opus-5-6", "max_tokens": 100, "messages": self.history}
        request |= self._tools({"name": "Read", "input_schema": SCHEMA})
        if self.streams:
            with self.sdk.messages.stream(**request) as stream:
                self.reply = reply = stream.get_final_message()
        else:
            self.reply = reply = self.sdk.messages.create(**request)
        self.history.append({"role": "assistant", "content": reply.content})
        asked = [(b.id, b.name, b.input) for b in reply.content if b.type == "tool_use"]
        assert reply.stop_reason == ("tool_use" if asked else "end_turn")
        return "".join(block.text for block in reply.content if block.type == "text"), asked

    def _results(self, read):
        return [
            user([{"type": "tool_result", "tool_use_id": id, "content": read[id]} for id in read])
        ]


class _OpenAiAgent(Agent):
    def connect(self, url):
        self.sdk = openai.OpenAI(base_url=f"{url}/v1", **self._options)


class ChatAgent(_OpenAiAgent):
    def _ask(self):
        request = {"model": "gpt-5.5", "messages": self.history}
        request |= self._tools(
            {"type": "function", "function": {"name": "Read", "parameters": SCHEMA}}
        )
        if self.streams:
            usage = {"include_usage": True}
            with self.sdk.chat.completions.stream(**request, stream_options=usage) as stream:
                self.reply = stream.get_final_completion()
        else:
            self.reply = self.sdk.chat.completions.create(**request)
        (choice,) = self.reply.choices
        self.history.append(choice.message)
        made = choice.message.tool_calls or ()
        assert choice.finish_reason == ("tool_calls" if made else "stop")
        asked = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in made]
        return choice.message.content or "", asked

    def _results(self, read):
        return [{"role": "tool", "tool_call_id": id, "content": read[id]} for id in read]


class ResponsesAgent(_OpenAiAgent):
    def _ask(self):
        request = {"model": "gpt-5.5", "input": self.history, "store": False}
        request |= self._tools({"type": "function", "name": "Read", "parameters": SCHEMA})
        if self.streams:
            with self.sdk.responses.stream(**request) as stream:
                numbers = [event.sequence_number for event in stream]
                self.reply = stream.get_final_response()
            assert numbers == list(range(len(numbers)))
        else:
            self.reply = self.sdk.responses.create(**request)
        self.history += self.reply.output
        made = [item for item in self.reply.output if item.type == "function_call"]
        return self.reply.output_text, [(c.call_id, c.name, json.loads(c.arguments)) for c in made]

    def _results(self, read):
        return [{"type": "function_call_output", "call_id": id, "output": read[id]} for id in read]


AGENTS = {"messages": MessagesAgent, "chat": ChatAgent, "responses": ResponsesAgent}
