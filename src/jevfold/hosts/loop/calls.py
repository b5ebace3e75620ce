"""The recall tool's declaration, and tool calls and their results, in the form of each API."""

import json
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Literal, NamedTuple, get_args

from jevfold.errors import UsageError
from jevfold.formats.fields import as_mapping, string_at
from jevfold.recalling import TOOL_DESCRIPTION, TOOL_SCHEMA

Api = Literal["anthropic", "openai-chat", "openai-responses", "gemini", "bedrock", "vercel"]

IMAGE_TYPES = {"tool_use": "image", "function_call": "input_image"}
"""By the type of a call. A result in Chat Completions cannot hold an image."""

_WHERE = "a tool call"
_KEYED_RESULTS = {
    "toolUse": "toolResult",
    "functionCall": "functionResponse",
    "function_call": "function_response",
}
_ITEMS_WITHOUT_A_NAME = ("apply_patch_call", "shell_call", "local_shell_call")


class ToolCall(NamedTuple):
    form: str
    """The `type` that the API gave it, or in brackets the key that it came under."""
    id: str
    tool: str
    arguments: Mapping[str, Any]


def recall_declaration(api: Api, name: str) -> dict[str, Any]:
    about, schema = {"name": name, "description": TOOL_DESCRIPTION}, deepcopy(TOOL_SCHEMA)
    if api == "anthropic":
        return about | {"input_schema": schema}
    if api == "openai-chat":
        return {"type": "function", "function": about | {"parameters": schema}}
    if api == "openai-responses":  # strict by default, which allows no optional argument
        return {"type": "function", **about, "parameters": schema, "strict": False}
    if api == "gemini":
        return about | {"parametersJsonSchema": schema}
    if api == "bedrock":
        return {"toolSpec": about | {"inputSchema": {"json": schema}}}
    if api == "vercel":
        return about | {"inputSchema": schema}
    raise UsageError(f"api must be one of {', '.join(get_args(Api))}, not {api!r}")


def read_call(given: Any) -> ToolCall | None:
    """None for a block or item that is no call of the caller's own tools."""
    call = fields = as_mapping(given, _WHERE)
    form = str(call.get("type", "function"))
    if form == "tool-call":
        id, tool = (string_at(call, key, _WHERE) for key in ("toolCallId", "toolName"))
        return ToolCall(form, id, tool, arguments_of(call.get("input")))
    if "type" not in call and "function" not in call:  # Gemini and Bedrock name a block by its key
        return _read_keyed_call(call)
    if form in ("function", "custom"):
        fields = as_mapping(call.get(form), f"the {form} of {_WHERE}")
    elif form not in ("tool_use", "function_call", "custom_tool_call", *_ITEMS_WITHOUT_A_NAME):
        return None
    id = string_at(call, "call_id" if form.endswith("_call") else "id", _WHERE)
    if form in _ITEMS_WITHOUT_A_NAME:
        action = as_mapping(call.get("operation") or call.get("action"), f"the action of {_WHERE}")
        return ToolCall(form, id, form.removesuffix("_call"), action)
    arguments = arguments_of(fields.get("arguments", fields.get("input")))
    return ToolCall(form, id, string_at(fields, "name", _WHERE), arguments)


def _read_keyed_call(block: Mapping[str, Any]) -> ToolCall | None:
    if "name" in block:  # the call itself, without its block
        block = {"toolUse" if "toolUseId" in block else "functionCall": block}
    key = next((key for key in _KEYED_RESULTS if block.get(key)), None)
    if key is None:
        return None
    call = as_mapping(block[key], _WHERE)
    id, arguments = call.get("toolUseId") or call.get("id"), call.get("input") or call.get("args")
    return ToolCall(
        f"[{key}]", id or "", string_at(call, "name", _WHERE), arguments_of(arguments or {})
    )


def arguments_of(given: object) -> Mapping[str, Any]:
    """Free text, or JSON that a model got wrong, counts as one argument."""
    try:
        arguments = json.loads(given) if isinstance(given, str) else given
    except (ValueError, RecursionError):
        arguments = given
    return arguments if isinstance(arguments, Mapping) else {"input": given}


def result_for(call: ToolCall, content: Any, is_refusal: bool = False) -> dict[str, Any]:
    if call.form == "tool_use":
        result = {"type": "tool_result", "tool_use_id": call.id, "content": content}
        return result | {"is_error": True} if is_refusal else result
    if call.form == "tool-call":
        output = {"type": "error-text" if is_refusal else "text", "value": content}
        return {
            "type": "tool-result",
            "toolCallId": call.id,
            "toolName": call.tool,
            "output": output,
        }
    if call.form == "[toolUse]":
        status = {"status": "error"} if is_refusal else {}
        return {"toolResult": {"toolUseId": call.id, "content": [{"text": content}], **status}}
    if call.form.startswith("["):
        response = {"name": call.tool, "response": {"error" if is_refusal else "output": content}}
        return {_KEYED_RESULTS[call.form[1:-1]]: response | ({"id": call.id} if call.id else {})}
    if call.form in ("function", "custom"):
        return {"role": "tool", "tool_call_id": call.id, "content": content}
    item = {"type": f"{call.form}_output", "call_id": call.id, "output": content}
    if call.form == "shell_call":
        outcome = {"type": "exit", "exit_code": 1}
        return item | {"output": [{"stdout": "", "stderr": content, "outcome": outcome}]}
    if call.form == "local_shell_call":
        return item | {"id": call.id}
    return item | {"status": "failed"} if call.form == "apply_patch_call" else item
