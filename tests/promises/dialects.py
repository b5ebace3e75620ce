"""Anthropic messages as Gemini, Bedrock and the Vercel AI SDK spell them, and what each refuses."""

from itertools import pairwise

from jevfold.core.text.surrogates import without_surrogates


def _items(block):
    content = block["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text_of(block):
    return "\n".join(item["text"] for item in _items(block) if item["type"] == "text")


def _bedrock_block(block):
    match block["type"]:
        case "text":
            return {"text": block["text"]}
        case "image":
            return {"image": {"format": "png", "source": {"bytes": block["source"]["data"]}}}
        case "thinking":
            said = {"text": block["thinking"], "signature": "signed"}
            return {"reasoningContent": {"reasoningText": said}}
        case "tool_use":
            return {
                "toolUse": {
                    "toolUseId": block["id"],
                    "name": block["name"],
                    "input": block["input"],
                }
            }
    content = list(map(_bedrock_block, _items(block)))
    status = {"status": "error"} if block.get("is_error") else {}
    return {"toolResult": {"toolUseId": block["tool_use_id"], "content": content, **status}}


def as_bedrock(message):
    yield {"role": message["role"], "content": list(map(_bedrock_block, message["content"]))}


def bedrock_violations(messages):
    from botocore.session import Session
    from botocore.validate import ParamValidator

    shape = Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape
    report = ParamValidator().validate({"modelId": "any", "messages": messages}, shape)
    found = [report.generate_report()] * report.has_errors()
    found += ["roles must alternate" for a, b in pairwise(messages) if a["role"] == b["role"]]
    return found + _unpaired(
        messages,
        lambda m: [b["toolUse"]["toolUseId"] for b in m["content"] if "toolUse" in b],
        lambda m: [b["toolResult"]["toolUseId"] for b in m["content"] if "toolResult" in b],
    )


def as_gemini(message):
    said, results = [], []
    for block in message["content"]:
        if block["type"] == "tool_result":
            response = {"error" if block.get("is_error") else "output": _text_of(block)}
            result = {"id": block["tool_use_id"], "name": "tool", "response": response}
            results.append({"functionResponse": result})
        elif block["type"] == "tool_use":
            is_first = not any("functionCall" in part for part in said)
            call = {"id": block["id"], "name": block["name"], "args": block["input"]}
            said.append({"functionCall": call} | ({"thoughtSignature": "c2ln"} if is_first else {}))
        elif block["type"] == "image":
            said.append({"inlineData": {"mimeType": "image/png", "data": block["source"]["data"]}})
        elif block["type"] == "thinking":
            said.append({"text": block["thinking"], "thought": True})
        else:
            said.append({"text": block["text"]})
    role = "user" if message["role"] == "user" else "model"
    yield from ({"role": role, "parts": parts} for parts in (results, said) if parts)


def gemini_violations(messages):
    from google.genai.types import Content

    def ids(key):
        return lambda message: [part[key].get("id") for part in message["parts"] if key in part]

    found = []
    for message in messages:
        Content.model_validate(without_surrogates(message))
        calls = [part for part in message["parts"] if "functionCall" in part]
        found += [
            "the first call needs a signature" for c in calls[:1] if "thoughtSignature" not in c
        ]
        if 0 < len(ids("functionResponse")(message)) < len(message["parts"]):
            found.append("responses share a turn with other parts")
    return found + _unpaired(messages, ids("functionCall"), ids("functionResponse"))


def _vercel_block(block):
    match block["type"]:
        case "text":
            return block
        case "image":
            return {"type": "image", "image": block["source"]["data"], "mediaType": "image/png"}
        case "thinking":
            return {"type": "reasoning", "text": block["thinking"]}
        case "tool_use":
            return {
                "type": "tool-call",
                "toolCallId": block["id"],
                "toolName": block["name"],
                "input": block["input"],
            }
    output = {"type": "error-text" if block.get("is_error") else "text", "value": _text_of(block)}
    return {
        "type": "tool-result",
        "toolCallId": block["tool_use_id"],
        "toolName": "tool",
        "output": output,
    }


def as_vercel(message):
    blocks = list(map(_vercel_block, message["content"]))
    results = [block for block in blocks if block["type"] == "tool-result"]
    others = [block for block in blocks if block["type"] != "tool-result"]
    for role, content in (("tool", results), (message["role"], others)):
        if content:
            yield {"role": role, "content": content}


def vercel_violations(messages):
    def ids(type):
        return lambda message: [b["toolCallId"] for b in message["content"] if b["type"] == type]

    found = [
        f"{block['type']} in the role {message['role']}"
        for message in messages
        for block in message["content"]
        if (block["type"] == "tool-result") != (message["role"] == "tool")
    ]
    return found + _unpaired(messages, ids("tool-call"), ids("tool-result"))


def _unpaired(messages, calls, results):
    called = [[], *map(calls, messages)]
    answered = [*map(results, messages), []]
    return [f"{b} do not answer {a}" for a, b in zip(called, answered, strict=True) if a != b]


FORMATS = {
    "bedrock": (as_bedrock, bedrock_violations),
    "gemini": (as_gemini, gemini_violations),
    "vercel": (as_vercel, vercel_violations),
}
