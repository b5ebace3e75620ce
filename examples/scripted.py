"""A tool and a stand-in for a model, so that the examples need no key and no network."""

import re
from typing import NamedTuple

DAYS = range(1, 9)
PROMPTS = [*(f"Read the log of day {day}." for day in DAYS), "Which host took order 1150?"]


class Call(NamedTuple):
    tool: str
    arguments: dict[str, object]


def read_log(day: int) -> str:
    """Read one day's order log."""
    orders = range(day * 1000, day * 1000 + 300)
    return "\n".join(f"order {order} was taken by host web{order % 7}" for order in orders)


def next_step(newest: str) -> Call | str:
    """What the model does after the newest prompt or tool result: make a call, or answer."""
    if asked := re.search(r"log of day (\d+)", newest):
        return Call("read_log", {"day": int(asked[1])})
    if "Which host" in newest:
        return Call("recall", {"query": "order 1150"})
    found = re.search(r"order 1150 was taken by host \w+", newest)
    return f"From the archive: {found[0]}." if found and "id " in newest else "I have read it."


def show(compaction) -> None:
    stats = compaction.stats
    print(f"Compacted {stats.tokens_before:,} tokens to {stats.tokens_after:,}.")
