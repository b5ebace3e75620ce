"""A 300-turn agent loop: what a turn costs, and what the prompt cache writes and reads.

    python benchmarks/agent_loop.py [--turns 300]

It needs the langchain and pydantic-ai extras. A turn is one request to the model. The agent reads
the source of Python's standard library, and the user speaks every sixth turn. Times are CPU time;
the floor is `json.dumps` of the same request, which every client does anyway.

No API is called. The cache is simulated by Anthropic's documented rules: a request writes an entry
at its last block, and reads the longest entry that an earlier one wrote within the 20 blocks before
that. Nothing expires. "Ideal" reads all that a request shares with any earlier one, which no
placement of breakpoints can beat. Tokens are jevfold's estimate, of the messages alone.
"""

import argparse
import gc
import json
import random
import re
import statistics
import sysconfig
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, ModelRequest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic_ai import messages as pydantic

import jevfold
from jevfold.core.units import CALL_TOKENS
from jevfold.frameworks import bridge, langchain, pydantic_ai
from jevfold.settings import Settings

LOOKBACK_BLOCKS = 20
LEAST_CACHED_TOKENS = 1024
WRITE_PRICE, READ_PRICE = 1.25, 0.1
TURNS_PER_PROMPT = 6
TIMED_SIZES = range(135_000, 165_000)

estimate = cache(jevfold.estimate_tokens)


def steps(turns: int) -> Iterator[tuple[str, dict[str, str] | None, str]]:
    """What the model says, the arguments of its call if it makes one, and what comes back."""
    chance, folder = random.Random(1), Path(sysconfig.get_path("stdlib"))
    files = [path for path in sorted(folder.glob("*.py")) if path.stat().st_size > 20_000]
    names = ["the first module"]
    for turn in range(1, turns):
        if turn % TURNS_PER_PROMPT == 0:
            yield "That part is clear now.", None, f"Go on, and compare {chance.choice(names)}."
            continue
        path = chance.choice(files)
        lines = path.read_text(encoding="utf-8").split("\n")
        first = chance.randrange(len(lines) - 200)
        shown = list(enumerate(lines, 1))[first : first + chance.randrange(40, 300)]
        text = "\n".join(f"{number}\t{line}" for number, line in shown)
        names += re.findall(r"def (\w+_\w+)", text)[:1]
        yield f"Next I will read {path.name}.", {"file_path": path.name}, text


def histories(turns: int) -> dict[str, list[Any]]:
    """The same conversation in three forms. Turn `n` sends the first `2n + 1` messages."""
    task = "Survey the standard library."
    own: list[Any] = [{"role": "user", "content": task}]
    chain: list[Any] = [HumanMessage(task)]
    typed: list[Any] = [pydantic.ModelRequest([pydantic.UserPromptPart(task)])]
    for number, (said, arguments, back) in enumerate(steps(turns)):
        id, text = f"call_{number}", {"type": "text", "text": said}
        if arguments is None:
            own += [{"role": "assistant", "content": [text]}, {"role": "user", "content": back}]
            chain += [AIMessage(said), HumanMessage(back)]
            parts, answer = [], pydantic.UserPromptPart(back)
        else:
            call = {"type": "tool_use", "id": id, "name": "Read", "input": arguments}
            result = {"type": "tool_result", "tool_use_id": id, "content": back}
            own.append({"role": "assistant", "content": [text, call]})
            own.append({"role": "user", "content": [result]})
            chain.append(
                AIMessage(said, tool_calls=[{"id": id, "name": "Read", "args": arguments}])
            )
            chain.append(ToolMessage(back, tool_call_id=id))
            parts = [pydantic.ToolCallPart("Read", arguments, id)]
            answer = pydantic.ToolReturnPart("Read", back, id)
        typed.append(pydantic.ModelResponse([pydantic.TextPart(said), *parts]))
        typed.append(pydantic.ModelRequest([answer]))
    return {"own": own, "langchain": chain, "pydantic": typed}


def blocks_of(messages: list[Any]) -> list[tuple[str, int]]:
    """Each block of a LangChain request, with its tokens."""
    found = []
    for message in messages:
        content = message.content
        texts = [content] if isinstance(content, str) else [item["text"] for item in content]
        found += [(text, estimate(text)) for text in texts if text]
        for call in getattr(message, "tool_calls", ()):
            found.append((str(call), CALL_TOKENS + estimate(json.dumps(call["args"]))))
    return found


