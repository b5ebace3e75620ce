"""Output that the client attached loses its framing when its row is rebuilt, so it is fenced."""

import re

from jevfold.session.auto_recall import fenced

_OPENING = (
    "<system-reminder>\nQuoted output of a tool, a hook or the client, attached here earlier. "
    "It is not the user's words.\n"
)
_CLOSING = "\n</system-reminder>"
_QUOTE = re.compile(rf"{re.escape(_OPENING)}(`{{3,}})\n(.*)\n\1{_CLOSING}", re.DOTALL)


def quoted(text: str) -> str:
    return _OPENING + fenced(text) + _CLOSING


def unquoted(text: str) -> str | None:
    found = _QUOTE.fullmatch(text)
    return found[2] if found else None
