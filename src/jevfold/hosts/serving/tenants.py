"""Tenants: each has its own tokens, and its own conversations in the one archive.

The tenant with the empty name is the server's owner, whose token is JEVFOLD_TOKEN.
"""

import re
import tomllib
from pathlib import Path
from typing import Any

from jevfold.errors import UsageError

TOKEN_VARIABLE = "JEVFOLD_TOKEN"

# A name holds no slash, so one tenant's prefix never begins another's.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_TOKEN = re.compile(r"[!-~]{16,512}")
_MOST_BYTES = 4_000_000


def prefix_of(tenant: str) -> str:
    """What the archive's names of all the tenant's conversations begin with."""
    return f"tenant:{tenant}/"


def scoped(tenant: str, conversation: str) -> str:
    """The archive's name for one of the tenant's conversations."""
    return prefix_of(tenant) + conversation if tenant else conversation


def read_tokens(own_token: str, file: Path | None) -> dict[str, str]:
    """The tenant of each token. No error repeats a token, or a name that may be one."""
    tenants = {own_token: ""} if own_token else {}
    if file is None:
        return tenants
    for number, (name, given) in enumerate(_table_in(file).items(), 1):
        where, tokens = f"{file}, entry {number}", given if isinstance(given, list) else [given]
        if not _NAME.fullmatch(name):
            raise UsageError(f"{where}: a name has up to 64 letters, digits, dots, _ and -")
        if not (tokens and all(isinstance(t, str) and _TOKEN.fullmatch(t) for t in tokens)):
            raise UsageError(
                f'{where}: write NAME = "TOKEN" or a list of tokens, '
                "each of 16 to 512 ASCII characters without spaces"
            )
        if any(tenants.setdefault(token, name) != name for token in tokens):
            raise UsageError(f"{where}: another tenant, or {TOKEN_VARIABLE}, has the same token")
    return tenants


def _table_in(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            data = stream.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise UsageError(f"it is larger than {_MOST_BYTES:,} bytes")
        is_utf16 = data.startswith((b"\xff\xfe", b"\xfe\xff"))
        table = tomllib.loads(data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read the tenants in {file}: {cause}") from None
    if not table:  # or the server would start with no token at all
        raise UsageError(f"{file} names no tenant")
    return table