def simulate_cache(name: str, requests: list[list[tuple[str, int]]]) -> None:
    entries, seen, last = set(), set(), None
    total = largest = read = ideally_read = rewrites = 0
    for blocks in requests:
        prefixes = list(accumulate(blocks, lambda before, block: hash((before, block)), initial=0))
        sizes = dict(zip(prefixes, accumulate((n for _, n in blocks), initial=0), strict=True))
        size = sizes[prefixes[-1]]
        read += max((sizes[p] for p in prefixes[-LOOKBACK_BLOCKS:] if p in entries), default=0)
        ideally_read += max((sizes[p] for p in prefixes if p in seen), default=0)
        rewrites += last is not None and last not in sizes
        total, largest, last = total + size, max(largest, size), prefixes[-1]
        seen.update(prefixes)
        if size >= LEAST_CACHED_TOKENS:
            entries.add(last)
    cells = [f"{rewrites}", f"{total / len(requests) / 1e3:.0f}k", f"{largest / 1e3:.0f}k"]
    for hits in (read, ideally_read):
        price = WRITE_PRICE * (total - hits) + READ_PRICE * hits
        cells.append(" / ".join(f"{tokens / 1e6:.2f}" for tokens in (total - hits, hits, price)))
    print(f"| {name} | {' | '.join(cells)} |")


def timed(run: Callable[[], Any]) -> tuple[Any, float]:
    gc.freeze()  # or a turn would pay for scanning all that this benchmark has kept
    start = time.process_time()
    return run(), 1000 * (time.process_time() - start)


def edited_by_langchain(middleware: ContextEditingMiddleware, messages: list[Any]) -> list[Any]:
    request = ModelRequest(model=None, messages=messages)
    return middleware.wrap_model_call(request, lambda edited: edited.messages)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--turns", type=int, default=300)
    turns = parser.parse_args().turns
    whole, times, sent = histories(turns), defaultdict(list), defaultdict(list)
    compactions: list[jevfold.Compaction] = []
    editing = {
        "LangChain, default (trigger 100k)": ContextEditingMiddleware(),
        "LangChain, trigger 150k": ContextEditingMiddleware(edits=[ClearToolUsesEdit(150_000)]),
    }
    with tempfile.TemporaryDirectory() as folder:
        new = partial(jevfold.Compactor, archive=folder, settings=Settings())
        compactor, early = new(on_compaction=compactions.append), new(trigger_tokens=60_000)

        def bridged(using: jevfold.Compactor, history: list[Any], name: str, form: Any) -> Any:
            return bridge.prepared(using, history, name, form.ADAPTER)

        for turn in range(turns):
            own, chain, typed = (history[: 2 * turn + 1] for history in whole.values())
            parsed, before = json.loads(json.dumps(own)), len(compactions)
            request, spent = timed(partial(compactor.prepare, own, "own"))
            _, spent_parsed = timed(partial(compactor.prepare, parsed, "parsed"))
            folded, spent_chain = timed(partial(bridged, compactor, chain, "chain", langchain))
            _, spent_typed = timed(partial(bridged, compactor, typed, "typed", pydantic_ai))
            sent["jevfold, default (trigger 150k)"].append(blocks := blocks_of(folded))
            sent["jevfold, trigger 60k"].append(
                blocks_of(bridged(early, chain, "early", langchain))
            )
            for name, middleware in editing.items():
                edited, spent_editing = timed(partial(edited_by_langchain, middleware, chain))
                sent[name].append(blocks_of(edited))
            if any(done.conversation == "own" for done in compactions[before:]):
                times["A turn that compacts"].append(spent)
            if len(compactions) > before or sum(n for _, n in blocks) not in TIMED_SIZES:
                continue
            times["A turn between compactions"].append(spent)
            if turn % TURNS_PER_PROMPT == 0:
                times["... of those, a prompt that names an earlier function"].append(spent)
            times["... with the history parsed from JSON anew"].append(spent_parsed)
            times["... from LangChain's messages"].append(spent_chain)
            times["... from Pydantic AI's messages"].append(spent_typed)
            times["The first turn after a restart"].append(
                timed(partial(new().prepare, own, "own"))[1]
            )
            times["LangChain's context editing"].append(spent_editing)
            times["The floor"].append(timed(partial(json.dumps, request))[1])

    rounds = sum(done.conversation == "chain" for done in compactions)
    size = sum(tokens for _, tokens in blocks_of(whole["langchain"]))
    print(f"{turns} turns, {size:,} tokens of history, {rounds} compactions by default\n")
    print("| Request of about 150k tokens | Turns | Median, ms | Slowest, ms |\n|---|---|---|---|")
    for name, found in times.items():
        print(f"| {name} | {len(found)} | {statistics.median(found):.1f} | {max(found):.1f} |")
    print("\nSimulated cache, in millions of tokens: written / read / priced as plain input\n")
    print("| | Prefix changes | Mean request | Largest | One breakpoint | Ideal |")
    print("|---|---|---|---|---|---|")
    for name, requests in sent.items():
        simulate_cache(name, requests)


if __name__ == "__main__":
    main()
