"""URLs in the settings. Any of them may hold a password, which no message repeats."""

import re
from typing import Annotated
from urllib.parse import urlsplit

from jevfold.errors import UsageError

# Two letters or more, because "C://data" is a Windows path.
_SCHEME = re.compile(r"\s*([a-zA-Z][\w+.-]+)://")
# Both reach as far as a password could, even one whose special characters are not encoded.
_IN_PARAMETER = re.compile(r"(password|secret|_key)=.*?(?=&\w+=|\Z)", re.IGNORECASE | re.DOTALL)
_BEFORE_HOST = re.compile(r"(://[^:/]*):.*@", re.DOTALL)


def scheme_of(location: object) -> str | None:
    """None unless it is a URL."""
    found = _SCHEME.match(location) if isinstance(location, str) else None
    return found[1].lower() if found else None


def without_password(location: str) -> str:
    return _BEFORE_HOST.sub(r"\1:***@", _IN_PARAMETER.sub(r"\1=***", location))


def _check_url(name: str, url: str | None) -> None:
    if url is None:
        return
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or any(mark in url for mark in "@?# ") or not url.isprintable():
        # The value is not repeated: it may hold a password.
        raise UsageError(f"{name} must be an http or https address with no password or query")


HttpUrl = Annotated[str | None, _check_url]
