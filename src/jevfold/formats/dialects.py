"""How Gemini, Bedrock Converse and the Vercel AI SDK spell their blocks."""

import base64
import json
from collections.abc import Mapping
from typing import Any, ClassVar

from jevfold.core.providers import UNSIGNED
from jevfold.formats.anthropic_blocks import (
    call_block,
    media_block,
    result_block,
    text_block,
    thinking_block,
)
from jevfold.formats.blocks import Block, Dialect
from jevfold.formats.fields import Fields, as_mapping


class Bedrock(Dialect):
    ROLES: ClassVar = {"user": "user", "assistant": "assistant", "system": "system"}

    def is_mark(self, block: Fields) -> bool:
        return "cachePoint" in block

    def read(self, block: Fields) -> Block | None:
        if "text" in block:
            return text_block(block["text"])
        if "json" in block:
            return text_block(_json(block["json"]))
        if (call := block.get("toolUse")) and call.get("type") != "server_tool_use":
            return _call(call["toolUseId"], call["name"], call.get("input"))
        if result := block.get("toolResult"):
            inner = [self.read(item) or _unknown(item) for item in result.get("content") or ()]
            return _result(result["toolUseId"], inner, result.get("status") == "error")
        if reasoning := block.get("reasoningContent"):
            said = reasoning.get("reasoningText") or {"signature": "redacted"}
            return thinking_block(said.get("text"), said.get("signature"))
        kind = next((kind for kind in ("image", "document") if kind in block), None)
        return (
            _media(
                kind,
                (block[kind].get("source") or {}).get("bytes"),
                f"image/{block[kind].get('format')}",
                block,
            )
            if kind
            else None
        )

    def write(self, new: Block, old: Fields | None) -> Block:
        if new["type"] == "text":
            return {"text": new["text"]}
        if new["type"] == "tool_use":
            return {"toolUse": {"toolUseId": new["id"], "name": new["name"], "input": new["input"]}}
        if old is None:
            return {
                "toolResult": {
                    "toolUseId": new["tool_use_id"],
                    "content": [{"text": new["content"]}],
                }
            }
        given = old["toolResult"]
        content = _edited_items(self, given.get("content") or (), new["content"])
        return {**old, "toolResult": {**given, "content": content}}


class Vercel(Dialect):
    ROLES: ClassVar = {"user": "user", "assistant": "assistant", "system": "system", "tool": "user"}
    RESULTS_ROLE = "tool"

    def __init__(self) -> None:
        self._is_gemini = False

    def read(self, block: Fields) -> Block | None:
        kind, options = block.get("type"), block.get("providerOptions") or {}
        if kind == "text":
            return text_block(block["text"])
        if kind == "reasoning":
            return thinking_block(
                block.get("text"), (options.get("anthropic") or {}).get("signature")
            )
        if kind == "tool-call" and not block.get("providerExecuted"):
            self._is_gemini |= "thoughtSignature" in (options.get("google") or {})
            return _call(block["toolCallId"], block["toolName"], block.get("input"))
        if kind == "tool-result":
            output = block["output"]
            value, form = output.get("value", output.get("reason")), output["type"]
            inner = [text_block(value if isinstance(value, str) else _json(value))]
            if form == "content":
                inner = [self.read(item) or _unknown(item) for item in value]
            return _result(
                block["toolCallId"], inner, form.startswith(("error", "execution-denied"))
            )
        if kind in ("image", "image-data", "file", "file-data", "media"):
            is_image = str(block.get("mediaType") or kind).startswith("image")
            return _media(
                "image" if is_image else "document",
                block.get("data") or block.get("image"),
                block.get("mediaType"),
                block,
            )
        return None

    def write(self, new: Block, old: Fields | None) -> Block:
        if new["type"] == "text":
            return {**(old if old and old["type"] == "text" else {}), **text_block(new["text"])}
        if new["type"] == "tool_use":
            call = {"type": "tool-call", "toolCallId": new["id"], "toolName": new["name"]}
            return {**(old or {}), **call, "input": new["input"]}
        if old is None:
            result = {
                "type": "tool-result",
                "toolCallId": new["tool_use_id"],
                "toolName": new["tool"],
            }
            return result | {"output": {"type": "text", "value": new["content"]}}
        output = old["output"]
        if output["type"] == "content":
            value = _edited_items(self, output["value"], new["content"])
            return {**old, "output": {**output, "value": value}}
        form = "error-text" if new["is_error"] else "text"
        return {**old, "output": {"type": form, "value": new["content"][0]["text"]}}

    def settled(self, blocks: list[Any]) -> list[Any]:
        at = next((at for at, block in enumerate(blocks) if block.get("type") == "tool-call"), None)
        if at is not None and self._is_gemini:
            options = blocks[at].get("providerOptions") or {}
            google = {"thoughtSignature": UNSIGNED, **(options.get("google") or {})}
            blocks[at] = {**blocks[at], "providerOptions": {**options, "google": google}}
        return blocks


