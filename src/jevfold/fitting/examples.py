"""Label the rows and names before each cut by their later use, and sample examples from them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from jevfold.core.history import History
from jevfold.core.text.rows import Floats, Ints
from jevfold.core.units import read_history
from jevfold.formats.recognition import view_of
from jevfold.judges.local.features import Features, Uses, extract
from jevfold.judges.local.network import Inputs
from jevfold.replay.history import Stretch
from jevfold.replay.needs import Cut, common_strings, cuts
from jevfold.replay.text import plain

_UNUSED_ROWS_PER_CUT = 130
_EDITED_ROWS_PER_CUT = 50
_UNUSED_NAMES_PER_CUT = 70
_RECENT_CALLS = 15


class Examples(NamedTuple):
    """Targets and weights have a column for each kind of need."""

    inputs: Inputs
    targets: Floats
    weights: Floats


def fitting_cuts(stretches: Sequence[Stretch], common: Set[str] | None = None) -> list[Cut]:
    """Closer together and earlier than the measurement's, for more examples."""
    common = common_strings(stretches) if common is None else common
    return [
        cut
        for stretch in stretches
        for cut in cuts(
            stretch.messages,
            common,
            spacing=5,
            min_tool_bytes=30_000,
            max_cuts=70,
            min_calls_after=8,
        )
    ]


def sample(cases: Iterable[Cut]) -> Iterator[tuple[Examples, Examples]]:
    """For each cut, examples of rows and of names: all that were used, and a sample of the rest."""
    random = np.random.default_rng(0)
    for cut in cases:
        history = read_history(view_of(cut.history).parts, {})
        features = extract(history)
        uses = true_uses(cut, history, features)
        yield _rows(cut, features, uses, random), _names(cut, features, uses, random)


def _rows(cut: Cut, features: Features, uses: Uses, random: np.random.Generator) -> Examples:
    is_recent = features.cast.age[features.row_piece] < _RECENT_CALLS
    chance = np.where(is_recent, 2.5, 0.8) * _UNUSED_ROWS_PER_CUT / max(len(is_recent), 1)
    chance[uses.line > 0] = 1
    chance[uses.edit > 0] = _EDITED_ROWS_PER_CUT / max(int(np.count_nonzero(uses.edit)), 1)
    weights = np.column_stack(
        [features.line_share * _trust(cut.lines), np.full(len(chance), _trust(cut.edits))]
    )
    every = Examples(features.of_rows, np.column_stack([uses.line, uses.edit]), weights)
    return _drawn(every, features.of_pieces, features.row_piece, chance, random)


def _names(cut: Cut, features: Features, uses: Uses, random: np.random.Generator) -> Examples:
    chance = np.where(uses.name > 0, 1, _UNUSED_NAMES_PER_CUT / max(len(uses.name), 1))
    weights = np.full((len(chance), 1), _trust(cut.names))
    every = Examples(features.of_names, uses.name[:, None], weights)
    return _drawn(every, features.of_pieces, features.name_piece, chance, random)


def _trust(needs: Sequence[str]) -> float:
    """A cut with many needs says more than a cut with one, though both count alike when scored."""
    return float(np.clip(len(needs), 1, 20) ** 0.3)


def _drawn(
    every: Examples, of_pieces: Inputs, piece: Ints, chance: np.ndarray, random: np.random.Generator
) -> Examples:
    drawn = random.random(len(chance)) < chance
    return Examples(
        np.hstack([of_pieces[piece[drawn]], every.inputs[drawn]]),
        every.targets[drawn],
        (every.weights[drawn] / np.minimum(chance[drawn, None], 1)).astype(np.float32),
    )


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
