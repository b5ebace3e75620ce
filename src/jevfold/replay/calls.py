"""Which calls read a file, and what an edit expects to find.

Claude Code has a tool for each, and the measurement goes by those alone. Other agents work
through a shell or a patch, so their calls count by what they do.
"""

from jevfold.core.agents.tools import ToolKind, kind_of, replaced_texts
from jevfold.replay.text import Block


def is_read(call: Block) -> bool:
    if _is_claude_codes(call):
        return bool(call["name"] == "Read")
    return kind_of(call["name"], call["input"]) is ToolKind.READ


def edited_texts(call: Block) -> list[str]:
    if _is_claude_codes(call) or "old_string" in call["input"]:
        return [str(call["input"].get("old_string", ""))]
    return replaced_texts(call["name"], call["input"])


def _is_claude_codes(call: Block) -> bool:
    return bool(call["name"][:1].isupper() or call["name"].startswith("mcp__"))
