"""The fitted numbers: one network for rows, one for names."""

import json
import pkgutil
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from jevfold.core.text.rows import Floats
from jevfold.errors import UsageError
from jevfold.judges.local.features import FEATURES_VERSION, Features, Uses
from jevfold.judges.local.network import Network

# The networks say where each kind of need will fall. These say how much each kind counts.
_LINES, _EDITS, _NAMES = 0.9, 1.5, 0.75
_WIDEST_ODDS = 30


class OtherReleaseError(UsageError):
    """The weights are sound, but for other features."""


class Model(NamedTuple):
    rows: Network
    names: Network

    def uses(self, features: Features) -> Uses:
        line, edit = self.rows.predict(features.of_pieces, features.row_piece, features.of_rows).T
        name = self.names.predict(features.of_pieces, features.name_piece, features.of_names)
        return Uses(
            _shares(line, features.line_share, _LINES),
            _shares(edit, 1, _EDITS),
            _shares(name[:, 0], 1, _NAMES),
        )

    def to_json(self) -> str:
        networks = [[[a.astype(int).tolist() for a in arrays] for arrays in net] for net in self]
        stored = {"features": FEATURES_VERSION, "networks": networks}
        return json.dumps(stored, separators=(",", ":")) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            stored = json.loads(text)
            version = stored["features"]
            rows, names = (
                Network(*([np.array(a, np.float32) for a in arrays] for arrays in network))
                for network in stored["networks"]
            )
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"these are not the local judge's weights: {error}") from error
        if version != FEATURES_VERSION:
            raise OtherReleaseError(
                "these weights were fitted for another release: run `jevfold tune`"
            )
        return cls(rows, names)


def _shares(logs: Floats, counted: Floats | int, total: float) -> Floats:
    odds = np.exp(logs.clip(-_WIDEST_ODDS, _WIDEST_ODDS))
    shares: Floats = odds * np.float32(total / (np.sum(odds * counted, dtype=np.float64) or 1))
    return shares


@cache
def shipped_model() -> Model:
    return Model.from_json(pkgutil.get_data(__package__, "weights.json") or b"")
