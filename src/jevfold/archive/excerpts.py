"""Which lines of a text answer a query best, and how to show them."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from jevfold.archive.words import Query, as_read, lowered
from jevfold.core.original import Original
from jevfold.core.text.json_lines import readable

Weights = Mapping[str, float]
"""What each of a query's needles is worth."""

_CONTEXT_LINES = 2
_CONTEXT_WIDTH = 160
_HIT_WIDTH = 360
_NEARBY_CHARACTERS = 300
_NEARBY_SHARE = 0.5
_PLACES_TRIED = 60
_IF_AS_TYPED = 0.1
_IF_DECLARED = 0.1
_DECLARED = re.compile(r"\b(?:def|class|function|func|fn|const|type|interface|struct|enum) (\w+)")


class Excerpt(NamedTuple):
    """Consecutive lines. A long one is cut, with "…" where text is missing."""

    first: int
    last: int
    text: str


class Spot(NamedTuple):
    """A place where the query is found. `score` is about the share of its weight that is there."""

    score: float
    at: int


class Searched:
    """An original in the form that shows the query best. Its lines are those that recall counts."""

    def __init__(self, original: Original, query: Query) -> None:
        self.original, self._query = original, query
        kind, text = original.kind, original.text
        self.text = "" if kind == "media" else readable(text) if kind == "json" else text
        self._lowered, self._source = lowered(self.text), lowered(as_read(original.source))
        if (read := as_read(self.text)) != self.text:
            other = lowered(read)
            if any(n in other and n not in self._lowered for n in query.needles):
                self.text, self._lowered = read, other

    def has(self, needle: str) -> bool:
        return needle in self._lowered or needle in self._source

    def spots(self, weights: Weights, effort: int = _PLACES_TRIED) -> list[Spot]:
        """The best first, of about `effort` places. Without a match in the text, its start."""
        present = [needle for needle in weights if needle in self._lowered]
        places = (at for n in sorted(present, key=self._lowered.count) for at in self._places(n))
        tried = set(islice(places, effort)) or {0}
        if len(present) > 1 and next(places, None) is not None:
            parts = [needle for needle in present if needle != self._query.phrase]
            tried.update(islice(self._places_of_all(parts), effort))
        spots = [Spot(self._score(at, weights), at) for at in sorted(tried)]
        return sorted(spots, key=lambda spot: -spot.score)

    def line_number(self, at: int) -> int:
        return self.original.first_line + self.text.count("\n", 0, at)

    def shown(self, at: int, width: int = _HIT_WIDTH) -> str:
        """The line at this place, or as much of it as fits around the place."""
        (first, last), (start, end) = self._line_span(at), self._window(at, width)
        return "…" * (start > first) + self.text[start:end] + "…" * (end < last)

    def line(self, at: int) -> str:
        """What is shown of it, without its number, its indentation or a mark of a cut."""
        from jevfold.core.agents.tools import READ_GUTTER  # `jevfold search` starts without it

        return READ_GUTTER.sub("", self.shown(at)).strip("…").strip()

    def excerpts(self, spots: list[Spot], most: int) -> list[Excerpt]:
        """Around the best spot, and around others that are nearly as good, in the text's order."""
        shown: dict[int, Excerpt] = {}
        for score, at in spots if self.text else ():
            if len(shown) == most or score < spots[0].score / 2:
                break
            if all(self._adds_to(at, other) for other in shown):
                shown[at] = self._excerpt(at)
        return [shown[at] for at in sorted(shown)]

    def _places(self, needle: str) -> Iterator[int]:
        at = self._lowered.find(needle)
        while at >= 0:
            yield at
            at = self._lowered.find(needle, at + len(needle))

    def _places_of_all(self, needles: list[str]) -> Iterator[int]:
        """Where they stand together, in a text that has too many of each to try them all."""
        start = 0
        for _ in range(_PLACES_TRIED):
            places = [self._lowered.find(needle, start) for needle in needles]
            if min(places) < 0:
                return
            start, end = self._window(max(places))
            if min(places) >= start:
                yield max(places)
                start = end

    def _score(self, at: int, weights: Weights) -> float:
        start, end = self._window(at)
        line = self._lowered[start:end]
        nearby = self._lowered[max(start - _NEARBY_CHARACTERS, 0) : end + _NEARBY_CHARACTERS]
        score = sum(
            weight * _fit(needle, line)
            if needle in line
            else weight * _NEARBY_SHARE * (needle in nearby or needle in self._source)
            for needle, weight in weights.items()
        )
        shown, terms = self.text[start:end], self._query.terms
        as_typed = [term for term in terms if term in shown]
        bonus = _IF_AS_TYPED * len(as_typed) / (len(terms) or 1)
        bonus += _IF_DECLARED * any(map(as_typed.__contains__, _DECLARED.findall(shown)))
        return score / (sum(weights.values()) or 1) + bonus

    def _line_span(self, at: int) -> tuple[int, int]:
        end = self.text.find("\n", at)
        return self.text.rfind("\n", 0, at) + 1, len(self.text) if end < 0 else end

    def _window(self, at: int, width: int = _HIT_WIDTH) -> tuple[int, int]:
        first, last = self._line_span(at)
        start = max(min(at - width * 4 // 9, last - width), first)
        return start, min(start + width, last)

    def _adds_to(self, one: int, other: int) -> bool:
        """Whether their excerpts neither overlap nor are about the same words."""
        if self.line(one) == self.line(other):
            return False
        lines = self.text.count("\n", min(one, other), max(one, other))
        return lines > 2 * self._context() or (not lines and abs(one - other) > _HIT_WIDTH)

    def _context(self) -> int:
        return 0 if self.original.kind == "ledger" else _CONTEXT_LINES  # each line is a call

    def _excerpt(self, at: int) -> Excerpt:
        spans = [own := self._line_span(at)]
        for _ in range(self._context()):
            if spans[0][0]:
                spans.insert(0, self._line_span(spans[0][0] - 1))
            if spans[-1][1] < len(self.text):
                spans.append(self._line_span(spans[-1][1] + 1))
        lines = [self.shown(at) if s == own else self._neighbour(*s) for s in spans]
        first = self.line_number(spans[0][0])
        return Excerpt(first, first + len(lines) - 1, "\n".join(lines))

    def _neighbour(self, start: int, end: int) -> str:
        """A line beside the hit may have some of the query too."""
        places = (self._lowered.find(needle, start, end) for needle in self._query.needles)
        at = next((at for at in places if at >= 0), None)
        return self.shown(start, _CONTEXT_WIDTH) if at is None else self.shown(at)


def _fit(needle: str, line: str) -> float:
    """Less for a needle that is only part of a longer word."""
    before, _, after = line.partition(needle)
    return 1 - 0.1 * before[-1:].isalnum() - 0.1 * after[:1].isalnum()
