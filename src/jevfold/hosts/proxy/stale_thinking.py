"""Leave out the thinking that Anthropic would refuse because it was signed with another request.

A signature covers the tools and all earlier messages. So thinking is stale if it is from before the
proxy added its tool, or from under plans that are now out of reach. Once it is out it must stay
out, so its signatures are stored among the conversation's plans.
"""

import hashlib
import json
from collections.abc import Collection
from typing import Any

from jevfold.archive import PlanStore

_KIND = "stale-"  # keys have three fields, like those of patches, which pass them over
_SEALS = {"thinking": "signature", "redacted_thinking": "data"}


def seals_in(messages: list[Any]) -> set[str]:
    return {seal for message in messages for seal in map(_seal, _blocks(message)) if seal}


def without(seals: Collection[str], messages: list[Any]) -> list[Any]:
    if not seals:
        return messages
    left = []
    for message in messages:
        blocks = _blocks(message)
        kept = [block for block in blocks if _seal(block) not in seals]
        if len(kept) == len(blocks):
            left.append(message)
        elif kept:
            left.append(message | {"content": kept})
    return left


def store(plans: PlanStore, conversation: str, seals: Collection[str]) -> None:
    record = json.dumps(sorted(seals))
    plans.put_plan(conversation, f"{_KIND}{_digest(record)}:0:", record.encode())


def stored(plans: PlanStore, conversation: str, keys: Collection[str]) -> set[str]:
    own = [key for key in keys if key.startswith(_KIND)]
    records = plans.get_plans(conversation, own).values() if own else ()
    return {seal for record in records for seal in json.loads(record)}


def _blocks(message: Any) -> list[Any]:
    content = message.get("content")
    return content if isinstance(content, list) else []


def _seal(block: Any) -> str | None:
    key = _SEALS.get(block.get("type"))
    return _digest(block[key]) if key and block.get(key) else None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
