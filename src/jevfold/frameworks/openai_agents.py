"""`Runner.run(agent, prompt, session=session, run_config=with_jevfold(agent, conversation))`"""

import asyncio
import inspect
import uuid
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from agents import (
    Agent,
    ApplyPatchTool,
    CustomTool,
    FunctionTool,
    Handoff,
    Model,
    RunConfig,
    ShellTool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputImage,
)
from agents.run_config import CallModelData, CallModelInputFilter, ModelInputData
from agents.tool_context import ToolContext

from jevfold.errors import JevfoldError, UsageError
from jevfold.frameworks import bridge
from jevfold.hosts.loop import Compactor
from jevfold.hosts.loop.calls import arguments_of
from jevfold.hosts.loop.clock import IdleClock

# Shell and patch tools are not told their run's configuration.
_filter_of_turn: ContextVar["JevfoldFilter | None"] = ContextVar("jevfold_filter", default=None)
_clock = IdleClock()  # shared, because each run may have a configuration of its own


def with_jevfold(
    agent: Agent[Any],
    conversation: str | None = None,
    run_config: RunConfig | None = None,
    compactor: Compactor | None = None,
    **options: Any,
) -> RunConfig:
    """A configuration that compacts what is sent. The session stays whole.

    It also gives the agent, and those it reaches, the recall tool and the guard. Both take
    their conversation from the run, so one agent can serve many. Without a `conversation`, the
    configuration gets a random one. The options are those of `Compactor`.
    """
    config = run_config or RunConfig()
    name = str(uuid.uuid4()) if conversation is None else conversation
    earlier = config.call_model_input_filter
    if isinstance(earlier, JevfoldFilter):
        earlier = earlier.first
    compactor = bridge.compactor_from(compactor, options)
    input_filter = JevfoldFilter(compactor, name, earlier, agent, config.model)
    _equip(agent, compactor, set())
    return replace(config, call_model_input_filter=input_filter)


@dataclass(frozen=True)
class JevfoldFilter:
    """The `call_model_input_filter` that `with_jevfold` sets. `first` is one that runs before."""

    compactor: Compactor
    conversation: str
    first: CallModelInputFilter | None = None
    agent: Agent[Any] | None = None
    """The one that begins a run. Those that it reaches may be given only part of the history."""
    model: str | Model | None = None
    """The run's, which overrides each agent's."""

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        _filter_of_turn.set(self)
        given = await _awaited(self.first(data)) if self.first else data.model_data
        items = await self.compactor.aprepare(
            given.input,
            self.conversation,
            is_whole=self.agent is None or data.agent.name == self.agent.name,
            model=bridge.model_name(self.model or data.agent.model),
            idle_seconds=_clock.lap(self.conversation),
        )
        return ModelInputData(items, given.instructions)


def _equip(agent: Agent[Any], compactor: Compactor, seen: set[int]) -> None:
    """Changes nothing the second time."""
    if id(agent) in seen:
        return
    seen.add(id(agent))
    namesake = next((tool for tool in agent.tools if tool.name == compactor.recall_name), None)
    if namesake is None:
        agent.tools = [*agent.tools, _recall_tool(compactor)]  # clones may share the old list
    elif getattr(namesake, "on_invoke_tool", None) is not _recall:
        raise UsageError(f"{agent.name} has a tool named {namesake.name}; choose a recall_name")
    for holder in (*agent.tools, *agent.mcp_servers):
        _guard(holder)
        # No public name leads to an agent that runs as a tool, and once it runs it is too late.
        if isinstance(inner := getattr(holder, "_agent_instance", None), Agent):
            _equip(inner, compactor, seen)
    for handoff in agent.handoffs:
        if isinstance(handoff, Agent):
            _equip(handoff, compactor, seen)
        elif isinstance(handoff, Handoff) and not isinstance(handoff.on_invoke_handoff, _Equipping):
            handoff.on_invoke_handoff = _Equipping(handoff.on_invoke_handoff)


