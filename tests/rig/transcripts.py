"""Write transcripts by hand, and read back what the model would be sent."""

import json

from jevfold import files
from jevfold.core.view import Edits

SESSION = "5e551011-0000-4000-8000-000000000001"
PREVIOUS = object()


class Log:
    def __init__(self, session=SESSION, cwd="/srv/shop"):
        self.records, self.leaf = [], None
        self.context = {"sessionId": session, "cwd": cwd, "isSidechain": False}

    def row(self, type, parent=PREVIOUS, **fields):
        uuid = f"row-{len(self.records)}"
        parent = self.leaf if parent is PREVIOUS else parent
        record = {"type": type, "uuid": uuid, "parentUuid": parent} | self.context | fields
        self.records.append(record)
        self.leaf = uuid
        return uuid

    def user(self, content, **fields):
        return self.row("user", message={"role": "user", "content": content}, **fields)

    def block(self, block, response=None, **fields):
        message = {
            "id": response or f"msg_{len(self.records)}",
            "role": "assistant",
            "content": [block],
            "usage": {"input_tokens": 170_000, "cache_creation": {"ephemeral_5m_input_tokens": 9}},
        }
        return self.row("assistant", message=message, **fields)

    def says(self, text, response=None, **fields):
        return self.block({"type": "text", "text": text}, response, **fields)

    def call(self, id, response=None, tool="Read", arguments=None, **fields):
        arguments = arguments or {"file_path": f"src/{id}.py"}
        block = {"type": "tool_use", "id": id, "name": tool, "input": arguments}
        return self.block(block, response, **fields)

    def result(self, id, text="done", **fields):
        return self.user([{"type": "tool_result", "tool_use_id": id, "content": text}], **fields)

    def attach(self, kind, **payload):
        return self.row("attachment", attachment={"type": kind, **payload})

    def boundary(self, **metadata):
        return self.row("system", None, subtype="compact_boundary", compactMetadata=metadata)

    def work(self, rounds, name="step"):
        """Narrated reads, of some 3,000 tokens each."""
        for number in range(rounds):
            id = f"{name}_{number}"
            self.says(f"Looking at {id}.", f"msg_{id}")
            self.call(id, f"msg_{id}")
            self.result(id, listing(id), toolUseResult={"file": {"content": listing(id)}})

    def data(self):
        return "".join(json.dumps(record) + "\n" for record in self.records).encode()


def listing(name):
    return "\n".join(f"total_{name}_{n} = price * {n} + fee  # line {n}" for n in range(150))


def sent(data):
    document = files.convert(files.parse(data), "anthropic", keep_thinking=True)
    return json.loads(document.render(document.view.apply(Edits())))


def outline(data):
    """One word for each block: its text, or `>id` for a call and `<id` for its result."""
    signs = {"tool_use": ">{id}", "tool_result": "<{tool_use_id}", "text": "{text}"}
    blocks = (block for message in sent(data) for block in message["content"])
    return [signs.get(block["type"], "{type}").format_map(block) for block in blocks]


def records_of(data):
    return [json.loads(line) for line in data.splitlines()]
