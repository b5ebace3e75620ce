"""Put into words what the local judge expects of some rows: which names and lines, or an edit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jevfold.core.call_names import one_line
from jevfold.core.history import History
from jevfold.core.ranking import Span
from jevfold.core.text.rows import Ints, Reals

_MOST_NAMES = 4
_LINE_CHARS = 60
_LEAST_SHARE_OF_KIND = 0.2
_LEAST_SHARE_OF_BEST_NAME = 0.1


class Credits(NamedTuple):
    """Each line's and each name's expected use, and the one row that is credited with it."""

    line_row: Ints
    line_use: Reals
    name_row: Ints
    name_use: Reals
    name_word: Ints
    edit_use: Reals
    """For each row."""


def merits(history: History, credits: Credits, spans: Sequence[Span]) -> list[str]:
    """The greatest first. `credits` are those of `history.newest`."""
    newest = history.newest
    is_asked = np.zeros(len(history.rows), bool)
    for span in spans:
        is_asked[span.start : span.end] = True
    is_asked = is_asked[len(history.rows) - len(newest.rows) :]
    lines, names = (np.flatnonzero(is_asked[rows]) for rows in (credits.line_row, credits.name_row))
    found = [(credits.edit_use[is_asked].sum(), "likely to be edited")]
    if len(lines):
        uses = credits.line_use[lines]
        row = credits.line_row.item(lines[uses.argmax()])
        line = one_line(newest.rows.text(row, row + 1).strip(), _LINE_CHARS)
        found.append((uses.sum(), f"lines likely to be written again, above all `{line}`"))
    if len(names):
        uses = credits.name_use[names]
        best = np.argsort(-uses, kind="stable")[:_MOST_NAMES]
        best = best[uses[best] >= _LEAST_SHARE_OF_BEST_NAME * uses.max()]
        spelled = (f"`{newest.words.spelling(word)}`" for word in credits.name_word[names[best]])
        found.append((uses.sum(), f"names likely to be used again: {', '.join(spelled)}"))
    least = _LEAST_SHARE_OF_KIND * sum(use for use, _ in found)
    return [words for use, words in sorted(found, reverse=True) if use > least]
