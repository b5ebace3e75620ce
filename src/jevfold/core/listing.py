"""The original behind a ledger note: its wording, its tally, and a line for each unit that left."""

import re
from collections.abc import Iterable

from jevfold.core import markers
from jevfold.core.history import Tally
from jevfold.core.text.surrogates import encodable
from jevfold.core.unfolding import Originals

_TALLY = "calls: {}, failed: {}, texts: {}. Recall an id below for its text."
_TALLY_PATTERN = re.compile(re.escape(_TALLY).replace(r"\{\}", r"(\d{1,12})"))


def write_listing(wording: str, tally: Tally, entries: Iterable[str]) -> str:
    return "\n".join([wording, _TALLY.format(*tally), *entries])


def tally_of_note(text: str, originals: Originals) -> Tally | None:
    """What the text stands for, if it is a ledger note of this conversation."""
    found = markers.MARKER.match(text)
    if found is None or found[1] not in originals:
        return None
    wording, tally, *_ = (originals[found[1]].text + "\n").split("\n", 2)
    counts = _TALLY_PATTERN.fullmatch(tally)
    if counts is None or text.strip() != encodable(markers.note(found[1], wording)):
        return None
    return Tally(*map(int, counts.groups()))
