"""Sample weighted examples from the cuts of real conversations."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jevfold.core.rows import Floats
from jevfold.core.units import read_history
from jevfold.fitting.labels import true_uses
from jevfold.formats.recognition import view_of
from jevfold.hindsight.history import Stretch
from jevfold.hindsight.needs import Cut, common_strings, cuts
from jevfold.judges.local.features import extract
from jevfold.judges.local.network import STEPS, rounded

_UNUSED_ROWS_PER_CUT = 250
_UNUSED_NAMES_PER_CUT = 150
_RECENT_CALLS = 15
_LARGEST_SHARE = 0.1  # or a cut with one need would outweigh many with dozens


class Examples(NamedTuple):
    inputs: Floats
    targets: Floats
    weights: Floats


def fitting_cuts(stretches: Sequence[Stretch]) -> list[Cut]:
    """Closer together and earlier than the measurement's, for more examples."""
    common = common_strings(stretches)
    return [
        cut
        for stretch in stretches
        for cut in cuts(
            stretch.messages,
            common,
            spacing=12,
            min_tool_bytes=50_000,
            max_cuts=24,
            min_calls_after=12,
        )
    ]


def sample(cases: Iterable[Cut]) -> Iterator[tuple[Examples, Examples]]:
    """For each cut, examples of rows and of names: all that were used, and a sample of the rest."""
    random = np.random.default_rng(0)
    for cut in cases:
        history = read_history(view_of(cut.history).parts, {})
        features = extract(history)
        uses = true_uses(cut, history, features)

        def draw(
            piece: np.ndarray, inputs: Floats, targets: Floats, chance: np.ndarray
        ) -> Examples:
            chance = np.where(targets.any(axis=1), 1, np.minimum(chance, 1))
            drawn = random.random(len(chance)) < chance
            inputs = np.hstack([features.of_pieces[piece[drawn]], inputs[drawn]])  # noqa: B023
            return Examples(
                rounded(inputs) / STEPS,
                np.minimum(targets[drawn], _LARGEST_SHARE),
                (1 / chance[drawn]).astype(np.float32),
            )

        is_recent = features.pieces.age[features.row_piece] < _RECENT_CALLS
        row_chance = np.where(is_recent, 2, 0.8) * _UNUSED_ROWS_PER_CUT / max(len(is_recent), 1)
        name_chance = np.array(_UNUSED_NAMES_PER_CUT / max(len(uses.name), 1))
        row_targets = np.column_stack([uses.line, uses.edit])
        yield (
            draw(features.row_piece, features.of_rows, row_targets, row_chance),
            draw(features.name_piece, features.of_names, uses.name[:, None], name_chance),
        )
