"""Search results: which lines of an original to show, and how."""

from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate
from typing import NamedTuple

from jevfold.archive import Reader
from jevfold.archive.words import Query, as_read
from jevfold.core.original import Original, OriginalKind
from jevfold.core.text.json_lines import readable
from jevfold.errors import UsageError

MAX_HITS = 8
_CONTEXT_LINES = 2
_EXCERPTS = 2
_LINE_WIDTH = 200
_OCCURRENCES = 200


class Excerpt(NamedTuple):
    """Consecutive lines. A long one is cut, with "…" where text is missing."""

    first: int
    last: int
    text: str


class Hit(NamedTuple):
    """`exact`: it has the whole query, case aside. `stored`: seconds since the epoch, if known."""

    id: str
    kind: OriginalKind
    source: str
    first_line: int
    last_line: int
    excerpts: list[Excerpt]
    exact: bool
    stored: float | None


def hits_in(reader: Reader, query: str, limit: int = MAX_HITS) -> list[Hit]:
    asked = Query(checked(query))
    found = reader.search(asked.literal, limit)
    times = reader.stored_times([original.id for original in found])
    return [_hit(original, asked, times.get(original.id)) for original in found]


def describe(hits: list[Hit]) -> str:
    if not hits:
        return "Nothing in the archive matches. Try other words: a name, a path, an error's text."
    sections = ["Excerpts, best first. Recall an id, with lines if you like, for the exact text."]
    for hit in hits:
        extent = "media" if hit.kind == "media" else f"lines {hit.first_line}-{hit.last_line}"
        rows = [f"id {hit.id} ({extent}): {label(hit.source)}"]
        for first, last, text in hit.excerpts:
            rows.append(f"[{first}-{last}]\n{text}" if last > first else f"[{first}]\n{text}")
        sections.append("\n".join(rows))
    return "\n\n".join(sections)


def label(source: str) -> str:
    return _cut(" ".join(source.split()), 0)


def checked(query: object) -> str:
    if not isinstance(query, str) or not query.strip():
        raise UsageError("the query must be text: an id from a marker, or words to search for")
    return query.strip()


def _hit(original: Original, query: Query, stored: float | None) -> Hit:
    id, kind, source, text, first_line = original
    text = "" if kind == "media" else readable(text) if kind == "json" else text
    lowered = text.lower()
    if (read := as_read(text)) != text and _matches(read.lower(), query) > _matches(lowered, query):
        text, lowered = read, read.lower()
    excerpts = _excerpts(text, lowered, query, first_line) if text else []
    exact = query.phrase in lowered or query.phrase in source.lower()
    return Hit(id, kind, source, first_line, first_line + text.count("\n"), excerpts, exact, stored)


def _matches(lowered: str, query: Query) -> int:
    return sum(needle in lowered for needle in (query.phrase, *query.words))


def _excerpts(text: str, lowered: str, query: Query, first_line: int) -> list[Excerpt]:
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lowered.split("\n"))]
    columns: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for needle, at in query.occurrences(lowered, _OCCURRENCES):
        line = bisect_right(starts, at) - 1
        columns[needle].setdefault(line, at - starts[line])
    scores: defaultdict[int, float] = defaultdict(float)
    focus: dict[int, int] = {}
    for needle, found in columns.items():  # the phrase first, then the longest word
        for line, column in found.items():
            scores[line] += 1000 if needle == query.phrase else len(needle) / len(found) ** 0.5
            focus.setdefault(line, column)
    centres: list[int] = []
    for line in sorted(scores, key=lambda line: (-scores[line], line)):
        if len(centres) == _EXCERPTS or (centres and scores[line] < scores[centres[0]] / 2):
            break
        if all(abs(line - centre) > 2 * _CONTEXT_LINES for centre in centres):
            centres.append(line)
    excerpts = []
    for centre in sorted(centres) or [0]:
        shown = range(max(centre - _CONTEXT_LINES, 0), min(centre + _CONTEXT_LINES + 1, len(lines)))
        body = "\n".join(_cut(lines[line], focus.get(line, 0)) for line in shown)
        excerpts.append(Excerpt(first_line + shown[0], first_line + shown[-1], body))
    return excerpts


def _cut(line: str, column: int) -> str:
    start = max(min(column - _LINE_WIDTH // 4, len(line) - _LINE_WIDTH), 0)
    end = start + _LINE_WIDTH
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
