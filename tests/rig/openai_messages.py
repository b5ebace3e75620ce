"""Write conversations in OpenAI's formats, by hand or from Anthropic messages."""

import json
import zlib

from rig.transcripts import listing

PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAA+gAAAPoCAYAAABNo9Tk"  # the header of 1000 x 1000 pixels
    + "A" * 40
)
PICTURE = f"data:image/png;base64,{PNG}"
SESSION = "019e0000-0000-7000-8000-000000000001"


def user(text):
    return {"role": "user", "content": text}


def says(text, id=None):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {"type": "message", "role": "assistant", "content": content, "phase": "commentary"}
    return message | {"id": id, "status": "completed"} if id else message


def reasoning(id, text="Weighing it up."):
    summary = [{"type": "summary_text", "text": text}]
    return {"type": "reasoning", "id": id, "summary": summary, "encrypted_content": "gAAAA" * 80}


def call(id, tool="exec_command", **arguments):
    fields = {"name": tool, "arguments": json.dumps(arguments)}
    return {"type": "function_call", "id": f"fc_{id}", "call_id": id, **fields}


def output(id, text):
    return {"type": "function_call_output", "call_id": id, "output": text}


def responses_work(rounds, name="step"):
    """Narrated reads through a shell, of some 3,000 tokens each."""
    items = []
    for id in (f"{name}_{number}" for number in range(rounds)):
        items += [reasoning(f"rs_{id}"), says(f"Looking at {id}.", f"msg_{id}")]
        items += [call(id, cmd=f"cat src/{id}.py"), output(id, listing(id))]
    return items


def chat_call(id, tool="bash", **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"id": id, "type": "function", "function": function}


def answer(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def chat_work(rounds, name="step"):
    """Two reads at a time. Every other response has no words."""
    messages = []
    for number in range(rounds):
        ids = [f"{name}_{number}{side}" for side in "ab"]
        calls = [chat_call(id, command=f"cat src/{id}.py") for id in ids]
        words = f"Looking at {name} {number}." if number % 2 else None
        messages.append({"role": "assistant", "content": words, "tool_calls": calls})
        messages += [answer(id, listing(id)) for id in ids]
    return messages


def rollout(*entries):
    """An entry with a payload is a record, and any other an item."""
    records = [{"type": "session_meta", "payload": {"id": SESSION, "cwd": "/srv/shop"}}]
    records += (e if "payload" in e else {"type": "response_item", "payload": e} for e in entries)
    stamped = ({"timestamp": "2027-01-01T00:00:00Z"} | record for record in records)
    return "".join(json.dumps(record) + "\n" for record in stamped).encode()


def typed(text):
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def as_chat(messages):
    """Thinking becomes `reasoning_content`. A result keeps only its texts."""
    written = []
    for message in messages:
        blocks = _blocks(message["content"])
        texts = [{"type": "text", "text": b["text"]} for b in blocks if b["type"] == "text"]
        if message["role"] == "assistant":
            uses = [b for b in blocks if b["type"] == "tool_use"]
            calls = [chat_call(b["id"], b["name"]) for b in uses]
            for made, use in zip(calls, uses, strict=True):
                made["function"]["arguments"] = json.dumps(use["input"])
            thought = "".join(b.get("thinking", "") for b in blocks)
            extras = {"tool_calls": calls, "reasoning_content": thought}
            if texts or calls:
                extras = {key: value for key, value in extras.items() if value}
                written.append({"role": "assistant", "content": texts or None} | extras)
            continue
        for result in (b for b in blocks if b["type"] == "tool_result"):
            parts = [b for b in _outcome(result) if b["type"] == "text"]
            written.append(answer(result["tool_use_id"], parts or ""))
        images = [{"type": "image_url", "image_url": {"url": _url(b)}} for b in _images(blocks)]
        written += [{"role": message["role"], "content": texts + images}] if texts + images else []
    return written


def as_responses(messages):
    """With the server's ids, made from the content, so that pieces of one history can be joined."""
    items = []
    for message in messages:
        blocks, role = _blocks(message["content"]), message["role"]
        for place, block in enumerate(blocks):
            id = f"{zlib.crc32(json.dumps(messages).encode()):x}_{len(items)}_{place}"
            if block["type"] == "tool_use":
                made = call(block["id"], block["name"])
                items.append(made | {"arguments": json.dumps(block["input"])})
            elif block["type"] == "tool_result":
                items.append(output(block["tool_use_id"], _inputs(_outcome(block)) or ""))
            elif block["type"] == "thinking":
                items.append(reasoning(f"rs_{id}", block["thinking"]))
            elif role == "assistant" and block["type"] == "text":
                items.append(says(block["text"], f"msg_{id}"))
            elif content := _inputs([block]):
                items.append({"type": "message", "role": role, "content": content})
    return items


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _outcome(result):
    status = [{"type": "text", "text": "Exit code: 1"}] if result.get("is_error") else []
    return status + _blocks(result.get("content") or [])


def _images(blocks):
    return [block for block in blocks if block["type"] == "image"]


def _url(image):
    return "data:{media_type};base64,{data}".format_map(image["source"])


def _inputs(blocks):
    return [
        {"type": "input_text", "text": block["text"]}
        if block["type"] == "text"
        else {"type": "input_image", "image_url": _url(block), "detail": "auto"}
        for block in blocks
        if block["type"] in ("text", "image")
    ]
