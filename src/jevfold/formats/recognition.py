"""Choose the format of a list of messages, by the first thing that only one format has."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from jevfold.core.limits import MAX_BLOCKS, MAX_MESSAGES, check_limit
from jevfold.core.view import View
from jevfold.errors import InputError
from jevfold.formats.anthropic import AnthropicView

Format = Literal["anthropic", "chat", "responses", "gemini", "bedrock", "vercel", "plain"]
"""Plain is the user's and the assistant's words in strings, which every API takes."""

DIALECT_NAMES = ("gemini", "bedrock", "vercel")
_BEDROCK_KEYS = ("text", "toolUse", "toolResult", "image", "document", "reasoningContent")
_OF_BLOCK: dict[str, Format] = {
    "tool-call": "vercel",
    "tool-result": "vercel",
    "tool_use": "anthropic",
    "tool_result": "anthropic",
    "server_tool_use": "anthropic",
    "image": "anthropic",
    "document": "anthropic",
    "input_text": "responses",
    "output_text": "responses",
    "input_image": "responses",
    "input_file": "responses",
}
_HINT_OF_BLOCK: dict[str, Format] = dict.fromkeys(
    ("image_url", "file", "input_audio", "refusal"), "chat"
)
_ITEMS = ("reasoning", "item_reference", "compaction")
_CHAT_FIELDS = ("tool_calls", "function_call", "refusal", "reasoning_content")


def view_of(messages: Any, format: Format | None = None) -> View:
    if not isinstance(messages, list | tuple):
        raise InputError(f"messages must be a list, not {type(messages).__name__}")
    format = format or format_of(messages)
    if format == "anthropic":
        return AnthropicView(messages)
    if format in DIALECT_NAMES:
        from jevfold.formats import blocks, dialects

        return blocks.BlocksView(messages, dialects.DIALECTS[format]())
    from jevfold.formats import openai  # start-up time counts

    return openai.ResponsesView(messages) if format == "responses" else openai.ChatView(messages)


def format_of(messages: Sequence[Any]) -> Format:
    check_limit(len(messages), MAX_MESSAGES, "messages")
    hints: set[Format] = set()
    blocks = 0
    for at, message in enumerate(messages):
        if isinstance(content := _field(message, "content"), list | tuple):
            check_limit(blocks := blocks + len(content), MAX_BLOCKS, "blocks or more")
        for format, is_proof in _signs(message, at):
            if is_proof:
                return format
            hints.add(format)
    if not any(_field(message, "role") for message in messages):
        return "anthropic"  # whose reader says what is missing
    by_weight: tuple[Format, ...] = ("responses", "vercel", "chat", "anthropic")
    return next((format for format in by_weight if format in hints), "plain")


def _signs(message: Any, at: int) -> Iterator[tuple[Format, bool]]:
    """The formats that the message points to, and for each whether that is proof or a hint."""
    type, role, content = (_field(message, key) for key in ("type", "role", "content"))
    parts = _field(message, "parts")
    has_typed_parts = isinstance(parts, list) and parts and _field(parts[0], "type")
    if has_typed_parts or _field(message, "toolInvocations"):
        raise _foreign("the Vercel AI SDK's UI messages", "use its convertToModelMessages")
    if parts is not None:
        yield "gemini", True
    elif role == "toolResult":
        raise _foreign("pi's messages", "give the command line its session file")
    elif role is None and type in ("human", "ai"):
        raise _foreign("LangChain's messages", "use jevfold's middleware")
    elif role is None:
        if isinstance(type, str) or _field(message, "id"):
            yield "responses", type in _ITEMS or str(type).endswith(("_call", "_call_output"))
        yield "anthropic", False
    elif (
        role == "tool"
        and isinstance(content, list)
        and _field(message, "tool_call_id") is None
        and any(_field(block, "toolCallId") for block in content)
    ):
        yield "vercel", True
    elif role in ("tool", "function") or _field(message, "tool_calls"):
        yield "chat", True
    elif isinstance(content, list | tuple):
        for block in content:
            kind = str(_field(block, "type"))
            if kind == "None" and any(_field(block, key) is not None for key in _BEDROCK_KEYS):
                yield "bedrock", True
            elif kind == "reasoning" or (kind == "image" and _field(block, "image")):
                yield "vercel", kind == "image"
            yield _OF_BLOCK.get(kind) or _HINT_OF_BLOCK.get(kind, "anthropic"), kind in _OF_BLOCK
    elif type == "message":
        yield "responses", False
    elif role == "assistant" and content is None:
        yield "chat", False
    elif role not in ("user", "assistant") or not isinstance(content, str):
        yield "anthropic", False
    is_openai = role == "developer" or (role == "system" and at == 0)
    if role and (is_openai or any(_field(message, key) for key in _CHAT_FIELDS)):
        yield "chat", False


def _foreign(name: str, advice: str) -> InputError:
    return InputError(f"the format looks like {name}, which jevfold does not read; {advice}")


def _field(value: Any, key: str) -> Any:
    return value.get(key) if isinstance(value, (dict, Mapping)) else getattr(value, key, None)
