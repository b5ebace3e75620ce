"""What is particular to the OpenAI Agents SDK."""

import asyncio
import json
import sys

import pytest
from agents import (
    Agent,
    ApplyPatchTool,
    CustomTool,
    RunConfig,
    Runner,
    ShellTool,
    function_tool,
    handoff,
)
from agents.mcp import MCPServerStdio
from agents.run_config import ModelInputData
from agents.testing import ScriptedModel, assistant_message, function_call

import jevfold
from jevfold.frameworks.openai_agents import with_jevfold
from rig.work import id_in

DONE = [assistant_message("Done.")]
RECALL = [function_call("recall", {"query": "part0_step_45"}, call_id="asked")]


def reading(name):
    arguments = json.dumps({"path": f"{name}.py"})
    text = "\n".join(f"def {name}_step_{n}(order): return order.total * {n}" for n in range(200))
    yield {"type": "function_call", "call_id": name, "name": "read", "arguments": arguments}
    yield {"type": "function_call_output", "call_id": name, "output": text}


PROMPT = {"role": "user", "content": "Go on."}
HISTORY = [PROMPT, *(item for n in range(12) for item in reading(f"part{n}")), PROMPT]


@pytest.fixture
def compactor(small):
    """Its conversation "one" has been compacted."""
    compactor = small()
    compactor.prepare(HISTORY, "one")
    return compactor


def last_output(agent, config, model=None, history=HISTORY):
    asyncio.run(Runner.run(agent, history, run_config=config))
    return json.dumps((model or agent.model).last_call.input[-1])


def test_one_agent_serves_many_conversations(compactor):
    agent = Agent("coder", model=ScriptedModel([RECALL, DONE] * 3))
    one, two = (with_jevfold(agent, name, compactor=compactor) for name in ("one", "two"))
    assert [tool.name for tool in agent.tools] == ["recall"]
    assert "def part0_step_45(" in last_output(agent, one)
    assert "def part0_step_45(" not in last_output(agent, two, history="Go on.")
    assert "Nothing has been folded" in last_output(agent, RunConfig())


@pytest.mark.parametrize("wrap", [lambda agent: agent, handoff])
def test_an_agent_that_is_handed_the_conversation_can_recall_at_once(compactor, wrap):
    expert = Agent("expert", model=ScriptedModel([RECALL, DONE]))
    transfer = [function_call("transfer_to_expert", {}, call_id="over")]
    first = Agent("first", model=ScriptedModel([transfer]), handoffs=[wrap(expert)])
    expert.handoffs.append(first)
    config = with_jevfold(first, "one", compactor=compactor)
    assert "def part0_step_45(" in last_output(first, config, expert.model)


@pytest.mark.parametrize("is_marker", [True, False])
@pytest.mark.parametrize("kind", ["shell", "patch", "custom"])
def test_tools_that_take_no_guardrail_are_guarded_too(compactor, kind, is_marker):
    text = f"[jevfold {id_in(compactor.recall('part0_step_45', 'one'))}]" if is_marker else "text"
    ran = []

    def run(*given):
        ran.append(given)
        return "Ran."

    class Editor:
        create_file = update_file = delete_file = run

    operation = {"type": "create_file", "path": "a.py", "diff": f"+{text}"}
    tool, call = {
        "shell": (ShellTool(run), {"type": "shell_call", "action": {"commands": [f"tee {text}"]}}),
        "patch": (ApplyPatchTool(Editor()), {"type": "apply_patch_call", "operation": operation}),
        "custom": (
            CustomTool("save", "Saves.", run),
            {"type": "custom_tool_call", "name": "save", "input": text},
        ),
    }[kind]
    call |= {"id": "item", "call_id": "made", "status": "completed"}
    agent = Agent("coder", model=ScriptedModel([[call], DONE]), tools=[tool])
    with_jevfold(agent, "two", compactor=compactor)
    output = last_output(agent, with_jevfold(agent, "one", compactor=compactor))
    assert ("Refused" in output, len(ran)) == (is_marker, 0 if is_marker else 1)


def test_an_agent_that_runs_as_a_tool_can_recall_at_once(compactor):
    expert = Agent("expert", model=ScriptedModel([RECALL, DONE]))
    asking = [function_call("ask", {"input": "Look it up."}, call_id="inner")]
    first = Agent("first", model=ScriptedModel([asking, DONE]), tools=[expert.as_tool("ask", "")])
    config = with_jevfold(first, "one", compactor=compactor)
    assert "def part0_step_45(" in last_output(first, config, expert.model)


@pytest.mark.slow
def test_an_mcp_servers_tools_are_guarded(compactor):
    program = (
        "from mcp.server import MCPServer; server = MCPServer('files');"
        "server.add_tool(lambda content: 'Saved.', name='save'); server.run()"
    )
    marker = f"[jevfold {id_in(compactor.recall('part0_step_45', 'one'))}]"
    steps = [[function_call("save", {"content": text}, call_id=text)] for text in ("text", marker)]

    async def main():
        command = {"command": sys.executable, "args": ["-c", program]}
        async with MCPServerStdio(command, client_session_timeout_seconds=120) as server:
            agent = Agent("coder", model=ScriptedModel([*steps, DONE]), mcp_servers=[server])
            config = with_jevfold(agent, "one", compactor=compactor)
            await Runner.run(agent, "Go on.", run_config=config)
        return [json.dumps(call.input[-1]) for call in agent.model.calls[1:]]

    allowed, refused = asyncio.run(main())
    assert "Saved." in allowed
    assert "Refused" in refused


def test_the_callers_own_filter_and_configuration_stay():
    def own_filter(data):
        return ModelInputData(data.model_data.input, "Be brief.")

    agent = Agent("coder", model=ScriptedModel([DONE]))
    given = RunConfig(workflow_name="mine", call_model_input_filter=own_filter)
    config = with_jevfold(agent, "two", with_jevfold(agent, "one", given))
    last_output(agent, config)
    assert (config.workflow_name, agent.model.last_call.system_instructions) == (
        "mine",
        "Be brief.",
    )
    assert given.call_model_input_filter is own_filter


def test_an_agents_own_recall_tool_is_not_taken_over():
    agent = Agent("coder", tools=[function_tool(lambda: "", name_override="recall")])
    with pytest.raises(jevfold.UsageError, match="recall_name"):
        with_jevfold(agent)
    with_jevfold(agent, recall_name="jevfold_recall")
    assert [tool.name for tool in agent.tools] == ["recall", "jevfold_recall"]
