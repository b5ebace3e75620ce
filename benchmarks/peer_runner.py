"""Run the peers through their library calls. `peers.py` starts this in their own environment.

Each line of input is a history of Anthropic messages. Each line of output maps the name of a
setting to what that peer made of it. It does not import jevfold.
"""

import json
import sys
from contextlib import redirect_stdout
from copy import deepcopy
from functools import partial
from importlib.metadata import version


def cozempic(history, prescription):
    """It works on transcript rows, of which Claude Code writes one for each block."""
    from cozempic import strategies  # noqa: F401 (registers them)
    from cozempic.executor import run_prescription
    from cozempic.helpers import msg_bytes
    from cozempic.registry import PRESCRIPTIONS

    rows = []
    for message in history:
        for block in message["content"]:
            at, role = len(rows), message["role"]
            row = {"type": role, "uuid": f"row-{at}", "parentUuid": f"row-{at - 1}" if at else None}
            row["message"] = {"role": role, "content": [block]}
            rows.append((at, row, msg_bytes(row)))
    pruned, _ = run_prescription(rows, PRESCRIPTIONS[prescription], {})
    return [row["message"] for _, row, _ in pruned]


def cliff(history, **settings):
    from cliffcompaction.cliff import compact
    from cliffcompaction.config import Config
    from cliffcompaction.dialects.anthropic import DIALECT

    result = compact(history, DIALECT, Config(**settings))
    return result.messages if result else history


def headroom(history, **settings):
    from headroom import compress

    result = compress(history, **settings)
    if not result.tokens_before:  # it returns its input after any error
        raise RuntimeError("headroom failed, and its result would not be its own")
    return result.messages


def langchain(history, **settings):
    from langchain.agents.middleware import ClearToolUsesEdit
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
    from langchain_core.messages.utils import count_tokens_approximately

    messages = []
    for message in history:
        texts = [block for block in message["content"] if block["type"] == "text"]
        others = [block for block in message["content"] if block["type"] != "text"]
        if message["role"] == "assistant":
            calls = [{"id": b["id"], "name": b["name"], "args": b["input"]} for b in others]
            messages.append(AIMessage(texts, tool_calls=calls))
        else:
            messages += [ToolMessage(b["content"], tool_call_id=b["tool_use_id"]) for b in others]
            messages += [HumanMessage(texts)] if texts else []
    ClearToolUsesEdit(trigger=0, **settings).apply(
        messages, count_tokens=count_tokens_approximately
    )

    def as_anthropic(message):
        if isinstance(message, ToolMessage):
            result = {"type": "tool_result", "tool_use_id": message.tool_call_id}
            return {"role": "user", "content": [result | {"content": message.content}]}
        calls = [
            {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}
            for call in getattr(message, "tool_calls", ())
        ]
        role = "assistant" if isinstance(message, AIMessage) else "user"
        return {"role": role, "content": [*message.content, *calls]}

    return list(map(as_anthropic, messages))


# A cut is a moment of compaction, so a peer's trigger counts as passed.
SETTINGS = {
    ("cozempic", "standard (default)"): partial(cozempic, prescription="standard"),
    ("cozempic", "aggressive"): partial(cozempic, prescription="aggressive"),
    ("cliffcompaction", "default"): cliff,
    # The last step of its own escalation that does not cut to a given size.
    ("cliffcompaction", "escalated"): partial(cliff, keep_recent=1, thought_max_chars=300),
    ("headroom-ai", "default"): headroom,
    ("headroom-ai", "agent-90"): partial(headroom, savings_profile="agent-90"),
    ("langchain", "keep=10"): partial(langchain, keep=10),
    ("langchain", "keep=3 (default)"): langchain,
    ("langchain", "keep=3, inputs too"): partial(langchain, clear_tool_inputs=True),
}


def main():
    for line in sys.stdin:
        history = json.loads(line)
        with redirect_stdout(sys.stderr):
            outputs = {
                f"{package} {version(package)}, {setting}": run(deepcopy(history))
                for (package, setting), run in SETTINGS.items()
            }
        print(json.dumps(outputs), flush=True)


if __name__ == "__main__":
    main()
