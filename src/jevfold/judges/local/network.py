"""A small neural network in whole numbers, so that its sums are the same on every machine.

Inputs, weights and activations are integers held in float32. No sum leaves the range that float32
holds exactly, so the order in which a matrix library adds them cannot matter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jevfold.core.text.rows import Floats, Ints

Inputs = NDArray[np.uint8]
"""A row for each example, and a column for each feature."""

STEPS = 16
"""Inputs and activations are rounded to 1/16."""
WEIGHT_STEPS = 1024
LARGEST_VALUE = 255
_BLOCK_ROWS = 1024  # small enough to stay in the processor's cache
_SLICE_ROWS = 32


class Network(NamedTuple):
    weights: list[Floats]
    biases: list[Floats]

    def predict(self, of_pieces: Inputs, piece: Ints, inputs: Inputs) -> Floats:
        """Logs of odds. Each example is the features of its piece, and then its own."""
        shared_weights, own_weights = np.split(self.weights[0], [of_pieces.shape[1]])
        shared = _product(of_pieces.astype(np.float32), shared_weights) + self.biases[0]
        logs = np.empty((len(inputs), len(self.biases[-1])), np.float32)
        for start in range(0, len(inputs), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            sums = _product(inputs[block].astype(np.float32), own_weights)
            sums += shared.take(piece[block], axis=0)
            for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
                sums *= np.float32(1 / WEIGHT_STEPS)
                sums = _product(np.rint(sums.clip(0, LARGEST_VALUE, out=sums), out=sums), weights)
                sums += bias
            logs[block] = sums
        return logs / np.float32(STEPS * WEIGHT_STEPS)


def _product(values: Floats, weights: Floats) -> Floats:
    """In slices too small for BLAS to use threads, which on a busy machine take 40 times longer."""
    even = len(values) - len(values) % _SLICE_ROWS
    sliced = values[:even].reshape(-1, _SLICE_ROWS, len(weights)) @ weights
    return np.concatenate([sliced.reshape(even, weights.shape[1]), values[even:] @ weights])


def as_inputs(columns: Sequence[np.ndarray]) -> Inputs:
    inputs = np.empty((len(columns), len(columns[0])), np.uint8)
    for column, steps in zip(columns, inputs, strict=True):
        if column.dtype == bool:
            np.multiply(column.view(np.uint8), STEPS, out=steps)
        else:
            steps[:] = np.minimum(column * np.float32(STEPS) + np.float32(0.5), LARGEST_VALUE)
    return inputs.T
