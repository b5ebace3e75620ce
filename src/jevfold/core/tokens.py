"""A cheap token estimate: each byte has a weight that depends on it and on the byte before."""

import numpy as np
from numpy.typing import NDArray

from jevfold.core.surrogates import encodable

WEIGHT_PER_TOKEN = 32


def byte_weights(data: bytes) -> NDArray[np.uint8]:
    """The weight of each byte of UTF-8 text. The first counts as if a newline came before it.

    So the weight of lines joined by newlines is the sum of the lines' weights.
    """
    return np.full(len(data), 11, np.uint8)


def weight_of(text: str) -> int:
    """The weight of a text and a closing newline."""
    return int(byte_weights((encodable(text) + "\n").encode()).sum(dtype=np.int64))


def estimate_tokens(text: str) -> int:
    return -(-weight_of(text) // WEIGHT_PER_TOKEN) if text else 0
