"""Every format: how a conversation grows in it, how it is read, and what its API refuses."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from jevfold.formats.anthropic import AnthropicView
from jevfold.formats.claude_code import TranscriptView
from jevfold.formats.openai import ChatView, ResponsesView
from jevfold.formats.recognition import view_of
from promises import dialects
from promises.frameworks import LangChain, PydanticAI
from rig.api_rules import violations
from rig.messages import signed
from rig.openai_rules import chat_violations, responses_violations
from rig.rows import ClientView
from rig.transcripts import Log, sent


class Format(NamedTuple):
    extended: Callable
    """What is held so far and new Anthropic messages, to what is then held."""
    view: Callable
    violations: Callable


def _request(records):
    return sent("".join(json.dumps(record) + "\n" for record in records).encode())


def _extended_transcript(records, messages):
    log = Log()
    log.records = list(records)
    if records:
        log.leaf = records[-1]["uuid"]
        log.records += [{}] * 10_000  # so that the new rows' ids are new
    for message in signed([*(_request(records) if records else []), *messages])[-len(messages) :]:
        response = f"msg_{len(log.records)}"
        for block in message["content"]:
            log.user([block]) if message["role"] == "user" else log.block(block, response)
    return [record for record in log.records if record]


def _openai_parts(content, text_type):
    """Chat Completions take no image in a result, and are given none here."""
    if isinstance(content, str):
        return content
    images = (block["source"]["data"] for block in content if block["type"] == "image")
    parts = [{"type": text_type, "text": block["text"]} for block in content if "text" in block]
    if text_type == "input_text":
        urls = (f"data:image/png;base64,{data}" for data in images)
        parts = [*({"type": "input_image", "image_url": url} for url in urls), *parts]
    return parts or ""


def _as_chat(message):
    blocks = message["content"]
    for block in (block for block in blocks if block["type"] == "tool_result"):
        content = _openai_parts(block["content"], "text")
        yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": content}
    said = {"role": message["role"], "content": _openai_parts(blocks, "text") or None}
    for block in blocks:
        if block["type"] == "thinking":
            said["reasoning_content"] = block["thinking"]
        elif block["type"] == "tool_use":
            function = {"name": block["name"], "arguments": json.dumps(block["input"])}
            made = {"id": block["id"], "type": "function", "function": function}
            said.setdefault("tool_calls", []).append(made)
    if said["content"] or "tool_calls" in said:
        yield said


def _as_responses(message):
    """An id says whether its item belongs to reasoning, so that the ties can be checked."""
    first = message["content"][0]
    tie = first["thinking"].split()[0] if first["type"] == "thinking" else None
    for place, block in enumerate(message["content"]):
        id = {"id": f"{tie}/{place}"} if tie else {}
        if block["type"] == "thinking":
            summary = [{"type": "summary_text", "text": block["thinking"]}]
            yield id | {"type": "reasoning", "summary": summary}
        elif block["type"] == "tool_use":
            made = {"name": block["name"], "arguments": json.dumps(block["input"])}
            yield id | made | {"type": "function_call", "call_id": block["id"]}
        elif block["type"] == "tool_result":
            output = _openai_parts(block["content"], "input_text")
            yield {
                "type": "function_call_output",
                "call_id": block["tool_use_id"],
                "output": output,
            }
        else:
            text_type = "input_text" if message["role"] == "user" else "output_text"
            content = _openai_parts([block], text_type)
            yield id | {"type": "message", "role": message["role"], "content": content}


def _responses_violations(items):
    ids = {item["id"] for item in items if "id" in item}
    loose = [f"{id} is without its reasoning" for id in ids if f"{id.split('/')[0]}/0" not in ids]
    alone = [
        f"{id} is without its item" for id in ids if id[-2:] == "/0" and f"{id[:-1]}1" not in ids
    ]
    return responses_violations(items) + loose + alone


def _extending_with(convert):
    return lambda held, new: held + [item for message in new for item in convert(message)]


FORMATS = {
    "chat": Format(_extending_with(_as_chat), ChatView, chat_violations),
    "responses": Format(_extending_with(_as_responses), ResponsesView, _responses_violations),
    "anthropic": Format(lambda held, new: signed(held + new), AnthropicView, violations),
    "claude-code": Format(
        _extended_transcript, TranscriptView, lambda records: violations(_request(records))
    ),
    **{
        name: Format(_extending_with(convert), partial(view_of, format=name), rules)
        for name, (convert, rules) in dialects.FORMATS.items()
    },
    **{
        framework.module: Format(framework.extended, framework.view, framework.violations)
        for framework in (LangChain(), PydanticAI())
    },
    "plugin": Format(
        _extended_transcript, ClientView, lambda records: violations(_request(records))
    ),
}
