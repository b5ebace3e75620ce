"""What holds for every judge, format and interface. See docs/how-it-works.md and tests/promises."""

from collections.abc import Callable
from enum import Enum
from typing import TypeVar

_Code = TypeVar("_Code")


class Promise(Enum):
    VERBATIM = "Verbatim"
    NOTHING_IS_LOST = "Nothing is lost"
    PROSE_STAYS = "Prose stays"
    VALID = "Valid"
    EVIDENCE_STAYS = "Evidence stays"
    IT_FITS = "It fits"
    DETERMINISTIC = "Deterministic"
    PRIVATE = "Private"


def upholds(*promises: Promise) -> Callable[[_Code], _Code]:
    """Mark the code that a promise rests on, so that whoever changes it knows what is at stake."""
    return lambda code: code