class Gemini(Dialect):
    """The REST API's keys are in camel case, and the Python SDK's in snake case."""

    CONTENT = "parts"
    ROLES: ClassVar = {"user": "user", "model": "assistant", "function": "user", "tool": "user"}
    RESULTS_ROLE = "user"

    def __init__(self) -> None:
        self._call, self._response = "functionCall", "functionResponse"
        self._signature: tuple[str, str | bytes] = "thoughtSignature", UNSIGNED
        self._with_ids: set[str] = set()
        """The keys of the blocks that this history gives ids."""
        self._waiting: list[tuple[str, str]] = []
        """The name and id of each call of the last reply that has no response yet."""
        self._is_answering = False

    def read(self, block: Fields) -> Block | None:
        for key in ("thoughtSignature", "thought_signature"):
            if given := block.get(key):
                self._signature = key, UNSIGNED.encode() if isinstance(given, bytes) else UNSIGNED
        if block.get("function_call") or block.get("function_response"):
            self._call, self._response = "function_call", "function_response"
            if self._signature[0] == "thoughtSignature":
                self._signature = "thought_signature", UNSIGNED.encode()
        if call := block.get(self._call):
            return _call(self._id_of_call(call), call["name"], call.get("args"))
        if result := block.get(self._response):
            response = result.get("response") or {}
            only = _only_text(response)
            media = (self.read(part) or _unknown(part) for part in result.get("parts") or ())
            content = [text_block(response[only] if only else _json(response)), *media]
            return _result(self._id_of_response(result), content, only == "error")
        if isinstance(block.get("text"), str):
            return (
                thinking_block(block["text"], None)
                if block.get("thought")
                else text_block(block["text"])
            )
        if data := block.get("inlineData") or block.get("inline_data"):
            media_type = data.get("mimeType") or data.get("mime_type")
            is_image = str(media_type).startswith("image")
            return _media("image" if is_image else "document", data.get("data"), media_type, block)
        return None

    def write(self, new: Block, old: Fields | None) -> Block:
        if new["type"] == "text":
            return {**(old if old and old.get("text") else {}), "text": new["text"]}
        key = self._call if new["type"] == "tool_use" else self._response
        id = {"id": new.get("id") or new["tool_use_id"]} if key in self._with_ids else {}
        given = old[key] if old else id | {"name": new.get("name") or new["tool"]}
        if new["type"] == "tool_use":
            return {**(old or {}), key: {**given, "args": new["input"]}}
        content = new["content"] if old else [text_block(new["content"])]
        text = "\n".join(block["text"] for block in content if block["type"] == "text")
        if parts := given.get("parts"):
            given = {
                **given,
                "parts": [p for p in parts if (self.read(p) or _unknown(p)) in content],
            }
        response = {_only_text(given.get("response") or {}) or "output": text}
        return {**(old or {}), key: {**given, "response": response}}

    def _id_of_call(self, call: Fields) -> str:
        """Ids are optional. Without them, responses answer the calls of their name in order."""
        if self._is_answering:
            self._waiting, self._is_answering = [], False
        self._with_ids.update([self._call] if call.get("id") else ())
        self._waiting.append(
            (call["name"], call.get("id") or f"{len(self._waiting)} {call['name']}")
        )
        return self._waiting[-1][1]

    def _id_of_response(self, response: Fields) -> str:
        self._is_answering, given = True, response.get("id")
        self._with_ids.update([self._response] if given else ())
        same = [call for call in self._waiting if call[1] == given]
        for call in same or [call for call in self._waiting if call[0] == response["name"]]:
            self._waiting.remove(call)
            return call[1]
        return str(given or response["name"])

    def settled(self, blocks: list[Any]) -> list[Any]:
        """The first call of a step carries the signature, and it may have left."""
        at = next((at for at, block in enumerate(blocks) if block.get(self._call)), None)
        if at is not None and not blocks[at].get(self._signature[0]):
            blocks[at] = {**blocks[at], self._signature[0]: self._signature[1]}
        return blocks


DIALECTS: Mapping[str, type[Dialect]] = {"gemini": Gemini, "bedrock": Bedrock, "vercel": Vercel}


def _call(id: object, name: object, arguments: object) -> Block:
    given = (
        arguments if isinstance(arguments, Mapping) else {"input": arguments} if arguments else {}
    )
    return call_block(id, name, given)


def _result(id: object, content: list[Block], failed: bool) -> Block:
    return result_block(id, content or [text_block("")], failed)


def _unknown(block: Fields) -> Block:
    return {"type": "unknown", "block": block}


def _media(kind: str, data: object, media_type: object, block: Fields) -> Block:
    """As the archive gets it. A file, or an image at some address, keeps its own fields too."""
    encoded = base64.b64encode(data).decode() if isinstance(data, bytes) else data
    media = media_block(kind, media_type, encoded)
    is_plain = (
        kind == "image" and media_type and isinstance(encoded, str) and ":" not in encoded[:9]
    )
    return media if is_plain else media | {"given": _without(block, data)}


def _without(value: Any, data: object) -> Any:
    if isinstance(value, Mapping):
        return {key: _without(item, data) for key, item in value.items() if item is not data}
    return value


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _only_text(response: Fields) -> str | None:
    """The key of a response that is one text."""
    key = next(iter(response), None)
    return key if key and len(response) == 1 and isinstance(response[key], str) else None


def _edited_items(dialect: Dialect, olds: Any, news: list[Block]) -> list[Any]:
    """A result's own blocks: the old ones where they read the same, and texts for the others."""
    known = [(dialect.read(as_mapping(old, "a result")) or _unknown(old), old) for old in olds]
    return [
        next((old for read, old in known if read == new), None) or dialect.write(new, None)
        for new in news
    ]
