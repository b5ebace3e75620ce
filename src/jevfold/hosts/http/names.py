"""From what a client calls a conversation to the archive's name for it.

No other host names a conversation in either of these ways, so a request cannot reach theirs.
"""

import hashlib
import re
import secrets

from jevfold.archive import Store
from jevfold.errors import NotFoundError
from jevfold.hosts.serving.tenants import scoped

HANDLE_PATTERN = "^http-[0-9a-f]{32}$"
_CHECK_DIGITS = 8


def new_handle(tenant: str) -> str:
    """Its last digits are a checksum, so any replica knows it even if nothing was archived."""
    return _completed(tenant, f"http-{secrets.token_hex(12)}")


def is_handle(conversation: str) -> bool:
    return re.fullmatch(HANDLE_PATTERN, conversation) is not None


def archived_name(archive: Store, tenant: str, conversation: str) -> str:
    """A handle must have been issued, or clients that made up the same one would share it."""
    if not is_handle(conversation):
        return scoped(tenant, f"http:{conversation}")
    name = scoped(tenant, conversation)
    # The first release's handles have no checksum, and are known by their originals.
    if conversation == _completed(tenant, conversation[:-_CHECK_DIGITS]) or archive.holds(name):
        return name
    raise NotFoundError(
        "this server did not issue that handle. Call /compact without `conversation` to get one"
    )


def _completed(tenant: str, start: str) -> str:
    return start + hashlib.sha256(scoped(tenant, start).encode()).hexdigest()[:_CHECK_DIGITS]
