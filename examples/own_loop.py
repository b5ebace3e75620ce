"""An agent loop of your own, in Anthropic's format. Run: python examples/own_loop.py"""

from scripted import PROMPTS, next_step, read_log, show

import jevfold

compactor = jevfold.Compactor(
    window_tokens=24_000, archive=jevfold.MemoryArchive(), on_compaction=show
)


def model(messages, tools):
    """Stands for `client.messages.create(...).content`."""
    step = next_step(str(messages[-1]["content"]))
    if isinstance(step, str):
        return [{"type": "text", "text": step}]
    id = f"call_{len(history)}"
    return [{"type": "tool_use", "id": id, "name": step.tool, "input": step.arguments}]


def run(call):
    return {"type": "tool_result", "tool_use_id": call["id"], "content": read_log(**call["input"])}


history = []
for prompt in PROMPTS:
    content = prompt
    while content:
        history.append({"role": "user", "content": content})
        reply = model(compactor.prepare(history, "orders"), [compactor.recall_tool("anthropic")])
        history.append({"role": "assistant", "content": reply})
        calls = [block for block in reply if block["type"] == "tool_use"]
        content = [compactor.answer(call, "orders") or run(call) for call in calls]
print(reply[0]["text"])
