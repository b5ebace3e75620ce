"""A judge only advises. What it returns is checked here, so that no judge can break a promise."""

from dataclasses import replace
from itertools import compress
from operator import attrgetter

import numpy as np

from jevfold.core.history import History
from jevfold.core.options import Options
from jevfold.core.promises import Promise, upholds
from jevfold.core.ranking import Ranking
from jevfold.core.text.rows import Bools, Ints

_SHORTEST_REPEAT = 200  # "ok" from two calls is two facts


@upholds(Promise.VERBATIM, Promise.PROSE_STAYS)
def checked_ranking(ranking: Ranking, history: History, options: Options) -> Ranking:
    """Without the spans that are not rows of one piece, and with no say over the user's words.

    Under a target, repeats and old images leave first, whatever the judge thinks of them.
    """
    rows, spans = history.rows, list(ranking.spans)
    starts, ends = (
        np.fromiter(map(attrgetter(side), spans), np.intp, len(spans)) for side in ("start", "end")
    )
    stays = (starts >= 0) & (starts < ends) & (ends <= len(rows))
    pieces = rows.piece[starts * stays]
    stays &= pieces == rows.piece[(ends - 1) * stays]
    warnings = ranking.warnings
    if not stays.all():
        warnings += (f"{ranking.judge} named {np.sum(~stays)} passages that do not exist",)
    if options.target_tokens:
        stays &= ~_old_images(history, options.recent_turns)[pieces]
        shifts = _rows_to_newest_copy(history)[pieces] * stays
        for at in np.flatnonzero(shifts).tolist():
            span, shift = spans[at], int(shifts[at])
            spans[at] = span._replace(start=span.start + shift, end=span.end + shift)
    assistant = (unit.number for unit in history.units if unit.kind == "assistant")
    return replace(
        ranking,
        spans=list(compress(spans, stays.tolist())),
        cutoff=ranking.cutoff and int(stays[: ranking.cutoff].sum()),
        scored_prose=ranking.scored_prose.intersection(assistant),
        warnings=warnings,
    )


def _old_images(history: History, recent_turns: int) -> Bools:
    is_old = np.zeros(len(history.pieces), bool)
    for number, piece in enumerate(history.pieces):
        if piece.kind == "media" and piece.name == "image":
            is_old[number] = history.units[piece.unit].last_turn <= history.last_turn - recent_turns
    return is_old


def _rows_to_newest_copy(history: History) -> Ints:
    """For each piece, how far on the last result with the very same text is."""
    shifts, first_rows = np.zeros(len(history.pieces), np.intp), history.rows.first_rows
    newest: dict[str, int] = {}
    for number in reversed(range(len(history.pieces))):
        piece = history.pieces[number]
        if piece.kind == "result" and len(piece.text) >= _SHORTEST_REPEAT:
            shifts[number] = newest.setdefault(piece.text, first_rows[number]) - first_rows[number]
    return shifts
