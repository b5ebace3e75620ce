"""Search the `rules` judge's numbers: one small grid after another, each from the best so far.

Candidates are compared at equal size, but the thresholds also decide the size when there is no
target. So that size is held near the default's, or a tuned profile might hardly compact at all.
"""

from collections.abc import Sequence
from itertools import product

from jevfold.fitting.scoring import records
from jevfold.fitting.splitting import spread
from jevfold.replay.needs import Cut
from jevfold.replay.workers import Workers
from jevfold.settings import Settings, override

Values = dict[str, float]

_MOST_CUTS = 60
_MOST_GROWTH = 1.1
_KEEP, _DROP = "rules.keep_from", "rules.drop_below"
_DROP_STEP = 0.05


def _grid(axes: dict[str, Sequence[float]]) -> list[Values]:
    return [dict(zip(axes, point, strict=True)) for point in product(*axes.values())]


_GRIDS = {
    "shares": [
        point | {"rules.decay_share": round(1 - sum(point.values()), 2), _KEEP: keep}
        for point in _grid(dict.fromkeys(("rules.type_share", "rules.heat_share"), (0.1, 0.3, 0.5)))
        for keep in (0.5, 0.7, 0.9)
    ],
    "type weights": _grid(
        {
            "weights.tool_result": (0.2, 0.5, 0.9),
            "weights.tool_call": (0.3, 0.7),
            "weights.file_write": (0.5, 0.9),
        }
    ),
    "decay": _grid({"rules.decay_after": (0, 10, 30), "rules.decay_until": (30, 90)}),
    "thresholds": _grid({_KEEP: (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)}),
}


def search(default: Settings, cuts: Sequence[Cut], workers: Workers) -> Values:
    """The settings that miss least on these cuts. Empty if the default's do."""
    cuts = spread(cuts, _MOST_CUTS)
    (standard,) = records([default], cuts, workers, "Trying the default")
    best, least_missed = Values(), standard.missed
    for number, (name, grid) in enumerate(_GRIDS.items(), 1):
        candidates = [best | point for point in grid]
        # Under a target `drop_below` changes nothing, so each is tried at its smallest size.
        smallest = [
            override(default, values | {_DROP: values.get(_KEEP, default.rules.keep_from)})
            for values in candidates
        ]
        doing = f"Grid {number} of {len(_GRIDS)} ({name}), cut"
        for values, record in zip(candidates, records(smallest, cuts, workers, doing), strict=True):
            is_small = record.default_size <= _MOST_GROWTH * standard.default_size
            if is_small and record.missed < least_missed:
                best, least_missed = values, record.missed
    if not best:
        return best
    steps = int(best.get(_KEEP, default.rules.keep_from) / _DROP_STEP + 1e-9)
    candidates = [best | {_DROP: round(step * _DROP_STEP, 2)} for step in range(steps + 1)]
    sized = records([override(default, v) for v in candidates], cuts, workers, "Sizing", ())
    gaps = [abs(record.default_size - standard.default_size) for record in sized]
    return candidates[gaps.index(min(gaps))]
