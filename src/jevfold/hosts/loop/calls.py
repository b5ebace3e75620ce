"""The recall tool's declaration, and tool calls and their results, in the form of each API."""

import json
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Literal, NamedTuple

from jevfold.errors import UsageError
from jevfold.formats.fields import as_mapping, string_at
from jevfold.recalling import TOOL_DESCRIPTION, TOOL_SCHEMA

Api = Literal["anthropic", "openai-chat", "openai-responses"]

IMAGE_TYPES = {"tool_use": "image", "function_call": "input_image"}
"""By the type of a call. A result in Chat Completions cannot hold an image."""

_WHERE = "a tool call"
_ITEMS_WITHOUT_A_NAME = ("apply_patch_call", "shell_call", "local_shell_call")


class ToolCall(NamedTuple):
    form: str
    """The `type` that the API gave it."""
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
    raise UsageError(f"api must be 'anthropic', 'openai-chat' or 'openai-responses', not {api!r}")


def read_call(given: Any) -> ToolCall | None:
    """None for a block or item that is no call of the caller's own tools."""
    call = fields = as_mapping(given, _WHERE)
    form = str(call.get("type", "function"))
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
    if call.form in ("function", "custom"):
        return {"role": "tool", "tool_call_id": call.id, "content": content}
    item = {"type": f"{call.form}_output", "call_id": call.id, "output": content}
    if call.form == "shell_call":
        outcome = {"type": "exit", "exit_code": 1}
        return item | {"output": [{"stdout": "", "stderr": content, "outcome": outcome}]}
    if call.form == "local_shell_call":
        return item | {"id": call.id}
    return item | {"status": "failed"} if call.form == "apply_patch_call" else item
