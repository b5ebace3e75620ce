"""Fit the judge's two networks, from scratch or onwards from an earlier fit."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec

import numpy as np

from jevfold.errors import UsageError
from jevfold.fitting.examples import Examples, sample
from jevfold.judges.local.model import Model
from jevfold.judges.local.network import Network
from jevfold.replay.needs import Cut

_FEWEST_USES = 50
_TEACHERS = 5


def fit(cases: Iterable[Cut], start: Model | None = None) -> Model:
    """The same cuts give the same model. From a `start`, it moves only as far as they show."""
    if find_spec("autograd") is None:
        raise UsageError("fitting needs the extra: pip install 'jevfold[fit]'")
    return fit_examples(list(sample(cases)), start)


def fit_examples(samples: Sequence[tuple[Examples, Examples]], start: Model | None = None) -> Model:
    if not samples:
        raise UsageError("too little data to fit: no conversation is long enough to cut")
    rows, names = zip(*samples, strict=True)
    return Model(_network(rows, start and start.rows), _network(names, start and start.names))


def _network(of_cuts: Sequence[Examples], start: Network | None) -> Network:
    from jevfold.fitting.descent import Lessons

    lessons = Lessons(of_cuts)
    if start is not None:
        return lessons.in_whole_numbers(lessons.learn(0, start))
    if np.count_nonzero(lessons.targets, axis=0).min() < _FEWEST_USES:
        raise UsageError("too little data to fit: these conversations reuse too few lines or edits")
    # Each fit has whims of its own. Their mean has fewer, and one network can imitate it.
    teachers = [lessons.learn(seed) for seed in range(_TEACHERS)]
    return lessons.in_whole_numbers(lessons.imitate(teachers))
