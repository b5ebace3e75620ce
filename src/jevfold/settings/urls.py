"""An archive's URL, which may hold a password."""

import re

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
