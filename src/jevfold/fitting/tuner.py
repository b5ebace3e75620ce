"""Tune a judge on one side of a split, and compare it with the default on the other."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from jevfold.fitting.examples import fitting_cuts
from jevfold.fitting.validation import Gain, Record, Split, gain, records, spread
from jevfold.judges.local.model import shipped_model
from jevfold.replay.history import read_stretches
from jevfold.replay.needs import Cut
from jevfold.settings import Settings, override
from jevfold.workers import Progress, Workers

Values = dict[str, float]

_MOST_CUTS = 60
_MOST_GROWTH = 1.1
_LEAST_GAIN = 0.6  # points; a smaller one is chance, and would mislead the later grids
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
    """The `rules` settings that miss least on these cuts, or none if the default's do.

    Each small grid starts from the best so far. Candidates are compared at equal size, but the
    thresholds also decide the size when there is no target. So that size is held near the
    default's, or a tuned profile might hardly compact at all.
    """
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
            if is_small and record.missed < least_missed - _LEAST_GAIN:
                best, least_missed = values, record.missed
    if not best:
        return best
    steps = int(best.get(_KEEP, default.rules.keep_from) / _DROP_STEP + 1e-9)
    candidates = [best | {_DROP: round(step * _DROP_STEP, 2)} for step in range(steps + 1)]
    sized = records([override(default, v) for v in candidates], cuts, workers, "Sizing", ())
    gaps = [abs(record.default_size - standard.default_size) for record in sized]
    return candidates[gaps.index(min(gaps))]


_MOST_FITTED_CONVERSATIONS = 400


class Tuned(NamedTuple):
    """A profile, exactly as it was checked, and how it did on what was left out."""

    values: Values
    model_json: str | None
    default: Record
    tuned: Record
    gain: Gain


def tune(default: Settings, split: Split, workers: Workers) -> Tuned:
    values, model_json = Values(), None
    with tempfile.TemporaryDirectory(prefix="jevfold-") as folder:
        if default.judge == "rules":
            values = search(default, split.fitted.cuts, workers)
            candidate = override(default, values)
        else:
            model_json = _refit(split.fitted.paths, workers.progress)
            (path := Path(folder, "model.json")).write_text(model_json, "utf-8")
            candidate = override(default, {"local.model": str(path)})
        before, after = records([default, candidate], split.left_out.cuts, workers, "Checking")
    return Tuned(values, model_json, before, after, gain(before, after))


def _refit(paths: list[Path], progress: Progress) -> str:
    from jevfold.fitting.training import fit  # needs autograd, which a grid search does not

    progress("Cutting closer together, for more examples")
    cuts = fitting_cuts(list(read_stretches(*spread(paths, _MOST_FITTED_CONVERSATIONS))))

    def counted() -> Iterator[Cut]:
        for number, cut in enumerate(cuts, 1):
            progress(f"Collecting examples: {number:,} of {len(cuts):,}")
            yield cut
        progress("Fitting")

    return fit(counted(), start=shipped_model()).to_json()
