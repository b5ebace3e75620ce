"""Fit on one side of a split, and compare the result with the default on the other."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jevfold.fitting import grid
from jevfold.fitting.examples import fitting_cuts
from jevfold.fitting.scoring import Gain, Record, gain, records
from jevfold.fitting.splitting import Split, spread
from jevfold.fitting.training import fit
from jevfold.judges.local.model import shipped_model
from jevfold.replay.history import read_stretches
from jevfold.replay.needs import Cut
from jevfold.replay.workers import Progress, Workers
from jevfold.settings import Settings, override

_MOST_FITTED_CONVERSATIONS = 400


class Tuned(NamedTuple):
    """A profile, exactly as it was checked, and how it did on what was left out."""

    values: grid.Values
    model_json: str | None
    default: Record
    tuned: Record
    gain: Gain


def tune(default: Settings, split: Split, workers: Workers) -> Tuned:
    values, model_json = grid.Values(), None
    with tempfile.TemporaryDirectory(prefix="jevfold-") as folder:
        if default.judge == "rules":
            values = grid.search(default, split.fitted.cuts, workers)
            candidate = override(default, values)
        else:
            model_json = _refit(split.fitted.paths, workers.progress)
            (path := Path(folder, "model.json")).write_text(model_json, "utf-8")
            candidate = override(default, {"local.model": str(path)})
        before, after = records([default, candidate], split.left_out.cuts, workers, "Checking")
    return Tuned(values, model_json, before, after, gain(before, after))


def _refit(paths: list[Path], progress: Progress) -> str:
    progress("Cutting closer together, for more examples")
    cuts = fitting_cuts(list(read_stretches(*spread(paths, _MOST_FITTED_CONVERSATIONS))))

    def counted() -> Iterator[Cut]:
        for number, cut in enumerate(cuts, 1):
            progress(f"Collecting examples: {number:,} of {len(cuts):,}")
            yield cut
        progress("Fitting")

    return fit(counted(), start=shipped_model()).to_json()
