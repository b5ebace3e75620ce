"""Say where each missed need stood in the history, and what became of that place."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal, NamedTuple

from jevfold.core.agents.tools import action_of, target_key
from jevfold.replay.measure import Outcome
from jevfold.replay.text import Block, Message, all_blocks, plain, text_of


class Miss(NamedTuple):
    """A need, and the newest block that held it."""

    kind: str
    text: str
    tool: str
    """Empty for prose."""
    target: str
    part: Literal["input", "result", "prose"]
    call_id: str
    line: int
    """Counted from the start of that part."""
    calls_ago: int
    fate: Literal["folded", "dropped"]


def locate(outcome: Outcome, output: list[Message]) -> Iterator[Miss]:
    history = [(b, text) for b in all_blocks(outcome.cut.history) if (text := plain(text_of(b)))]
    whole = "\n".join(text for _, text in history)
    starts = list(accumulate((len(text) + 1 for _, text in history), initial=0))
    calls = {b["id"]: b for b in all_blocks(outcome.cut.history) if b["type"] == "tool_use"}
    ages = {id: age for age, id in enumerate(reversed(calls), 1)}
    left = {block["id"] for block in all_blocks(output) if block["type"] == "tool_use"}
    for kind, needs in outcome.missed.items():
        for need in needs:
            position = max(whole.rfind(need), 0)
            at = bisect_right(starts, position) - 1
            block = history[at][0]
            line = _line_number(block, whole.count("\n", starts[at], position))
            if block["type"] == "text":  # only an output that does not fit loses prose
                yield Miss(kind, need, "", "", "prose", "", line, 0, "dropped")
                continue
            id = block.get("tool_use_id") or block["id"]
            tool, arguments = calls[id]["name"], calls[id]["input"]
            action = action_of(tool, arguments)
            key = target_key(action.kind, arguments)
            yield Miss(
                kind,
                need,
                tool,
                arguments[key] if key else action.label,
                "input" if block["type"] == "tool_use" else "result",
                id,
                line,
                ages[id],
                "folded" if id in left else "dropped",
            )


def _line_number(block: Block, plain_lines_before: int) -> int:
    numbers = [n for n, line in enumerate(text_of(block).split("\n"), 1) if plain(line)]
    return numbers[plain_lines_before]
