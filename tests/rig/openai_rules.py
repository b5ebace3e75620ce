"""Reasons for OpenAI's two APIs to answer 400, as checks on a request.

They follow the SDK's types and reported errors, and were not compared with the hosted API.
"""

import json
from typing import Any

Json = dict[str, Any]

_CALLS = ("function", "custom_tool", "shell", "local_shell", "apply_patch", "computer")
_CHAT_BLOCKS = {
    "user": ("text", "image_url", "input_audio", "file"),
    "assistant": ("text", "refusal"),
    "tool": ("text",),
}


def chat_violations(messages: list[Any]) -> list[str]:
    messages = _plain(messages)
    found = _surrogates(messages)
    waiting: list[str] = []
    for at, message in enumerate(messages):
        role, content = message["role"], message.get("content")
        if role == "tool":
            id = message.get("tool_call_id") or message["tool_call_ids"][0]
            if id in waiting:
                waiting.remove(id)
            else:
                found.append(f"message {at}: {id} answers no call")
        else:
            found += [f"call {id} is not answered directly" for id in waiting]
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
        if role == "function" and not (at and messages[at - 1].get("function_call")):
            found.append(f"message {at}: answers no function call")
        if message.get("tool_calls") == [] or content == []:
            found.append(f"message {at}: an empty list")
        said = (message.get(key) for key in ("tool_calls", "function_call", "refusal", "audio"))
        if content is None and role != "function" and not any(said):
            found.append(f"message {at}: no content")
        for block in content if isinstance(content, list) and role in _CHAT_BLOCKS else ():
            if block["type"] not in _CHAT_BLOCKS[role]:
                found.append(f"message {at}: {block['type']} in the role {role}")
        for call in message.get("tool_calls") or ():
            if "function" in call and not isinstance(call["function"]["arguments"], str):
                found.append(f"message {at}: arguments must be a string")
    return found + [f"call {id} is not answered directly" for id in waiting]


def responses_violations(items: list[Any], issued: list[Any] | None = None) -> list[str]:
    """`issued` is the history before any edit. It tells which reasoning each item belongs to."""
    items = _plain(items)
    found = _surrogates(items)
    waiting: list[str] = []
    for at, item in enumerate(items):
        type = item.get("type") or "message"
        if type.removesuffix("_call") in _CALLS:
            waiting.append(item["call_id"])
        elif type.removesuffix("_call_output") in _CALLS:
            id = item.get("call_id") or item.get("id")
            if id in waiting:
                waiting.remove(id)
            else:
                found.append(f"item {at}: {id} answers no call")
        if type == "reasoning" and not (items[at + 1 :] and _is_the_models(items[at + 1])):
            found.append(f"item {at}: reasoning without its following item")
        if type == "function_call" and not isinstance(item["arguments"], str):
            found.append(f"item {at}: arguments must be a string")
        if type == "message" and "role" in item:
            found += (f"item {at}: {fault}" for fault in _message_faults(item))
    found += [f"call {id} has no output" for id in waiting]
    return found + (_broken_ties(items, _plain(issued)) if issued is not None else [])


def _message_faults(message: Json) -> list[str]:
    content = message["content"]
    if isinstance(content, str):
        return []
    kinds = ("output_text", "refusal") if message["role"] == "assistant" else ("input_",)
    wrong = [block["type"] for block in content if not block["type"].startswith(kinds)]
    return [f"{kind} in the role {message['role']}" for kind in wrong] if content else ["empty"]


def _broken_ties(items: list[Json], issued: list[Json]) -> list[str]:
    found = []
    sent = {item["id"]: at for at, item in enumerate(items) if item.get("id")}
    reasoning = None
    for item, following in zip(issued, [*issued[1:], {}], strict=True):
        id = item.get("id")
        if item.get("type") == "reasoning":
            reasoning = id
            if id in sent and items[sent[id]] != item:
                found.append(f"{id} was altered")
            if id in sent and following.get("id") and sent.get(following["id"]) != sent[id] + 1:
                found.append(f"{id} is without {following['id']}, which followed it")
        elif not _is_the_models(item):
            reasoning = None
        elif reasoning and id in sent and reasoning not in sent:
            found.append(f"{id} is without its reasoning {reasoning}")
    return found


def _is_the_models(item: Json) -> bool:
    if "role" in item:
        return bool(item["role"] == "assistant")
    return not (item.get("type") or "").endswith("_output")


def _plain(messages: list[Any]) -> list[Json]:
    dumped = json.dumps(messages, default=lambda model: model.model_dump(exclude_unset=True))
    return list(json.loads(dumped))


def _surrogates(messages: list[Json]) -> list[str]:
    try:
        json.dumps(messages, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return ["lone surrogate"]
    return []
