"""The errors of an API that the proxy can cure. Each server words them in its own way."""

import re
from typing import Literal

Cause = Literal["too long", "stale thinking"]

STATUSES = (400, 413, 422)

_TOO_LONG = re.compile(
    r"(prompt|input) is too long|context_length_exceeded|exceed_context_size|request_too_large"
    r"|maximum (context|prompt) length|exceed\w* (\w+\W+){0,4}context (window|limit|size|length)"
    r"|exceeds the maximum number of tokens|exceeded model token limit",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:\d (?:tokens )?(?:>|\\u003e)|maximum (?:context|prompt) length (?:is|of)|n_ctx\W+"
    r"|tokens allowed|token limit:) ?\(?(\d{4,8})\b"
)


def cause_of(error: str) -> Cause | None:
    if "bound to a different conversation" in error:
        return "stale thinking"
    return "too long" if _TOO_LONG.search(error) else None


def window_in(error: str) -> int | None:
    found = _WINDOW.search(error)
    return int(found[1]) if found else None
