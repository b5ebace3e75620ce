"""What a model sees and does in Anthropic messages, in the form in which needs are matched."""

import re
from collections.abc import Iterator
from typing import Any

from jevfold.core.agents.tools import ToolKind, kind_of, replaced_texts

Block = dict[str, Any]
Message = dict[str, Any]

CALL_OVERHEAD = 100  # bytes' worth of tokens that the API spends framing a call and its result
MIN_LINE_CHARS = 20

_GUTTER = re.compile(r"\n[^\S\n]*\d+[→\t:-]")
_WORD = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{4,}[A-Za-z0-9_](?:\.[a-z]{1,4}\b)?")
_NOT_PLAIN_ENGLISH = re.compile(r"[a-z][A-Z]|[_.\d-]")


def blocks(message: Message) -> list[Block]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def all_blocks(messages: list[Message]) -> list[Block]:
    return [block for message in messages for block in blocks(message)]


def calls_in(messages: list[Message]) -> int:
    return sum(block["type"] == "tool_use" for block in all_blocks(messages))


def text_of(block: Block) -> str:
    if block["type"] == "tool_use":
        return "\n".join(_values(block["input"]))
    if block["type"] == "tool_result":
        return "\n".join([part.get("text", "") for part in blocks(block)])
    return str(block.get("text", ""))


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None:
        yield str(value)


def bytes_in(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def size_of(block: Block) -> int:
    return bytes_in(text_of(block)) + (CALL_OVERHEAD if block["type"] == "tool_use" else 0)


def plain(text: str) -> str:
    """Text without line numbers, indentation or blank lines."""
    lines = _GUTTER.sub("\n", "\n" + text).split("\n")
    return "\n".join(filter(None, map(str.strip, lines)))


def visible(messages: list[Message]) -> str:
    return plain("\n".join(map(text_of, all_blocks(messages))))


def names_in(text: str) -> set[str]:
    """Identifiers, file names and ids: words of six characters or more that are not English."""
    return set(filter(_NOT_PLAIN_ENGLISH.search, set(_WORD.findall(text))))


def lines_in(text: str) -> set[str]:
    """The lines of a `plain` text that are long enough to be needs."""
    return {line for line in text.split("\n") if len(line) >= MIN_LINE_CHARS}


def is_read(call: Block) -> bool:
    if _is_claude_codes(call):
        return bool(call["name"] == "Read")
    return kind_of(call["name"], call["input"]) is ToolKind.READ


def edited_texts(call: Block) -> list[str]:
    if _is_claude_codes(call) or "old_string" in call["input"]:
        return [str(call["input"].get("old_string", ""))]
    return replaced_texts(call["name"], call["input"])


def _is_claude_codes(call: Block) -> bool:
    """Its calls count by their tool's name. Other agents' calls count by what they do."""
    return bool(call["name"][:1].isupper() or call["name"].startswith("mcp__"))
