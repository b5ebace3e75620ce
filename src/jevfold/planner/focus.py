"""Favour the subject that the user named, under every judge."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from jevfold.core.history import History
from jevfold.core.ranking import Span
from jevfold.core.text.surrogates import encode

_TERM = r"[^\W\u2e80-\ud7ff]{2,60}|[\u2e80-\ud7ff]{2}"  # slow to compile, and seldom needed
_ENDING = re.compile(r"(?<=\w{4})(?:ing|ed|es|s)$")
_EXTENSION = re.compile(r"(?<=\w\w)\.[a-z]{1,4}\b")
_FILLER = re.compile(
    "about|all|an|and|any|anything|are|as|at|be|but|by|care|code|context|details|do|especially|"
    "everything|focus|for|from|important|in|into|is|it|its|keep|me|my|not|now|of|on|only|or|our|"
    "please|preserve|related|relevant|remember|retain|so|stuff|that|the|their|them|these|things|"
    "this|those|to|topic|was|we|were|what|will|with|work|working|you"
)
_MAX_TERMS = 24
_SHORT_TERM = 4
_CONTEXT_ROWS = 3
_FILL_ROWS = 12
_RELEVANT_SHARE = 0.25
REASON = "matches the focus"


def focus_spans(history: History, focus: str, ranked: Sequence[Span]) -> Iterator[Span]:
    """In the calls on the subject: the judge's choice, the lines that name it, then the rest."""
    rows = history.rows
    row_weight = _row_weights(history, focus)
    unit_of_row = history.unit_of_piece[rows.piece]
    is_call = np.array([unit.kind == "call" for unit in history.units])
    row_weight *= is_call[unit_of_row]
    if not row_weight.any():
        return
    relevance = np.zeros(len(history.units))
    np.maximum.at(relevance, unit_of_row, row_weight)
    mentions = np.bincount(unit_of_row, row_weight > 0, len(relevance))
    relevance *= 1 + np.sqrt(mentions / np.bincount(unit_of_row, minlength=len(relevance)).clip(1))
    for unit in history.calls:
        if unit.target_piece >= 0 and row_weight[rows.first_rows[unit.target_piece]]:
            relevance[unit.number] *= 2
    is_relevant = relevance >= _RELEVANT_SHARE * relevance.max()

    hits = np.flatnonzero((row_weight > 0) & is_relevant[unit_of_row])
    worth = row_weight[hits] * relevance[unit_of_row[hits]]
    for row in hits[np.lexsort((-unit_of_row[hits], -worth))].tolist():
        piece = history.rows_of(int(rows.piece[row]))
        start, end = row - _CONTEXT_ROWS, row + _CONTEXT_ROWS + 1
        yield Span(max(start, piece.start), min(end, piece.stop), REASON)
    yield from (s._replace(reason=REASON) for s in ranked if is_relevant[unit_of_row[s.start]])
    for number in np.argsort(-relevance, kind="stable")[: is_relevant.sum()].tolist():
        for piece in map(history.rows_of, history.units[number].pieces):
            for start in piece[::_FILL_ROWS]:
                yield Span(start, min(start + _FILL_ROWS, piece.stop), REASON)


def _row_weights(history: History, focus: str) -> np.ndarray:
    """For each row, the rarity of the terms that it holds."""
    rows = history.rows
    lowered = rows.data.lower()  # ASCII only, so that positions hold
    weights = np.zeros(len(rows))
    focus = _EXTENSION.sub("", focus)  # or naming one file would favour all of its kind
    words = (word for word in re.findall(_TERM, focus) if not _FILLER.fullmatch(word.lower()))
    for term in list(dict.fromkeys(_ENDING.sub("", word.lower()) for word in words))[:_MAX_TERMS]:
        pattern = re.escape(encode(term))
        if not term.isascii():
            pattern += b"|" + re.escape(encode(term.capitalize()).lower())
        elif len(term) < _SHORT_TERM:
            pattern += rb"(?<![a-z].{%d})(?![a-z])" % len(term)
        positions = np.array([match.start() for match in re.finditer(pattern, lowered)], np.intp)
        hit = np.unique(rows.start.searchsorted(positions, "right") - 1)
        if len(hit):
            weights[hit] += np.log1p(len(history.pieces) / len(np.unique(rows.piece[hit])))
    return weights
