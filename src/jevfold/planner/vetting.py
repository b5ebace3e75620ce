"""A judge only advises. What it returns is checked here, so that no judge can break a promise."""

from dataclasses import replace
from itertools import compress
from operator import attrgetter

import numpy as np

from jevfold.core.history import History
from jevfold.core.promises import Promise, upholds
from jevfold.core.ranking import Ranking


@upholds(Promise.VERBATIM, Promise.PROSE_STAYS)
def vetted(ranking: Ranking, history: History) -> Ranking:
    """Without the spans that are not rows of one piece, and with no say over the user's words."""
    rows, spans = history.rows, ranking.spans
    starts, ends = (
        np.fromiter(map(attrgetter(side), spans), np.intp, len(spans)) for side in ("start", "end")
    )
    is_valid = (starts >= 0) & (starts < ends) & (ends <= len(rows))
    is_valid[is_valid] = rows.piece[starts[is_valid]] == rows.piece[ends[is_valid] - 1]
    if not is_valid.all():
        warning = f"{ranking.judge} named {np.sum(~is_valid)} passages that do not exist"
        ranking = replace(
            ranking,
            spans=list(compress(spans, is_valid)),
            cutoff=ranking.cutoff and int(is_valid[: ranking.cutoff].sum()),
            warnings=(*ranking.warnings, warning),
        )
    assistant = (unit.number for unit in history.units if unit.kind == "assistant")
    return replace(ranking, scored_prose=ranking.scored_prose.intersection(assistant))
