"""Compare compactors at equal size, and say where in the history each missed need stood.

Equal size is all prose, and a share of the tool traffic's bytes.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import Literal, NamedTuple

from jevfold.core.agents.tools import action_of, target_key
from jevfold.replay.needs import KINDS, Cut
from jevfold.replay.text import Block, Message, all_blocks, bytes_in, plain, size_of, text_of

# Takes a history, which it must not change, and a level from 0 to 1: higher keeps more.
Policy = Callable[[list[Message], float], list[Message]]

SEARCH_STEPS = 9
CLOSE_ENOUGH = 0.97
_AIM = (1 + CLOSE_ENOUGH) / 2  # where bisection lands on average


class Mark(NamedTuple):
    """An outcome without its texts: the percentage kept of each kind that the cut needs."""

    kept: dict[str, float]
    fits: bool


@dataclass(frozen=True)
class Outcome:
    """One compactor on one cut. With no output that fits, it keeps nothing."""

    cut: Cut
    fits: bool
    missed: dict[str, list[str]]

    @property
    def kept(self) -> dict[str, float]:
        return {
            kind: 100 - 100 * len(self.missed[kind]) / len(needs)
            for kind, needs in self.cut.needs.items()
            if needs
        }

    @property
    def mark(self) -> Mark:
        return Mark(self.kept, self.fits)


@dataclass(frozen=True)
class Score:
    """Percentages kept, averaged over the cuts that have needs of each kind."""

    kept: dict[str, float]
    misfits: int

    @property
    def missed(self) -> float | None:
        """100 less the mean of the kinds; None if no cut had a need."""
        return 100 - fmean(self.kept.values()) if self.kept else None


def score(compactor: Policy, cases: Iterable[Cut], budget: float) -> Score:
    return summarise(outcome(compactor, cut, budget) for cut in cases)


def outcome(compactor: Policy, cut: Cut, budget: float) -> Outcome:
    output = best_fit(compactor, cut.history, budget)
    return Outcome(cut, output is not None, cut.missed(output or []))


def summarise(outcomes: Iterable[Outcome | Mark]) -> Score:
    shares: dict[str, list[float]] = {kind: [] for kind in KINDS}
    misfits = 0
    for one in outcomes:
        misfits += not one.fits
        for kind, share in one.kept.items():
            shares[kind].append(share)
    return Score({kind: fmean(found) for kind, found in shares.items() if found}, misfits)


def best_fit(
    compactor: Policy, history: list[Message], budget: float, *, proportional: bool = False
) -> list[Message] | None:
    """The compactor's largest output that keeps all prose and fits the budget, if it has one.

    If its size is about `proportional` to its level, aiming takes fewer steps than bisection.
    """
    said = _prose(history)
    allowed = budget * _spent(said, history)
    low, high, best = 0.0, 1.0, None
    aimed = budget if proportional else 0.0
    for _ in range(SEARCH_STEPS):
        level = aimed if low < aimed < high else (low + high) / 2
        output = compactor(history, level)
        if not _keeps_prose(said, output):
            low = level
            continue
        used = _spent(said, output)
        if proportional:
            aimed = level * _AIM * allowed / max(used, 1)
        if used > allowed:
            high = level
            continue
        low, best = level, output
        if used >= CLOSE_ENOUGH * allowed:
            break
    return best


def spent(history: list[Message], compacted: list[Message]) -> int:
    """Bytes used. Prose that stays whole is free, so cutting it buys no room."""
    return _spent(_prose(history), compacted)


def _prose(messages: list[Message]) -> list[str]:
    return [text_of(block) for block in all_blocks(messages) if block["type"] == "text"]


def _keeps_prose(said: list[str], compacted: list[Message]) -> bool:
    """In whichever block, since remarks move into logs."""
    joined = "\0".join(map(text_of, all_blocks(compacted)))
    return all(text.strip() in joined for text in said)


def _spent(said: list[str], compacted: list[Message]) -> int:
    tools = sum(size_of(block) for block in all_blocks(compacted) if block["type"] != "text")
    after, before = ("".join(map(str.strip, texts)) for texts in (_prose(compacted), said))
    return tools + bytes_in(after) - bytes_in(before)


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
