"""Which stretches of a unit's originals the model will see, and where in its view they stand."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from jevfold.core.markers import BULLET
from jevfold.core.plan import Excerpt
from jevfold.report import UnitView

# What an entry adds around the words that it quotes from a call.
_WORDING = re.compile(rf"^{BULLET}\S+|^=> |^- \[\w+\] |\[jevfold [^\]]*\]|…| # | — ")
_WORD = re.compile(r"[^\s=]{3,}")


class Stretch(NamedTuple):
    start: int
    end: int
    seen: int
    """Which of the unit's `seen_texts` shows it."""
    seen_start: int
    why: Sequence[str] = ()


def stretches_of(unit: UnitView) -> list[list[Stretch]]:
    """For each original, in order and without overlap."""
    excerpts, texts = unit.decision.excerpts, [text or "" for _, text in unit.seen_texts]
    found: list[list[Stretch]] = [[] for _ in excerpts]
    unexplained = unit.decision.note  # passages are blanked out of it as they are placed
    for at, excerpt in enumerate(excerpts):
        if not excerpt.shown.strip():
            continue
        seen, start = _place(excerpt.shown.strip(), texts, at)
        if excerpt.kept:
            why = unit.explanation.passages[at]
            for passage, size in _passages(excerpt, why, seen, start):
                found[at].append(passage)
                before, after = passage.seen_start, passage.seen_start + size
                unexplained = unexplained[:before] + " " * size + unexplained[after:]
        elif is_whole(excerpt):
            label = len(excerpt.shown.strip()) - len(excerpt.original.strip())
            found[at].append(Stretch(0, len(excerpt.original), seen, start + label))
    if unit.decision.note and unit.decision.kind == "call":
        for at, quote in _quotes(unexplained, excerpts, len(texts) - 1):
            if not any(quote.start < kept.end and kept.start < quote.end for kept in found[at]):
                found[at].append(quote)
    return [sorted(stretches) for stretches in found]


def is_whole(excerpt: Excerpt) -> bool:
    shown = excerpt.shown.removeprefix(f"[{excerpt.name}]\n")  # an entry labels an argument
    return not excerpt.kept and excerpt.original.strip() in (shown.strip(), excerpt.shown.strip())


def _place(shown: str, texts: Sequence[str], likeliest: int) -> tuple[int, int]:
    for at in sorted(range(len(texts)), key=lambda at: abs(at - likeliest)):
        if (start := texts[at].find(shown)) >= 0:
            return at, start
    return min(likeliest, len(texts) - 1), 0  # JSON, which the original shows laid out in lines


def _passages(
    excerpt: Excerpt, why: Sequence[Sequence[str]], seen: int, seen_start: int
) -> Iterator[tuple[Stretch, int]]:
    """Each with its length as it is shown, which is without line numbers."""
    text, shown = excerpt.original, excerpt.shown
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    reached = read = 0
    for (first, last), reasons in zip(excerpt.kept, why, strict=True):
        start = starts[first - excerpt.first_line]
        end = starts[last - excerpt.first_line + 1] - 1
        label, read = _lines_from(shown, read, 1)
        if label.startswith("[jevfold "):  # a fold in its own place has a header
            label, read = _lines_from(shown, read, 1)
        at = read
        passage, read = _lines_from(shown, read, last - first + 1)
        if label.endswith(" part]"):
            start = max(text.find(passage, max(start, reached)), start)
            end = start + len(passage)
        reached = end
        yield Stretch(start, end, seen, seen_start + at, reasons), len(passage)


def _lines_from(text: str, start: int, count: int) -> tuple[str, int]:
    """So many lines, and where the next begins."""
    end = start
    for _ in range(count):
        end = text.find("\n", end) + 1 or len(text) + 1
    return text[start : end - 1], end


def _quotes(entry: str, excerpts: Sequence[Excerpt], seen: int) -> Iterator[tuple[int, Stretch]]:
    """What an entry takes from a call besides passages: its name, a verdict, short arguments."""
    arguments = [at for at, excerpt in enumerate(excerpts) if excerpt.name != "result"]
    results = [at for at, excerpt in enumerate(excerpts) if excerpt.name == "result"]
    for line in re.finditer(r"\S.*", entry):
        is_verdict = line[0].startswith("=> ")
        sources = [*results, *reversed(arguments)] if is_verdict else arguments
        find = str.rfind if is_verdict else str.find  # a verdict is from the end of an output
        for phrase in filter(None, map(str.strip, _WORDING.split(line[0]))):
            is_intact = any(phrase in excerpts[at].original for at in sources)
            # A name may have lost a folder or some white space.
            for words in [phrase] if is_intact else _WORD.findall(phrase):
                for at in sources:
                    if (start := find(excerpts[at].original, words)) >= 0:
                        seen_start = entry.find(words, line.start())
                        yield at, Stretch(start, start + len(words), seen, seen_start)
                        break
