"""`Agent(model, capabilities=[Jevfold()])`"""

from dataclasses import replace
from functools import partial
from typing import Any

from anyio.to_thread import run_sync
from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models import ModelRequestContext

from jevfold.errors import UsageError
from jevfold.frameworks import bridge, pydantic_ai_messages
from jevfold.hosts.loop import Compactor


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
        prepare = partial(
            bridge.prepared,
            self.compactor,
            request_context.messages,
            _conversation(ctx),
            pydantic_ai_messages.split,
            pydantic_ai_messages.rebuild,
            reported_tokens=next((reply.usage.input_tokens for reply in replies), None),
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
            return pydantic_ai_messages.image_item(image)
        return self.compactor.recall(query, _conversation(ctx), lines)


def _conversation(ctx: RunContext[Any]) -> str:
    if not ctx.conversation_id:
        raise UsageError("this run has no conversation_id; pass one to Agent.run")
    return ctx.conversation_id
