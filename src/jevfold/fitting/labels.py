"""Label the rows and names before a cut with how much of the agent's later needs each met."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

import numpy as np

from jevfold.core.history import History
from jevfold.judges.local.features import Features, Uses
from jevfold.replay.needs import Cut
from jevfold.replay.text import plain


def true_uses(cut: Cut, history: History, features: Features) -> Uses:
    """Each kind of need has a total of 1 for a cut, as in the measurement."""
    rows = history.rows
    lines = [line for piece in history.pieces for line in _plain_lines(piece.text)]
    line_of_row = np.cumsum(rows.begins_line) - 1
    needed = set(cut.lines)
    line_use = np.array([line in needed for line in lines]) / max(len(needed), 1)

    written = [at for at, line in enumerate(lines) if line]
    text = "\n".join(lines[at] for at in written)
    starts = list(accumulate((len(lines[at]) + 1 for at in written), initial=0))
    edit_use = np.zeros(len(lines))
    for edit in cut.edits:
        # One copy is enough, and the newest is the likeliest to be current.
        if (position := text.rfind(edit)) >= 0:
            first = bisect_right(starts, position) - 1
            covered = written[first : first + edit.count("\n") + 1]
            edit_use[covered] += 1 / len(covered) / len(cut.edits)

    names = set(cut.names)
    is_needed = [history.words.spelling(id) in names for id in features.names.tolist()]
    scored = line_of_row[features.rows]
    return Uses(
        (line_use[scored] * (features.line_share > 0)).astype(np.float32),
        edit_use[scored].astype(np.float32),
        (np.array(is_needed) / max(len(names), 1)).astype(np.float32),
    )


@lru_cache(maxsize=4096)  # successive cuts share most of their pieces
def _plain_lines(text: str) -> list[str]:
    return [plain(line) for line in text.split("\n")]
