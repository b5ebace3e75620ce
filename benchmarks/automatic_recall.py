"""Replay automatic recall on recorded conversations: how often it fires, and how often it helps.

    python benchmarks/automatic_recall.py FOLDER [--every N] [--tokens 50000]

Each conversation is compacted with the default settings whenever its tool traffic has grown by
`--tokens`. After that, each typed prompt and each failing call is put to automatic recall.

The recorded agent never saw a quote, so use is judged in hindsight, over its next 20 calls. A quote
is *used* if the agent writes one of its names or lines that was neither in view nor in the prompt
or failure, before any result shows it. It is *fetched* if a result shows one of its lines first.
The control is as many lines from a random place in the same archive.
"""

import argparse
import random
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import jevfold
from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.view import Voice
from jevfold.replay.history import read_stretches
from jevfold.replay.text import all_blocks, blocks, lines_in, names_in, plain, text_of
from jevfold.session import auto_recall

CALLS_AHEAD = 20
CONVERSATION = "replayed"
_QUOTE = re.compile(r"^(`{3,})\n[^\n]*\n(.*?)\n\1$", re.MULTILINE | re.DOTALL)


def triggers(message: dict, calls: dict[str, dict]) -> Iterator[tuple[str, str, str | None]]:
    """Each with its kind, its text and the call that it is about, as the plugin has them."""
    for block in blocks(message) if message["role"] == "user" else ():
        if block["type"] == "text" and voice_of_user_text(block["text"]) is Voice.TYPED:
            yield "prompts", block["text"], None
        elif block.get("is_error") and (call := calls.get(block["tool_use_id"])):
            text = auto_recall.about_failure(text_of(block), call["input"])
            yield "failing calls", text, call["id"]


def fate(quote: str, known: str, future: list[dict]) -> str:
    lines = {line for line in lines_in(plain(quote)) if line not in known}
    names = {name for name in names_in(quote) if name not in known}
    calls, is_fetched = 0, False
    for message in future:
        for block in blocks(message):
            text = text_of(block)
            held = {string for string in lines | names if string in text}
            if message["role"] == "assistant" and held & (lines | names_in(text)):
                return "fetched" if is_fetched else "used"
            is_fetched |= block["type"] == "tool_result" and bool(held & lines)
            if message["role"] != "assistant":
                names -= held
            calls += block["type"] == "tool_use"
        if is_fetched or calls > CALLS_AHEAD:
            break
    return "fetched" if is_fetched else "unused"


def random_lines(archive: jevfold.MemoryArchive, like: list[str], chance: random.Random) -> str:
    ids = [entry.id for entry in archive.contents(CONVERSATION) if entry.kind == "result"]
    passages = []
    for quote in like if ids else ():
        (original,) = archive.get(CONVERSATION, [chance.choice(ids)]).values()
        lines = original.text.split("\n")
        start = chance.randrange(len(lines))
        passages += [line[:160] for line in lines[start : start + quote.count("\n") + 1]]
    return "\n".join(passages)


def replay(messages: list[dict], step: int, counts: dict[str, Counter], sizes: list[int]) -> bool:
    archive, chance = jevfold.MemoryArchive(), random.Random(0)
    calls = {block["id"]: block for block in all_blocks(messages) if block["type"] == "tool_use"}
    view: list[dict] = []
    offered: set[str] = set()
    grown, is_compacted = 0, False
    for at, message in enumerate(messages):
        for kind, text, call in triggers(message, calls) if is_compacted else ():
            shown = (b for b in all_blocks(view) if not call or b.get("id") != call)
            in_view = "\n".join(map(text_of, shown))
            counts[kind]["all"] += 1
            if found := auto_recall.suggest(archive, CONVERSATION, text, in_view, offered):
                offered.update(found.keys)
                sizes.append(jevfold.estimate_tokens(found.text))
                quotes = [quote for _, quote in _QUOTE.findall(found.text)]
                after = (f"{in_view}\n{text}", messages[at + 1 :])
                control = fate(random_lines(archive, quotes, chance), *after)
                counts[kind].update(["fired", fate("\n".join(quotes), *after), f"random {control}"])
        view.append(message)
        traffic = (block for block in blocks(message) if block["type"].startswith("tool_"))
        grown += sum(jevfold.estimate_tokens(text_of(block)) for block in traffic)
        if grown > step and message["role"] == "user":
            view = jevfold.compact(view, conversation=CONVERSATION, archive=archive).messages
            grown, is_compacted = 0, True
    return is_compacted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth file")
    parser.add_argument("--tokens", type=int, default=50_000)
    args = parser.parse_args()
    counts: dict[str, Counter] = defaultdict(Counter)
    sizes: list[int] = []
    stretches = read_stretches(*sorted(args.folder.rglob("*.jsonl*"))[:: args.every])
    compacted = sum(replay(stretch.messages, args.tokens, counts, sizes) for stretch in stretches)
    print(f"{compacted} conversations were long enough to compact.")
    for kind, count in counts.items():
        print(f"{count['all']} {kind}: fired on {count['fired']}")
        for outcome in ("used", "fetched"):
            print(f"  {outcome}: {count[outcome]} (random lines: {count[f'random {outcome}']})")
    if sizes:
        print(f"Tokens added: median {statistics.median(sizes):.0f}, at most {max(sizes)}.")


if __name__ == "__main__":
    main()
