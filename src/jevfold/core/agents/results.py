"""What the results of agents' tools say, beyond their text."""

import json
import re
from collections.abc import Mapping

from jevfold.core.agents.tools import ToolKind

SUBAGENT_FOOTER = re.compile(rb"agentId: |<usage>")
"""Where the host's bookkeeping begins, after a subagent's report."""
# A person's words count only at the start of a result, where a file or a page cannot put them.
_HEADER = r"(?:\[[^\n]{1,500}\] Result:\s*|Error: |<tool_use_error>)?"
_VERDICT = re.compile(
    _HEADER + r"(?:The )?(?:user|human|operator|reviewer) (?:has )?(?:doesn't want to proceed"
    r"|denied|rejected|declined|refused|approved|answered|provided|responded|replied)",
    re.IGNORECASE,
)
_NAMED_WORDS = re.compile(
    r"(?:said|reason|feedback|questions?|message|context)\b[^:\n]{0,60}:\s*\S"
)
_WORDS_AT_ONCE = re.compile(r"[^\n.]{0,60}:\s*\S")
_TAGS = "user_message|answer|feedback|user_response"
_TAGGED = re.compile(_HEADER + rf"\s*<({_TAGS})>")
_CLOSING_TAG = re.compile(rf"</(?:{_TAGS})>")
_REPLY_KEYS = {"user_response", "user_answer", "user_feedback", "userResponse"}
_DECISIONS = ("denied", "rejected", "approved", "guidance")
_HEAD_CHARS = 1000

_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
_FLAG = re.compile(r'"(?:exit_?[cC]ode|return_?code|is_?[eE]rror|success|ok|status|error)\\?":')
_decode = json.JSONDecoder(strict=False).raw_decode
_SKILL_RECEIPT = re.compile(r'Skill ".{1,200}" completed')
_SHORTEST_SKILL_BODY = 200
_TASK_CREATED = re.compile(r"Task #(\w+) created")


def holds_users_words(kind: ToolKind, failed: bool, result: str) -> bool:
    return users_words_end(kind, failed, result) > 0


def users_words_end(kind: ToolKind, failed: bool, result: str) -> int:
    """How many of its first characters are a person's answer, or their reason for a decision."""
    if kind is ToolKind.QUESTION and not failed:
        return len(result)
    # A file or a command's output may well begin with such a phrase, tag or key.
    shows_data = kind in (ToolKind.READ, ToolKind.SEARCH, ToolKind.SHELL, ToolKind.SUBAGENT)
    head = result[:_HEAD_CHARS]
    is_decision = _VERDICT.match(head) and (
        _NAMED_WORDS.search(head) or ((failed or not shows_data) and _WORDS_AT_ONCE.match(head))
    )
    if is_decision or (not shows_data and _TAGGED.match(result)):
        closing = _CLOSING_TAG.search(result)
        return closing.end() if closing else len(result)
    if result.startswith("{") and ('"user' in result or '"feedback"' in result):
        fields, end = _object_at(result, 0)
        if fields.get("status") in _DECISIONS and isinstance(fields.get("feedback"), str):
            return end
        if not shows_data and fields.keys() & _REPLY_KEYS:
            return end
    return 0


def _object_at(text: str, start: int) -> tuple[dict[str, object], int]:
    """The JSON object that starts there, and where it ends. Empty if it cannot be read."""
    try:
        return _decode(text, start)
    except (ValueError, RecursionError):
        return {}, 0


def flags_failure(result: str) -> bool:
    """Whether a result in JSON says that its call failed. A host may put a few lines first."""
    start = result.find("{", 0, _HEAD_CHARS // 4)
    if start < 0 or (start and result[start - 1] != "\n") or not _FLAG.search(result):
        return False
    fields, end = _object_at(result, start)
    if result[end:].strip():
        return False
    nested = fields.get("metadata")
    fields |= nested if isinstance(nested, dict) else {}
    return (
        any(type(fields.get(key)) is int and fields[key] != 0 for key in _EXIT_KEYS)
        or any(fields.get(key) is True for key in ("isError", "is_error"))
        or any(fields.get(key) is False for key in ("success", "ok"))
        or fields.get("status") == "error"
        or (bool(fields.get("error")) and (len(fields) <= 2 or fields.get("status") == "failed"))
        or any(flags_failure(text) for text in _texts_in(fields.get("content")))
    )


def _texts_in(content: object) -> list[str]:
    """MCP's list of content, whose text may be JSON again."""
    blocks = [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []
    return [block["text"] for block in blocks if isinstance(block.get("text"), str)]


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


def todo_lines(todos: object) -> list[str]:
    """A line for each item of a todo list, or none if the list has some other shape."""
    lines = []
    for item in todos if isinstance(todos, list) else ():
        fields = item if isinstance(item, Mapping) else {}
        text = fields.get("content") or fields.get("step") or fields.get("title")
        if not isinstance(text, str) or "status" not in fields:
            return []
        lines.append(" ".join(f"- [{fields['status']}] {text}".split()))
    return lines
