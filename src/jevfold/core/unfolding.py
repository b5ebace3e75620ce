"""Put the originals back behind earlier folds, so that each compaction plans from them afresh.

A tool can print text that looks like a fold. So a text counts as one only if every passage that it
shows is really in the original that it names; anything else is plain text, and is not lost.
A model can copy a marker too, so prose and arguments unfold only to their own kind of original.
"""

import json
from collections.abc import Mapping
from typing import Any

from jevfold.core import markers
from jevfold.core.listing import Originals
from jevfold.core.markers import Fold
from jevfold.core.original import Original
from jevfold.core.promises import Promise, upholds
from jevfold.core.text.json_lines import readable
from jevfold.core.text.surrogates import encodable


@upholds(Promise.PRIVATE)
def unfold_argument(value: Any, originals: Originals) -> Any:
    id, is_json = markers.read_argument_marker(value) or ("", False)
    if id not in originals or originals[id].kind != "argument":
        return value
    try:
        return json.loads(originals[id].text) if is_json else originals[id].text
    except (ValueError, RecursionError):  # the marker is not one that we wrote
        return value


@upholds(Promise.PRIVATE)
def unfold_prose(text: str, originals: Originals) -> str:
    id = id_of_fold(text) or ""
    is_prose = id in originals and originals[id].kind == "text"
    return unfold_result(text, originals, {}) if is_prose else text


def unfold_result(text: str, originals: Originals, arguments: Mapping[str, Any]) -> str:
    """A result may begin with passages from its call's folded `arguments`, which are left out."""
    at, quoted = 0, set[str]()
    while text.startswith(markers.OPENING, at) and (found := markers.read_fold(text, at)):
        fold, end = found
        if fold.id not in originals or not _is_faithful(fold, originals[fold.id]):
            break
        if fold.argument is None:
            return originals[fold.id].text if end == len(text) else text[at:]
        is_folded = arguments.get(fold.argument) == markers.argument_marker(fold.id)
        if not is_folded or fold.argument in quoted:
            break
        at = end
        quoted.add(fold.argument)
    return text[at:]


def id_of_fold(text: str) -> str | None:
    found = markers.read_fold(text) if text.startswith(markers.OPENING) else None
    return found[0].id if found else None


def _is_faithful(fold: Fold, original: Original) -> bool:
    texts = {original.text, readable(original.text)} if fold.passages else ()
    forms = [encodable(text).split("\n") for text in texts]
    # The archive keeps one numbering for a text, but a listing can also be met as plain text.
    return all(
        any(_shows(passage, lines, first) for lines in forms for first in (original.first_line, 1))
        for passage in fold.passages
    )


def _shows(passage: markers.Passage, lines: list[str], first_line: int) -> bool:
    shown, start = passage.text.split("\n"), passage.first - first_line
    sources = lines[start : start + len(shown)] if start >= 0 else []
    return len(sources) == len(shown) and all(map(str.__contains__, sources, shown))
