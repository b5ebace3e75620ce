"""A cheap token estimate: each byte has a weight that depends on it and on the byte before."""

import pkgutil
import zlib

import numpy as np
from numpy.typing import NDArray

from jevfold.core.text.surrogates import encode

WEIGHT_PER_TOKEN = 32

_BLOCK = 1 << 15  # `take` widens its indices to eight bytes each; a block of them stays in cache
_PAIR = np.dtype("<u2")  # previous byte + 256 * byte
# One byte for each pair, written by scripts/calibrate_tokens.py.
_PACKED = pkgutil.get_data(__package__, "token_weights.zlib") or b""
_WEIGHTS = np.frombuffer(zlib.decompress(_PACKED), np.uint8)


def byte_weights(data: bytes) -> NDArray[np.uint8]:
    """The weight of each byte of UTF-8 text. The first counts as if a newline came before it.

    So the weight of lines joined by newlines is the sum of the lines' weights.
    """
    size = len(data)
    pairs = np.ndarray((size,), _PAIR, b"\n" + data, strides=(1,))
    if size <= _BLOCK:
        return _WEIGHTS.take(pairs)
    weights = np.empty(size, np.uint8)
    for start in range(0, size, _BLOCK):
        block = slice(start, start + _BLOCK)
        _WEIGHTS.take(pairs[block], out=weights[block], mode="wrap")  # "raise" would buffer `out`
    return weights


def weight_of(text: str) -> int:
    """The weight of a text and a closing newline."""
    weights = byte_weights(encode(text) + b"\n")
    return int(np.add.reduce(weights, dtype=np.int64))


def estimate_tokens(text: str) -> int:
    """About as many tokens as a current Claude model counts, erring slightly high."""
    return -(-weight_of(text) // WEIGHT_PER_TOKEN) if text else 0
