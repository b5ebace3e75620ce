"""Simple policies to beat. Each takes a history and a level: higher keeps more."""

import re
from collections.abc import Callable

from jevfold.replay.text import Block, Message, all_blocks, blocks, is_read, size_of, text_of

CLEARED = "[cleared]"
LINE_NUMBERS = re.compile(r"^ *\d+[→\t]", re.MULTILINE)
PACKED_OUTPUT_CHARS = 400


def _rewrite(history: list[Message], change: Callable[[Block], Block | None]) -> list[Message]:
    return [
        {**message, "content": [new for b in blocks(message) if (new := change(b))]}
        for message in history
    ]


def _call_id(block: Block) -> str | None:
    return block.get("tool_use_id", block.get("id"))


def _newest_calls(history: list[Message], share: float) -> set[str | None]:
    ids = [block["id"] for block in all_blocks(history) if block["type"] == "tool_use"]
    return {None, *ids[len(ids) - round(share * len(ids)) :]}


def newest_first(history: list[Message], level: float) -> list[Message]:
    """Keep all prose and the newest calls whole; delete the other calls."""
    newest = _newest_calls(history, level)
    return _rewrite(history, lambda block: block if _call_id(block) in newest else None)


def clear_results(history: list[Message], level: float) -> list[Message]:
    """Observation masking: clear results, oldest first; only then delete the oldest calls."""
    whole = _newest_calls(history, max(0.0, 2 * level - 1))

    def clear(block: Block) -> Block:
        stale = block["type"] == "tool_result" and _call_id(block) not in whole
        return {**block, "content": CLEARED} if stale else block

    return _rewrite(newest_first(history, min(1.0, 2 * level)), clear)


def head_and_tail(history: list[Message], level: float) -> list[Message]:
    """Cut every result and every input value to the same length: 70% head, 30% tail."""
    limit = round(60 * 400 ** max(0.0, 2 * level - 1))

    def clip(text: str) -> str:
        head = limit * 7 // 10
        return text if len(text) <= limit else f"{text[:head]}\n…\n{text[head - limit :]}"

    def shorten(block: Block) -> Block:
        if block["type"] == "tool_result":
            return {**block, "content": clip(text_of(block))}
        if block["type"] == "tool_use":
            values = {k: clip(v) if isinstance(v, str) else v for k, v in block["input"].items()}
            return {**block, "input": values}
        return block

    return _rewrite(newest_first(history, min(1.0, 2 * level)), shorten)


def packed(history: list[Message], level: float) -> list[Message]:
    """Newest calls first, skipping what does not fit; no line numbers; only Reads stay long."""
    traffic = [block for block in all_blocks(history) if block["type"] != "text"]
    results = {b["tool_use_id"]: b for b in traffic if b["type"] == "tool_result"}
    room = level * sum(map(size_of, traffic))
    kept: dict[tuple[str | None, str], Block] = {}
    for call in reversed([block for block in traffic if block["type"] == "tool_use"]):
        text = LINE_NUMBERS.sub("", text_of(results[call["id"]]))
        if not is_read(call):
            text = text[:PACKED_OUTPUT_CHARS]
        result = {**results[call["id"]], "content": text}
        if (cost := size_of(call) + size_of(result)) <= room:
            room -= cost
            kept |= {(call["id"], block["type"]): block for block in (call, result)}
    return _rewrite(
        history, lambda b: b if b["type"] == "text" else kept.get((_call_id(b), b["type"]))
    )


# The strongest simple rule known to us. No peer ships it; it shows what fitting really adds.
CONTROL = {"packed": packed}

# The policies in use today.
BASELINES = {
    "newest-first": newest_first,
    "clear-results": clear_results,
    "head-and-tail": head_and_tail,
}
