"""Grow one conversation and compact it, round after round, in a fixed window.

    python benchmarks/rounds.py FOLDER [--rounds 50] [--svg docs/rounds.svg]

The Claude Code transcripts under FOLDER are put end to end. The history grows until it fills the
window but for a reserve, and is then compacted to the target. Prints a Markdown table, and exits
with 1 if a promise was broken in any round.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import jevfold
from jevfold import files
from jevfold.core.options import Options
from jevfold.core.view import Edits
from jevfold.formats.recognition import view_of
from jevfold.session import engine

WINDOW, RESERVE, TARGET = 200_000, 33_000, 80_000
TYPED_SHARE = 0.2  # of the target, which typed words can always count on
PASTE = 1500  # tokens past which a prompt may lose its middle, and is not counted
NOTES = 50  # for a second note, and for ids that cost more than others


class Round(NamedTuple):
    seen: int
    """The tokens of the conversation so far, had nothing been compacted."""
    before: int
    after: int
    typed: int
    other_prose: int
    traffic: int
    needed_for_typed: int
    """Every prompt so far, the calls that hold the user's answers, and those that cannot leave."""
    prompts: int
    prompts_whole: int
    first_recalled: bool


def exchanges(folder):
    """Runs of messages that end with the user's turn, so that every call has its result."""
    paths = sorted(path for path in Path(folder).rglob("*.jsonl*") if path.is_file())
    for number, path in enumerate(paths):
        try:
            document = files.convert(files.load(path), "anthropic")
        except jevfold.JevfoldError as error:
            print(f"passed over: {error}", file=sys.stderr)
            continue
        text = document.render(document.view.apply(Edits())).decode()
        run = []
        for message in json.loads(text.replace('"toolu_', f'"toolu_{number}_')):
            if run and (run[-1]["role"], message["role"]) == ("user", "assistant"):
                yield run
                run = []
            run.append(message)


def play(runs, archive, rounds, full=WINDOW - RESERVE, target=TARGET, keep_prose=False):
    settings = jevfold.Settings(keep_prose=keep_prose)

    def compact(messages, target):
        return jevfold.compact(messages, target, None, "rounds", archive, settings=settings)

    history, prompts, first, size, seen, typed_so_far = [], [], None, 0, 0, 0
    for run in runs:
        measured = compact(run, 10**9)
        typed = [d for d in measured.decisions if d.kind == "typed"]
        prompts += [d.excerpts[0].original for d in typed if d.tokens_before <= PASTE]
        typed_so_far += sum(d.tokens_before for d in typed)
        history += run
        size, seen = size + measured.stats.tokens_before, seen + measured.stats.tokens_before
        if size < full:
            continue
        least = engine.plan(view_of(history), Options(1), archive, "rounds").stats
        result = compact(history, target)
        history, stats, size = result.messages, result.stats, result.stats.tokens_after
        kept = compact(history, 10**9).decisions
        in_view = {e.shown for d in kept if d.kind == "typed" for e in d.excerpts}
        first = first or {
            e.id: e.original for d in result.decisions for e in d.excerpts if e.id and e.original
        }
        recalled = archive.get("rounds", first)
        typed_after = sum(d.tokens_after for d in kept if d.kind == "typed")
        yield Round(
            seen,
            stats.tokens_before,
            size,
            typed_after,
            size - typed_after - stats.tool_tokens_after,
            stats.tool_tokens_after,
            typed_so_far + least.tool_tokens_after + NOTES,
            len(prompts),
            sum(prompt in in_view for prompt in prompts),
            {id: original.text for id, original in recalled.items()} == first,
        )
        if (rounds := rounds - 1) == 0:
            return


def faults(rounds, target=TARGET, typed_share=TYPED_SHARE):
    for number, round in enumerate(rounds, 1):
        if round.after > target:
            yield f"round {number} passed the target"
        if round.needed_for_typed <= typed_share * target and round.prompts_whole < round.prompts:
            yield f"round {number} cut typed text that would have fitted"
        if not round.first_recalled:
            yield f"round {number} cannot recall the first round's originals"


def table(rounds):
    yield "| Round | Seen | Before | After | Typed | Other prose | Tool traffic | Prompts whole |"
    yield "|---" * 8 + "|"
    for number, r in enumerate(rounds, 1):
        if number in (1, 2, 5, len(rounds)) or number % 10 == 0:
            sizes = " | ".join(f"{tokens:,}" for tokens in r[:6])
            yield f"| {number} | {sizes} | {r.prompts_whole} of {r.prompts} |"


def chart(rounds):
    """Each round's size before compaction, and what the size after it is made of."""
    left, width, top, height = 44, 480, 14, 200
    step = width / len(rounds)

    def y(tokens):
        return round(top + height * (1 - tokens / WINDOW), 1)

    def text(x, y, words, anchor="start", colour="#333"):
        return (
            f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'
        )

    layers = [
        ("before", "#d9dde3", lambda r: r.before),
        ("tool traffic", "#e69f00", lambda r: r.after),
        ("other prose", "#56b4e9", lambda r: r.typed + r.other_prose),
        ("typed", "#0b4f8a", lambda r: r.typed),
    ]
    yield '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 250" font-family="sans-serif"'
    yield ' font-size="12"><title>Tokens before and after each compaction</title>'
    yield '<rect width="640" height="250" fill="#fff"/>'
    for place, (name, colour, size) in enumerate(layers):
        steps = "".join(f"V{y(size(r))}h{step:.2f}" for r in rounds)
        yield f'<path d="M{left} {y(0)}{steps}V{y(0)}z" fill="{colour}"/>'
        yield f'<rect x="536" y="{130 + 20 * place}" width="12" height="12" fill="{colour}"/>'
        yield text(553, 140 + 20 * place, name)
    for tokens, name in ((WINDOW, "window"), (TARGET, "target")):
        yield f'<path d="M{left} {y(tokens)}h{width}" stroke="#333" stroke-dasharray="4 3"/>'
        yield text(left - 6, y(tokens) + 4, f"{tokens // 1000}k", "end")
        yield text(left + width - 4, y(tokens) + (14 if tokens == WINDOW else -5), name, "end")
    for number in (1, *range(10, len(rounds) + 1, 10)):
        yield text(left + (number - 0.5) * step, y(0) + 15, number, "middle")
    yield text(left + width / 2, y(0) + 31, "round", "middle") + "</svg>"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--svg", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rounds = list(play(exchanges(args.folder), jevfold.SqliteArchive(folder), args.rounds))
    broken = list(faults(rounds))
    if len(rounds) < args.rounds:
        broken.append(f"the transcripts were enough for {len(rounds)} rounds only")
    if rounds:
        print("\n".join(table(rounds)))
        print(f"\nAfter: {min(r.after for r in rounds):,} to {max(r.after for r in rounds):,}")
        fitting = sum(r.needed_for_typed <= TARGET for r in rounds)
        print(f"All that was typed fits the target in the first {fitting} rounds")
        if args.svg:
            args.svg.write_text("\n".join(chart(rounds)) + "\n")
    sys.exit("\n".join(broken) or 0)


if __name__ == "__main__":
    main()
