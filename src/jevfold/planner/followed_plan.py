"""Find the plan or specification that the user told the agent to follow."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from jevfold.core.agents.tools import ToolKind
from jevfold.core.history import History, Unit
from jevfold.core.ranking import Span

_DOCUMENT = re.compile(r"[\w.-]{1,100}\.(?:mdx?|txt|rst|adoc)\b")
_PLAN_WORDS = re.compile(
    r"\b(?:follow|implement|execute|according to|carry out|work through)|plan|spec|prd", re.I
)
_WORDS_AROUND = 100
_PROMPT_CHARS = 4000
_IN_USE_PROMPTS = 8
_HEADING = re.compile(rb"#{1,4} ")
_HALF_WORTH_RANK = 20


def followed_plan(history: History, ranked: Sequence[Span]) -> Iterator[Span]:
    """Its newest whole copy, section by section. It counts for a few prompts after it was named."""
    copies: dict[str, Unit] = {}
    for unit in history.calls:
        if unit.tool_kind in (ToolKind.READ, ToolKind.WRITE) and not unit.failed:
            name = re.split(r"[/\\]", unit.path)[-1]
            # A later look at a few of its lines is no copy.
            if name not in copies or 2 * history.size_unfolded(unit) > history.size_unfolded(
                copies[name]
            ):
                copies[name] = unit
    prompts = [unit for unit in history.units if unit.kind == "typed"][-_IN_USE_PROMPTS:]
    for prompt in reversed(prompts):
        text = history.pieces[prompt.pieces.start].text[:_PROMPT_CHARS]
        for found in _DOCUMENT.finditer(text):
            around = max(0, found.start() - _WORDS_AROUND), found.end() + _WORDS_AROUND
            if found[0] in copies and _PLAN_WORDS.search(text, *around):
                opening, *rest = _sections(history, copies[found[0]], f"the plan in {found[0]}")
                yield opening
                yield from _most_wanted_first(history, rest, ranked)
                return


def _sections(history: History, unit: Unit, reason: str) -> Iterator[Span]:
    rows = history.rows
    text = history.rows_of(max(unit.pieces, key=history.piece_tokens.__getitem__))
    headings = [row for row in text[1:] if _HEADING.match(rows.data, rows.body[row])]
    breaks = headings or [row for row in text[1:] if not rows.length[row - 1]]
    for start, end in pairwise([text.start, *breaks, text.stop]):
        yield Span(start, end, reason)


def _most_wanted_first(
    history: History, sections: list[Span], ranked: Sequence[Span]
) -> list[Span]:
    """The top of a long plan is soon done. The judge can tell which steps are in hand."""
    tokens, worth = history.rows.weight + 1, np.zeros(len(history.rows))
    for rank, span in enumerate(ranked):
        worth[span.start : span.end] += 1 / (_HALF_WORTH_RANK + rank)
    worth *= tokens
    return sorted(
        sections, key=lambda s: -worth[s.start : s.end].sum() / tokens[s.start : s.end].sum()
    )
