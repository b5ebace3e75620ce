"""The compaction item with which jevfold answers Codex: it holds the kept items themselves.

Codex stores the item without looking into it, so it survives a resume, a fork and the loss of the
archive. No API can read it, so it is unpacked before a request goes out. Later releases must read
this form.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Any

from jevfold.core.agents.notices import is_project_rules
from jevfold.core.limits import MAX_BYTES
from jevfold.errors import InputError

Item = dict[str, Any]

PREFIX = "jevfold:1:"
_SETUP_TYPES = ("additional_tools", "configuration_update")


def packed(items: Sequence[Item]) -> Item:
    kept = [item for item in items if not _is_setup(item)]
    data = b64encode(zlib.compress(json.dumps(kept, separators=(",", ":")).encode()))
    return {"type": "compaction", "encrypted_content": PREFIX + data.decode()}


def is_ours(item: Item) -> bool:
    content = item.get("encrypted_content") if item.get("type") == "compaction" else None
    return isinstance(content, str) and content.startswith(PREFIX)


def unpacked(items: list[Item]) -> list[Item]:
    """Before the item Codex repeats the user's messages, which the kept ones already hold."""
    for at in reversed(range(len(items))):
        if is_ours(items[at]):
            setup = filter(_is_setup, items[:at])
            return [*setup, *_content_of(items[at]), *items[at + 1 :]]
    return items


def _content_of(item: Item) -> list[Item]:
    try:
        data = b64decode(item["encrypted_content"].removeprefix(PREFIX))
        kept = json.loads(zlib.decompressobj().decompress(data, MAX_BYTES))
    except (ValueError, zlib.error, RecursionError) as error:
        raise InputError(f"the item that holds its compacted history is damaged: {error}") from None
    if not (isinstance(kept, list) and all(isinstance(one, dict) for one in kept)):
        raise InputError("the item that holds its compacted history is no list of items")
    return kept


def _is_setup(item: Item) -> bool:
    """Tools, instructions and the environment, which Codex states anew after a compaction."""
    if item.get("type") in _SETUP_TYPES or item.get("role") in ("developer", "system"):
        return True
    content = item.get("content")
    if item.get("role") != "user" or not isinstance(content, list):
        return False
    texts = (str(block.get("text", "")) for block in content if isinstance(block, dict))
    return any(text.startswith("<environment_context>") or is_project_rules(text) for text in texts)
