"""A small neural network in whole numbers, so that its output is the same on every machine.

Inputs, weights and activations are integers held in float32. No sum leaves the range that float32
holds exactly, so the order in which a matrix library adds them cannot matter.
"""

from typing import NamedTuple

import numpy as np

from jevfold.core.rows import Floats

STEPS = 16
"""Inputs and activations are rounded to 1/16."""
WEIGHT_STEPS = 128
_LARGEST_ACTIVATION = 16 * STEPS
_BLOCK_ROWS = 4096


class Network(NamedTuple):
    weights: list[Floats]
    biases: list[Floats]

    def first_layer(self, inputs: Floats, offset: int = 0) -> Floats:
        """The first layer's sums over the inputs from `offset`, which many rows may share."""
        return np.rint(inputs * STEPS) @ self.weights[0][offset : offset + inputs.shape[1]]

    def logits(self, sums: Floats) -> Floats:
        for weights, bias in zip(self.weights[1:], self.biases, strict=False):
            sums += bias
            sums *= np.float32(1 / WEIGHT_STEPS)
            sums = np.rint(np.clip(sums, 0, _LARGEST_ACTIVATION, out=sums), out=sums) @ weights
        return (sums + self.biases[-1]) / np.float32(STEPS * WEIGHT_STEPS)
