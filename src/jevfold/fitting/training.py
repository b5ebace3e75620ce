"""Fit the networks with scikit-learn, and round them to whole numbers."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np

from jevfold.errors import UsageError
from jevfold.fitting.examples import Examples, sample
from jevfold.hindsight.needs import Cut
from jevfold.judges.local.model import Model
from jevfold.judges.local.network import LARGEST_VALUE, STEPS, WEIGHT_STEPS, Network

_LAYERS = (48, 16)
_PENALTY = 0.2
_PASSES = 3
_BATCH = 512
_MEAN_TARGET = 0.02
_FEWEST_USES = 50


def fit(cases: Iterable[Cut]) -> Model:
    """The same cuts give the same model. Pass them through a progress bar to see it work."""
    try:
        import sklearn  # noqa: F401
    except ImportError as error:
        raise UsageError("fitting needs the extra: pip install 'jevfold[fit]'") from error
    return fit_examples(list(sample(cases)))


def fit_examples(samples: Sequence[tuple[Examples, Examples]]) -> Model:
    if not samples:
        raise UsageError("too little data to fit: no conversation is long enough to cut")
    rows, names = (
        _fit_network(Examples(*map(np.concatenate, zip(*of_kind, strict=True))))
        for of_kind in zip(*samples, strict=True)
    )
    return Model(rows, names)


def _fit_network(examples: Examples) -> Network:
    """Poisson regression: the output is the log of an expected share."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPRegressor

    inputs, targets, weights = examples
    if np.count_nonzero(targets, axis=0).min() < _FEWEST_USES:
        raise UsageError("too little data to fit: these conversations reuse too few lines or edits")
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.1
    scale = _MEAN_TARGET / np.average(targets, axis=0, weights=weights)
    learner = MLPRegressor(
        loss="poisson",
        hidden_layer_sizes=_LAYERS,
        alpha=_PENALTY,
        batch_size=min(_BATCH, len(inputs)),
        max_iter=_PASSES,
        learning_rate_init=2e-3,
        random_state=0,
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        learner.fit(
            (inputs - centre) / spread, (targets * scale).squeeze(), weights / weights.mean()
        )
    layers, biases = list(learner.coefs_), list(learner.intercepts_)
    layers[0] = layers[0] / spread[:, None]
    biases[0] = biases[0] - centre @ layers[0]
    biases[-1] = biases[-1] - np.log(scale)
    network = Network(
        [np.rint(layer * WEIGHT_STEPS).astype(np.float32) for layer in layers],
        [np.rint(bias * WEIGHT_STEPS * STEPS).astype(np.float32) for bias in biases],
    )
    for layer, bias in zip(*network, strict=True):
        if (np.abs(layer).sum(axis=0) * LARGEST_VALUE + np.abs(bias)).max() >= 2**24:
            raise UsageError("the fit diverged: its sums would not be exact")
    return network