def _guard(holder: Any) -> None:
    if hasattr(holder, "tool_input_guardrails"):
        if _GUARDRAIL not in (guardrails := holder.tool_input_guardrails or []):
            holder.tool_input_guardrails = [*guardrails, _GUARDRAIL]
    elif isinstance(holder, ApplyPatchTool) and not isinstance(holder.editor, _GuardedEditor):
        holder.editor = _GuardedEditor(holder.editor)
    elif isinstance(holder, ShellTool) and holder.executor:
        holder.executor = _Guarded.once(holder.executor, _shell_call)
    elif isinstance(holder, CustomTool):
        holder.on_invoke_tool = _Guarded.once(holder.on_invoke_tool, _custom_call)


def _recall_tool(compactor: Compactor) -> FunctionTool:
    tool = compactor.recall_tool("openai-responses")
    return FunctionTool(tool["name"], tool["description"], tool["parameters"], _recall, False)


async def _recall(context: ToolContext[Any], arguments: str) -> str | ToolOutputImage:
    found, asked = _filter_of(context), arguments_of(arguments)
    if found is None:
        return "Nothing has been folded in this conversation."
    query, lines = asked.get("query", ""), asked.get("lines")
    if image := await asyncio.to_thread(found.compactor.recall_image, query, found.conversation):
        return ToolOutputImage.model_validate(image | {"type": "image"})
    return await asyncio.to_thread(found.compactor.recall, query, found.conversation, lines)


def _filter_of(context: object) -> JevfoldFilter | None:
    if not isinstance(context, ToolContext):
        return _filter_of_turn.get()
    found = context.run_config.call_model_input_filter if context.run_config else None
    return found if isinstance(found, JevfoldFilter) else None


async def _refusal(context: object, tool: str, arguments: Mapping[str, Any]) -> str | None:
    found = _filter_of(context)
    if found is None:
        return None
    return await asyncio.to_thread(found.compactor.refusal, tool, arguments, found.conversation)


async def _check_call(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    call = data.context
    if refusal := await _refusal(call, call.tool_name, arguments_of(call.tool_arguments)):
        return ToolGuardrailFunctionOutput.reject_content(refusal)
    return ToolGuardrailFunctionOutput.allow()


_GUARDRAIL: ToolInputGuardrail[Any] = ToolInputGuardrail(_check_call, "jevfold")

_Call = tuple[object, str, Mapping[str, Any]]


@dataclass(frozen=True)
class _Guarded:
    """For the tools that take no guardrail. The SDK hands what they raise to the model."""

    run: Callable[..., Any]
    describe: Callable[..., _Call]

    @classmethod
    def once(cls, run: Callable[..., Any], describe: Callable[..., _Call]) -> "_Guarded":
        return run if isinstance(run, cls) else cls(run, describe)

    async def __call__(self, *given: Any) -> Any:
        if refusal := await _refusal(*self.describe(*given)):
            raise JevfoldError(refusal)
        return await _awaited(self.run(*given))


@dataclass(frozen=True)
class _GuardedEditor:
    editor: Any

    def __getattr__(self, name: str) -> Any:
        found = getattr(object.__getattribute__(self, "editor"), name)
        return _Guarded(found, _patch_call) if name in ("create_file", "update_file") else found


@dataclass(frozen=True)
class _Equipping:
    """A `Handoff` names its agent only when it is taken."""

    hand_off: Callable[..., Any]

    async def __call__(self, *given: Any) -> Any:
        agent = await self.hand_off(*given)
        if found := _filter_of_turn.get():
            _equip(agent, found.compactor, set())
        return agent


def _shell_call(request: Any) -> _Call:
    return None, "shell", {"command": "\n".join(request.data.action.commands)}


def _patch_call(operation: Any) -> _Call:
    return None, "apply_patch", {"path": operation.path, "diff": operation.diff}


def _custom_call(context: ToolContext[Any], text: str) -> _Call:
    return context, context.tool_name, {"input": text}


async def _awaited(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result
