"""A small neural network in whole numbers, so that its sums are the same on every machine.

Inputs, weights and activations are integers held in float32. No sum leaves the range that float32
holds exactly, so the order in which a matrix library adds them cannot matter.
"""

from typing import NamedTuple

import numpy as np

from jevfold.core.rows import Floats, Ints

STEPS = 16
"""Inputs and activations are rounded to 1/16."""
WEIGHT_STEPS = 512
LARGEST_VALUE = 16 * STEPS
_BLOCK_ROWS = 2048  # small enough to stay in the processor's cache


class Network(NamedTuple):
    weights: list[Floats]
    biases: list[Floats]

    def predict(self, of_pieces: Floats, piece: Ints, inputs: Floats) -> Floats:
        """Each example is the features of its piece, which many share, and then its own."""
        shared_weights, own_weights = np.split(self.weights[0], [of_pieces.shape[1]])
        shared = rounded(of_pieces) @ shared_weights + self.biases[0]
        logs = np.empty((len(inputs), len(self.biases[-1])), np.float32)
        for start in range(0, len(inputs), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            sums = rounded(inputs[block]) @ own_weights
            sums += shared[piece[block]]
            for weights, bias in zip(self.weights[1:], self.biases[1:], strict=True):
                sums = rounded(sums, 1 / WEIGHT_STEPS) @ weights
                sums += bias
            logs[block] = sums
        return np.exp(np.minimum(logs / (STEPS * WEIGHT_STEPS), 0))


def rounded(values: Floats, scale: float = STEPS) -> Floats:
    steps = values * np.float32(scale)
    np.clip(steps, 0, LARGEST_VALUE, out=steps)
    return np.rint(steps, out=steps)
