"""What the results of agents' tools say, beyond their text."""

import re
from collections.abc import Mapping

from jevfold.core.agents.tools import ToolKind

SUBAGENT_FOOTER = re.compile(rb"agentId: |<usage>")
"""Where the host's bookkeeping begins, after a subagent's report."""
_REFUSAL = "The user doesn't want to proceed"
_REFUSAL_WITH_WORDS = re.compile(r"the user said:|provided the following reason")
_SKILL_RECEIPT = re.compile(r'Skill ".{1,200}" completed')
_SHORTEST_SKILL_BODY = 200
_TASK_CREATED = re.compile(r"Task #(\w+) created")


def holds_users_words(kind: ToolKind, failed: bool, result: str) -> bool:
    """An answer to the agent's question, or the reason that a person gave for refusing a call."""
    if failed:
        return result.startswith(_REFUSAL) and _REFUSAL_WITH_WORDS.search(result) is not None
    return kind is ToolKind.QUESTION


def is_skill_body(kind: ToolKind, failed: bool, result: str) -> bool:
    """The skill's instructions, and not just a receipt for having loaded or run it."""
    if kind is not ToolKind.SKILL or failed:
        return False
    return len(result) > _SHORTEST_SKILL_BODY and not _SKILL_RECEIPT.match(result)


def task_opened(result: str) -> str | None:
    """The id of the task that a todo tool has just made."""
    created = _TASK_CREATED.match(result)
    return created[1] if created else None


def task_closed(arguments: Mapping[str, str]) -> str | None:
    """The id of the task that a todo tool is told to finish or delete."""
    return arguments.get("taskId") if arguments.get("status") in ("completed", "deleted") else None
