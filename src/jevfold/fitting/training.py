"""Fit the judge's two networks by gradient descent, from scratch or onwards from an earlier fit.

A network's outputs are logs of odds within a cut: the loss is Poisson's, with each cut scaled to
its own total, so nothing is spent on learning how many needs a conversation has.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import grad

from jevfold.core.text.rows import Floats, Ints
from jevfold.errors import UsageError
from jevfold.fitting.examples import Examples, sample
from jevfold.judges.local.model import Model
from jevfold.judges.local.network import LARGEST_VALUE, STEPS, WEIGHT_STEPS, Network
from jevfold.replay.needs import Cut

_FEWEST_USES = 50
_TEACHERS = 5


def fit(cases: Iterable[Cut], start: Model | None = None) -> Model:
    """The same cuts give the same model. From a `start`, it moves only as far as they show."""
    return fit_examples(list(sample(cases)), start)


def fit_examples(samples: Sequence[tuple[Examples, Examples]], start: Model | None = None) -> Model:
    if not samples:
        raise UsageError("too little data to fit: no conversation is long enough to cut")
    rows, names = zip(*samples, strict=True)
    return Model(_network(rows, start and start.rows), _network(names, start and start.names))


def _network(of_cuts: Sequence[Examples], start: Network | None) -> Network:
    trainer = _Trainer(of_cuts)
    if start is not None:
        return trainer.in_whole_numbers(trainer.learn(0, start))
    if np.count_nonzero(trainer.targets, axis=0).min() < _FEWEST_USES:
        raise UsageError("too little data to fit: these conversations reuse too few lines or edits")
    # Distil an ensemble: the mean of several fits is less noisy, and one network can learn it.
    teachers = [trainer.learn(seed) for seed in range(_TEACHERS)]
    return trainer.in_whole_numbers(trainer.imitate(teachers))


Layers = list[Floats]
"""Weights and biases in turn, for inputs that are centred and scaled."""

_HIDDEN = (48, 16)
_BATCH = 1024
_PASSES = 3
_FEWEST_STEPS = 200
_RATE = 3e-3
_RATE_ONWARDS = 1e-3
_WARM_UP_STEPS = 50
_DECAY = 0.8  # strong, because the examples come from few repositories
_DECAY_WHEN_IMITATING = 0.02
_LARGEST_LOG = 8


class _Trainer:
    def __init__(self, of_cuts: Sequence[Examples]) -> None:
        self._inputs, self.targets, weights = map(np.concatenate, zip(*of_cuts, strict=True))
        self._cut = np.repeat(np.arange(len(of_cuts)), [len(one.inputs) for one in of_cuts])
        used = (weights * self.targets).sum(axis=0)  # each kind of need counts alike
        self._weights = weights * (len(weights) / 10 / np.where(used > 0, used, np.inf))
        self._batches = -(-len(weights) // _BATCH)
        self._passes = max(_PASSES, _FEWEST_STEPS // self._batches)
        some = self._inputs[:: 1 + len(weights) // 100_000]
        self._centre = some.mean(axis=0).astype(np.float32)
        spread = some.std(axis=0).astype(np.float32)
        # What never varies teaches nothing, so its random first weights must not count.
        self._spread = np.where(spread > 0, spread + 2, np.float32(LARGEST_VALUE))

    def learn(self, seed: int, start: Network | None = None) -> Layers:
        random = np.random.default_rng(seed)
        layers = self._fresh(random) if start is None else self._from_whole_numbers(start)
        anchor = [layer * (start is not None) for layer in layers]

        def batches() -> Iterator[tuple[Any, ...]]:
            for _ in range(self._passes):
                expected = self._weights * np.exp(self._logs(layers))
                scale = self._of_cut(self._weights * self.targets) / (self._of_cut(expected) + 1e-9)
                for at in self._shuffled(random):
                    weights = self._weights[at]
                    yield self._scaled(at), weights * scale[at], weights * self.targets[at]

        def loss(layers: Layers, inputs: Floats, exposure: Floats, used: Floats) -> Any:
            logs = _forward(layers, inputs)
            return anp.sum(exposure * anp.exp(logs) - used * logs) / _BATCH

        rate = _RATE if start is None else _RATE_ONWARDS
        _descend(layers, loss, batches(), self._steps, rate, _DECAY, anchor)
        return layers

    def imitate(self, teachers: Sequence[Layers]) -> Layers:
        random = np.random.default_rng(0)
        wanted = np.mean([self._logs(teacher) for teacher in teachers], axis=0)
        layers = self._fresh(random)
        batches = (
            (self._scaled(at), wanted[at])
            for _ in range(self._passes)
            for at in self._shuffled(random)
        )

        def loss(layers: Layers, inputs: Floats, logs: Floats) -> Any:
            return anp.sum((_forward(layers, inputs) - logs) ** 2) / _BATCH

        nothing = [0 * layer for layer in layers]
        _descend(layers, loss, batches, self._steps, _RATE, _DECAY_WHEN_IMITATING, nothing)
        return layers

    def in_whole_numbers(self, layers: Layers) -> Network:
        weights, biases = layers[::2], layers[1::2]
        weights[0] = (weights[0] / self._spread[:, None]).astype(np.float32)
        biases[0] = biases[0] - self._centre @ weights[0]
        weights[0] *= STEPS
        network = Network(
            [np.rint(layer * WEIGHT_STEPS) for layer in weights],
            [np.rint(bias * WEIGHT_STEPS * STEPS) for bias in biases],
        )
        for layer, bias in zip(*network, strict=True):
            if not (np.abs(layer).sum(axis=0) * LARGEST_VALUE + np.abs(bias)).max() < 2**24:
                raise UsageError("the fit diverged: its sums would not be exact")
        return network

    def _from_whole_numbers(self, network: Network) -> Layers:
        layers: Layers = []
        for weights, bias in zip(*network, strict=True):
            layers += [weights / np.float32(WEIGHT_STEPS), bias / np.float32(WEIGHT_STEPS * STEPS)]
        layers[1] += self._centre @ layers[0] / STEPS
        layers[0] *= self._spread[:, None] / STEPS
        return layers

    def _fresh(self, random: np.random.Generator) -> Layers:
        layers: Layers = []
        for before, after in pairwise([len(self._centre), *_HIDDEN, self.targets.shape[1]]):
            weights = random.standard_normal((before, after), np.float32) * (0.7 / before) ** 0.5
            layers += [weights, np.zeros(after, np.float32)]
        return layers

    @property
    def _steps(self) -> int:
        return self._passes * self._batches

    def _shuffled(self, random: np.random.Generator) -> list[Ints]:
        return np.array_split(random.permutation(len(self._cut)), self._batches)

    def _scaled(self, at: Ints) -> Floats:
        scaled: Floats = (self._inputs[at] - self._centre) / self._spread
        return scaled

    def _logs(self, layers: Layers) -> Floats:
        blocks = np.array_split(np.arange(len(self._cut)), self._batches)
        return np.concatenate([_forward(layers, self._scaled(at)) for at in blocks])

    def _of_cut(self, values: Floats) -> Floats:
        """For each example, the sums over its cut."""
        sums = np.column_stack([np.bincount(self._cut, column) for column in values.T])
        return sums.astype(np.float32)[self._cut]


def _forward(layers: Layers, values: Floats) -> Any:
    for at in range(0, len(layers) - 2, 2):
        values = anp.dot(values, layers[at]) + layers[at + 1]
        values = values * (values > 0)
    return anp.minimum(anp.dot(values, layers[-2]) + layers[-1], _LARGEST_LOG)


def _descend(
    layers: Layers,
    loss: Callable[..., Any],
    batches: Iterator[tuple[Any, ...]],
    steps: int,
    rate: float,
    decay: float,
    anchor: Layers,
) -> None:
    """AdamW, in place. Weights decay towards the anchor, and the rate falls to nothing."""
    slopes_of = grad(loss)
    means, squares = [0 * layer for layer in layers], [0 * layer for layer in layers]
    for step, batch in enumerate(batches, 1):
        pace = rate * min(step / _WARM_UP_STEPS, 1) * (1 - step / steps)
        for at, slope in enumerate(slopes_of(layers, *batch)):
            means[at] += 0.1 * (slope - means[at])
            squares[at] += 0.01 * (slope**2 - squares[at])
            move = means[at] / (np.sqrt(squares[at] / (1 - 0.99**step)) + 1e-8)
            layers[at] -= pace * (move + decay * (layers[at].ndim == 2) * (layers[at] - anchor[at]))
