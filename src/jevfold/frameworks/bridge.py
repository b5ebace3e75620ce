"""Carry a framework's own messages through a `Compactor`.

Each part of a message goes in as an Anthropic message of one block, tagged with the indexes of its
message and part. The tags come back, and only the messages that changed are rebuilt. A result's
blocks must begin with a text, so that they come back one for one.
"""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from jevfold.errors import UsageError
from jevfold.hosts.loop import Compactor

Block = dict[str, Any]
Message = TypeVar("Message")
Replacements = list[list[Block] | None]
"""For each part of a message, the blocks that stand for it now; None where it is as it was."""


@dataclass(frozen=True)
class Adapter(Generic[Message]):
    """What the bridge must know about one framework's messages."""

    split: Callable[[Message], Iterable[tuple[str, Block]]]
    """The role and the block of each part."""
    rebuild: Callable[[Message, Replacements], Iterable[Message]]
    log_message: Callable[[Block], Message]
    """A new message for the call or the result of an inserted log."""


def prepared(
    compactor: Compactor,
    messages: Sequence[Message],
    conversation: str,
    adapter: Adapter[Message],
    **options: Any,
) -> list[Message]:
    """The options are those of `Compactor.prepare`."""
    given = tagged(messages, adapter)
    sent = compactor.prepare([part for parts in given for part in parts], conversation, **options)
    return restored(messages, given, sent, adapter)


def tagged(messages: Sequence[Message], adapter: Adapter[Message]) -> list[list[Block]]:
    """For each message, its parts as Anthropic messages."""
    given: list[list[Block]] = [
        [
            {"role": role, "content": [block], "place": [at, number]}
            for number, (role, block) in enumerate(adapter.split(message))
        ]
        for at, message in enumerate(messages)
    ]
    first = next((parts[0] for parts in given if parts), None)
    if first and first["role"] == "system":  # that opening would pass for OpenAI's format
        first["role"] = "user"
    return given


def restored(
    messages: Sequence[Message],
    given: list[list[Block]],
    sent: Iterable[Block],
    adapter: Adapter[Message],
) -> list[Message]:
    """The messages, with the changes that turned their tagged parts into `sent`."""
    kept: dict[int, dict[int, Block]] = defaultdict(dict)
    inserted: dict[int, list[Message]] = defaultdict(list)
    tools: dict[str, str] = {}
    at = number = 0
    for part in sent:
        at, number = part.get("place") or (at, number)
        for block in part["content"]:
            if block["type"] == "tool_use":
                tools[block["id"]] = block["name"]
            elif block["type"] == "tool_result" and isinstance(block["content"], str):
                block["tool"] = tools[block["tool_use_id"]]  # frameworks repeat it in the result
        if "place" in part:
            kept[at][number] = part
        else:
            inserted[at].append(adapter.log_message(part["content"][0]))
    output: list[Message] = []
    for at, message in enumerate(messages):
        replacements: Replacements = [
            None if (now := kept[at].get(number)) is part else now["content"] if now else []
            for number, part in enumerate(given[at])
        ]
        if replacements.count(None) == len(replacements):
            output.append(message)
        elif kept[at]:
            output += adapter.rebuild(message, replacements)
        output += inserted.get(at, ())
    return output


def compactor_from(given: Compactor | None, options: dict[str, Any]) -> Compactor:
    if given is not None and not isinstance(given, Compactor):
        raise UsageError(f"compactor must be a jevfold.Compactor, not {given!r}")
    if given and options:
        raise UsageError(f"give a Compactor or its options ({', '.join(options)}), not both")
    return given or Compactor(**options)


def model_name(model: object) -> str | None:
    names = (model, *(getattr(model, key, None) for key in ("model_name", "model", "model_id")))
    return next((name for name in names if isinstance(name, str)), None)


def seconds_since(then: float | None) -> float | None:
    """Never negative, though another machine's clock may have given `then`."""
    return None if then is None else max(0.0, time.time() - then)


def is_log(now: Block, before: Block) -> bool:
    """Whether a call has given way to a log's. A log's result is the only one that is a string."""
    return now["type"] == "tool_use" and (now["id"], now["name"]) != (before["id"], before["name"])


def image_block(media_type: str | None, data: str | None, url: str | None) -> Block:
    source = {"type": "base64", "media_type": media_type, "data": data}
    return {"type": "image", "source": source if data else {"type": "url", "url": url}}


def fixed_block(value: object) -> Block:
    """Something to count and never to change. Encoded media would count far above its cost."""
    text = value if isinstance(value, str) else json.dumps(_without_media(value), default=str)
    return {"type": "fixed", "text": text}


def _without_media(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _without_media(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_media(item) for item in value]
    is_encoded = isinstance(value, str) and len(value) > 1000 and " " not in value[:1000]
    return value[:1000] if is_encoded else value
