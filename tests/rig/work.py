"""A small project for a scripted agent to work on, and its history in Anthropic's format."""

import json
import re

from rig.api_rules import signature_after


def source(name, functions=60):
    step = "def {0}_step_{1}(order):\n    return order.total * {1} + {1}  # checked in {0}\n"
    return "\n".join(step.format(name, number) for number in range(functions))


def folded_name(sent, name):
    """A function of that source which the model no longer sees."""
    text = json.dumps(sent, default=str)
    return next(found for n in range(30, 60) if (found := f"{name}_step_{n}") not in text)


def id_in(hits):
    return re.search(r"id (\w{10})", hits)[1]


def user(text):
    return {"role": "user", "content": text}


class Loop:
    """Sends its whole history each turn. Thinking is bound to the request that it answered."""

    def __init__(self, compactor, conversation="one", history=()):
        self.compactor, self.conversation = compactor, conversation
        self.history, self.requests = list(history), []

    def send(self, **options):
        self.requests.append(self.compactor.prepare(self.history, self.conversation, **options))
        return self.requests[-1]

    def reply(self, *blocks):
        thinking = {"type": "thinking", "thinking": "Next."}
        thinking["signature"] = signature_after(self.send())
        self.history.append({"role": "assistant", "content": [thinking, *blocks]})

    def call(self, tool, arguments, output, failed=False):
        id = f"toolu_{len(self.history)}"
        self.reply({"type": "tool_use", "id": id, "name": tool, "input": arguments})
        result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
        self.history.append(user([result]))

    def read(self, name):
        self.call("Read", {"file_path": f"{name}.py"}, source(name))

    def turn(self, *names, prompt="Go on."):
        self.history.append(user(prompt))
        for name in names:
            self.read(name)
        self.reply({"type": "text", "text": "Done."})

    def work(self, turns, stem="part"):
        for _ in range(turns):
            self.turn(f"{stem}{len(self.history)}")
        return self


def rewrites(requests):
    """The requests that do not begin with the bytes of the one before."""
    texts = [json.dumps(request) for request in requests]
    return [at for at in range(1, len(texts)) if not texts[at].startswith(texts[at - 1][:-1])]
