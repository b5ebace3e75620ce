"""`create_agent(model, tools, middleware=[JevfoldMiddleware()])`"""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.tools import ToolRuntime
from langchain.tools.tool_node import ToolCallRequest
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.types import Command

from jevfold.frameworks import bridge, langchain_messages
from jevfold.hosts.loop import Compactor

_STAMP = "jevfold_conversation"

_ToolOutput = ToolMessage | Command[Any]


class JevfoldMiddleware(AgentMiddleware[Any, Any, Any]):
    """Compacts what is sent, adds recall, and guards tool calls. The agent's state stays whole.

    The options are those of `Compactor`. A conversation gets a random name, which its replies
    carry in their metadata: a thread's id, such as "1", may be another program's too. To name
    conversations yourself, pass a function of the runtime as `conversation`.
    """

    def __init__(
        self,
        compactor: Compactor | None = None,
        *,
        conversation: Callable[[Any], str] | None = None,
        **options: Any,
    ) -> None:
        self.compactor = bridge.compactor_from(compactor, options)
        self._name_for = conversation
        declared = self.compactor.recall_tool("anthropic")
        self.tools = [
            StructuredTool(
                name=declared["name"],
                description=declared["description"],
                args_schema=declared["input_schema"],
                func=self._recall,
            )
        ]

    @staticmethod
    def conversation_of(messages: Sequence[AnyMessage]) -> str | None:
        """The name to give to `jevfold.recall` and `jevfold.forget`. None before any reply."""
        stamps = (message.response_metadata.get(_STAMP) for message in reversed(messages))
        return next(filter(None, stamps), None)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        conversation = self._conversation(request.state, request.runtime)
        return _stamped(handler(self._prepared(request, conversation)), conversation)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        conversation = self._conversation(request.state, request.runtime)
        request = await asyncio.to_thread(self._prepared, request, conversation)
        return _stamped(await handler(request), conversation)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolOutput]
    ) -> _ToolOutput:
        return self._refusal(request) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolOutput]]
    ) -> _ToolOutput:
        return await asyncio.to_thread(self._refusal, request) or await handler(request)

    def _conversation(self, state: Any, runtime: Any) -> str:
        if self._name_for:
            return self._name_for(runtime)
        return self.conversation_of(state["messages"]) or str(uuid.uuid4())

    def _prepared(self, request: ModelRequest[Any], conversation: str) -> ModelRequest[Any]:
        replies = (m for m in reversed(request.messages) if isinstance(m, AIMessage))
        usage = next((reply.usage_metadata for reply in replies), None)
        profile = getattr(request.model, "profile", None) or {}
        messages = bridge.prepared(
            self.compactor,
            request.messages,
            conversation,
            langchain_messages.split,
            langchain_messages.rebuild,
            reported_tokens=usage["input_tokens"] if usage else None,
            model_window_tokens=profile.get("max_input_tokens"),
        )
        return request.override(messages=messages)

    def _recall(
        self, runtime: ToolRuntime[Any, Any], query: str = "", lines: str | None = None, **_: Any
    ) -> str | list[dict[str, Any]]:
        conversation = self._conversation(runtime.state, runtime)
        if image := self.compactor.recall_image(query, conversation):
            return [langchain_messages.image_item(image)]
        return self.compactor.recall(query, conversation, lines)

    def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        call, conversation = request.tool_call, self._conversation(request.state, request.runtime)
        refusal = self.compactor.refusal(call["name"], call["args"], conversation)
        if refusal is None:
            return None
        return ToolMessage(refusal, tool_call_id=call["id"], name=call["name"], status="error")


def _stamped(response: ModelResponse[Any], conversation: str) -> ModelResponse[Any]:
    messages = [
        message.model_copy(
            update={"response_metadata": message.response_metadata | {_STAMP: conversation}}
        )
        for message in response.result
    ]
    return replace(response, result=messages)
