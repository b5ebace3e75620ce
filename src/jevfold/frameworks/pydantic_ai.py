"""`Agent(model, capabilities=[Jevfold()])`"""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any

from anyio.to_thread import run_sync
from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    ImageUrl,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextContent,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_core import to_jsonable_python

from jevfold.errors import UsageError
from jevfold.formats.anthropic_blocks import call_block, result_block, text_block, thinking_block
from jevfold.frameworks import bridge
from jevfold.frameworks.bridge import Block, Replacements
from jevfold.hosts.loop import Compactor

_TIME_OF_NOTES = datetime(1970, 1, 1, tzinfo=UTC)  # a note is the same in every request


class Jevfold(AbstractCapability[Any]):
    """Compacts what is sent, adds recall, and guards tool calls. The run's history stays whole.

    The options are those of `Compactor`. A conversation's name is its `conversation_id`.
    """

    def __init__(self, compactor: Compactor | None = None, **options: Any) -> None:
        super().__init__()
        self.compactor = bridge.compactor_from(compactor, options)
        declared = self.compactor.recall_tool("anthropic")
        name, description = declared["name"], declared["description"]
        recall = Tool.from_schema(self._recall, name, description, declared["input_schema"], True)
        self._toolset = FunctionToolset([recall], id="jevfold")

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._toolset

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        replies = (m for m in reversed(request_context.messages) if isinstance(m, ModelResponse))
        last = next(replies, None)
        prepare = partial(
            bridge.prepared,
            self.compactor,
            request_context.messages,
            _conversation(ctx),
            ADAPTER,
            reported_tokens=last.usage.input_tokens if last else None,
            model=request_context.model.model_name,
            idle_seconds=bridge.seconds_since(last.timestamp.timestamp() if last else None),
            model_window_tokens=request_context.model.context_window,
        )
        return replace(request_context, messages=await run_sync(prepare))

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: Any
    ) -> Any:
        asked = (call.tool_name, call.args_as_dict(), _conversation(ctx))
        if refusal := await run_sync(self.compactor.refusal, *asked):
            raise ToolFailed(refusal)
        return args

    def _recall(
        self, ctx: RunContext[Any], /, query: str = "", lines: str | None = None, **_: Any
    ) -> Any:
        if image := self.compactor.recall_image(query, _conversation(ctx)):
            return _image_item(image)
        return self.compactor.recall(query, _conversation(ctx), lines)


def _conversation(ctx: RunContext[Any]) -> str:
    if not ctx.conversation_id:
        raise UsageError("this run has no conversation_id; pass one to Agent.run")
    return ctx.conversation_id


def _split(message: ModelMessage) -> Iterator[tuple[str, Block]]:
    role = "user" if isinstance(message, ModelRequest) else "assistant"
    for part in message.parts:
        if isinstance(part, UserPromptPart):
            yield from ((role, _user_block(item)) for item in _items(part))
        else:
            yield "system" if isinstance(part, SystemPromptPart) else role, _block(part)


def _rebuild(message: Any, replacements: Replacements) -> Iterator[ModelMessage]:
    parts: list[Any] = []
    remaining, has_lost_thinking = iter(replacements), False
    for part in message.parts:
        if isinstance(part, UserPromptPart):
            parts += _rebuilt_prompt(part, list(islice(remaining, len(_items(part)))))
            continue
        blocks = next(remaining)
        has_lost_thinking |= isinstance(part, ThinkingPart) and blocks == []
        if has_lost_thinking and isinstance(part, TextPart | ToolCallPart):
            # OpenAI refuses an item that has its server's id and lacks the reasoning before it.
            part = replace(part, id=None)
        parts += [part] if blocks is None else [_restored(part, block) for block in blocks]
    if parts:
        yield replace(message, parts=parts)


def _image_item(block: Block) -> BinaryContent | ImageUrl:
    source = block["source"]
    if source["type"] == "url":
        return ImageUrl(source["url"])
    return BinaryContent.from_data_uri(f"data:{source['media_type']};base64,{source['data']}")


def _block(part: Any) -> Block:
    if isinstance(part, TextPart):
        return text_block(part.content)
    if isinstance(part, ThinkingPart):
        return thinking_block(part.content, part.signature or "")
    # The framework reads back the calls that have a kind, such as its search for tools.
    if isinstance(part, ToolCallPart) and not part.tool_kind:
        return call_block(part.tool_call_id, part.tool_name, part.args_as_dict())
    if isinstance(part, ToolReturnPart):
        text = part.model_response_str(wrap_if_error=False)
        blocks = [text_block(text), *map(_user_block, part.files)]
        if part.tool_kind:
            blocks = [text_block(""), bridge.fixed_block(text)]
        return result_block(part.tool_call_id, blocks, part.outcome != "success")
    content = getattr(part, "content", None) or getattr(part, "args", None) or ""
    return bridge.fixed_block(to_jsonable_python(content, bytes_mode="base64", fallback=str))


def _items(prompt: UserPromptPart) -> list[Any]:
    return [prompt.content] if isinstance(prompt.content, str) else list(prompt.content)


def _user_block(item: Any) -> Block:
    if isinstance(item, str | TextContent):
        return text_block(item if isinstance(item, str) else item.content)
    if isinstance(item, ImageUrl):
        return bridge.image_block(None, None, item.url)
    if isinstance(item, BinaryContent) and item.is_image:
        return bridge.image_block(item.media_type, item.base64, None)
    return bridge.fixed_block("" if isinstance(item, CachePoint) else item.identifier)


def _rebuilt_prompt(prompt: UserPromptPart, replacements: Replacements) -> list[UserPromptPart]:
    if not any(blocks is not None for blocks in replacements):
        return [prompt]
    items = [
        block["text"] if block and block["type"] == "text" else item
        for item, blocks in zip(_items(prompt), replacements, strict=True)
        for block in ([None] if blocks is None else blocks)
    ]
    while items and isinstance(items[0], CachePoint):  # it needs something before it
        del items[0]
    return [replace(prompt, content=items)] if items else []


def _log_message(block: Block) -> ModelMessage:
    if block["type"] == "tool_use":
        return ModelResponse([_log_part(block)], timestamp=_TIME_OF_NOTES)
    return ModelRequest([_log_part(block)])


def _log_part(block: Block) -> Any:
    if block["type"] == "tool_use":
        return ToolCallPart(block["name"], block["input"], block["id"])
    id = block["tool_use_id"]
    return ToolReturnPart(block["tool"], block["content"], id, timestamp=_TIME_OF_NOTES)


def _restored(part: Any, block: Block) -> Any:
    if block["type"] == "text":
        if isinstance(part, TextPart):
            return replace(part, content=block["text"], citations=None)
        return UserPromptPart(block["text"], timestamp=_TIME_OF_NOTES)
    if block["type"] == "tool_use":
        if bridge.is_log(block, _block(part)):
            return _log_part(block)
        is_json = isinstance(part.args, str)
        arguments = json.dumps(block["input"], ensure_ascii=False) if is_json else block["input"]
        return replace(part, args=arguments)
    if block["type"] == "tool_result" and isinstance(block["content"], str):
        return _log_part(block)
    if block["type"] == "tool_result" and not part.tool_kind:
        text, *media = block["content"]
        files = [
            shown["text"] if shown["type"] == "text" else file
            for file, shown in zip(part.files, media, strict=True)
        ]
        content = [item for item in (text["text"], *files) if item]
        if all(isinstance(item, str) for item in content):  # a list would be sent as JSON
            return replace(part, content="\n".join(content))
        return replace(part, content=content)
    return part


ADAPTER = bridge.Adapter(_split, _rebuild, _log_message)
