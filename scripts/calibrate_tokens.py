"""Fit the token estimate's table to ctok's counts, and check it on texts left out of the fit."""

import argparse
import random
import string
import zlib
from dataclasses import dataclass
from pathlib import Path

import ctok
import numpy as np
from scipy import optimize, sparse
from token_samples import Samples, gather

from jevfold.core.text.surrogates import encodable
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN

TABLE = Path(__file__).parent.parent / "src/jevfold/core/text/token_weights.zlib"
TOKENIZER = "4.8"
AIM = 1.04  # a target that is passed costs more than one that is not quite filled
# These samples are all about software, and everyday words cost more than its vocabulary.
HIGHER_AIMS = {"prose": 1.09, "chat": 1.06, "Japanese": 1.08, "Korean": 1.07, "Cyrillic": 1.07}
FIT_PIECES, CHECK_PIECES = 1200, 400
PIECES_PER_SAMPLE = 10
KIND_WEIGHT = 10  # an error that a whole kind shares, against errors that cancel out
CLASS_PULL, PAIR_PULL = 0.3, 2.0
PRIOR = 0.5  # tokens a byte, where the samples say nothing
PAIRS = 256 * 256


@dataclass(frozen=True)
class Counted:
    """For each piece of one kind: how often it holds each byte pair, and its true tokens."""

    pairs: sparse.csr_array
    tokens: np.ndarray


def count(samples: Samples, limit: int) -> dict[str, Counted]:
    frame = ctok.token_count("", TOKENIZER)
    counted = {}
    for kind, pieces in sorted(samples.items()):
        pieces = random.Random(0).sample(pieces, len(pieces))
        texts = [encodable(piece) + "\n" for piece in list(dict.fromkeys(pieces))[:limit]]
        # ctok drops a message's last newlines, so one more token follows them.
        tokens = [ctok.token_count(text + "a", TOKENIZER) - frame - 1 for text in texts]
        data = [np.frombuffer(("\n" + text).encode(), np.uint8).astype(int) for text in texts]
        columns = np.concatenate([piece[:-1] + 256 * piece[1:] for piece in data])
        rows = np.repeat(np.arange(len(data)), [len(piece) - 1 for piece in data])
        pairs = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(data), PAIRS))
        counted[kind] = Counted(pairs, np.maximum(1, tokens))
    return counted


def pair_classes() -> np.ndarray:
    """A number for each byte pair, shared by the pairs that should cost about the same."""
    groups = [
        b"aeiouy",
        b"bcdfghklmnprstvw",
        b"jqxz",
        string.ascii_uppercase.encode(),
        string.digits.encode(),
        string.punctuation.encode(),
        b" ",
        b"\t",
        b"\r\n",
        range(0x80, 0xC0),
        range(0xC2, 0xCE),  # from here on, the first bytes of each family of scripts
        range(0xCE, 0xD0),
        range(0xD0, 0xD4),
        range(0xD4, 0xE0),
        range(0xE0, 0xE2),
        [0xE2],
        [0xE3],
        range(0xE4, 0xEA),
        range(0xEA, 0xEE),
        range(0xEE, 0xF0),
        range(0xF0, 0xF5),
    ]
    byte_class = np.zeros(256, int)
    for number, group in enumerate(groups, 1):
        byte_class[list(group)] = number
    return np.add.outer(byte_class * (len(groups) + 1), byte_class).ravel()


def ridge(rows: sparse.csr_array, aims: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
    """Least squares pulled towards a prior, within what a byte can hold, and never free."""
    squares = np.asarray(rows.power(2).sum(axis=0)) + pull
    scale = squares**-0.5  # pairs differ in frequency by orders of magnitude

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        error, moved = rows @ (scaled * scale) - aims, scaled * scale - prior
        gradient = 2 * (rows.T @ error + pull * moved) * scale
        return error @ error + pull * moved @ moved, gradient

    bounds = optimize.Bounds(1 / WEIGHT_PER_TOKEN / scale, 255 / WEIGHT_PER_TOKEN / scale)
    found = optimize.minimize(loss, prior / scale, jac=True, method="L-BFGS-B", bounds=bounds)
    return found.x * scale


def fit(counted: dict[str, Counted]) -> np.ndarray:
    """Fit a cost to each class of pairs, then let each pair move as far as its evidence goes."""
    parts, aims = [], []
    for name, kind in counted.items():
        ratio = HIGHER_AIMS.get(name, AIM)
        spread = np.sqrt(kind.tokens)
        parts.append(sparse.diags_array(1 / spread) @ kind.pairs)
        aims.append(ratio * spread)
        weight = np.sqrt(KIND_WEIGHT / kind.tokens.sum())
        parts.append(sparse.csr_array(weight * kind.pairs.sum(axis=0)[None]))
        aims.append([weight * ratio * kind.tokens.sum()])
    rows, aim = sparse.vstack(parts, format="csr"), np.concatenate(aims)
    classes = pair_classes()
    members = sparse.csr_array((np.ones(PAIRS), (np.arange(PAIRS), classes)))
    costs = ridge(rows @ members, aim, np.full(members.shape[1], PRIOR), CLASS_PULL)[classes]
    seen = np.unique(rows.indices)
    costs[seen] = ridge(rows[:, seen], aim, costs[seen], PAIR_PULL)
    return np.rint(costs * WEIGHT_PER_TOKEN).astype(np.uint8)


def report(weights: np.ndarray, counted: dict[str, Counted]) -> None:
    print("| Kind | Tokens checked | Error | Nine samples in ten |\n|---|--:|--:|--:|")
    for name, kind in counted.items():
        estimates = kind.pairs @ weights / WEIGHT_PER_TOKEN
        starts = np.arange(0, len(estimates), PIECES_PER_SAMPLE)
        errors = np.add.reduceat(estimates, starts) / np.add.reduceat(kind.tokens, starts) - 1
        low, high = np.quantile(errors, [0.05, 0.95])
        total = kind.tokens.sum()
        error = estimates.sum() / total - 1
        print(f"| {name} | {total:,} | {error:+.1%} | {low:+.0%} to {high:+.0%} |")


def write_table(weights: np.ndarray) -> None:
    TABLE.write_bytes(zlib.compress(weights.tobytes(), 9))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path, help="a folder of Claude Code transcripts")
    parser.add_argument("--locales", type=Path, default=Path("/usr/share/locale"))
    args = parser.parse_args()
    to_fit, to_check = gather(args.transcripts, args.locales)
    weights = fit(count(to_fit, FIT_PIECES))
    write_table(weights)
    report(weights, count(to_check, CHECK_PIECES))


if __name__ == "__main__":
    main()
