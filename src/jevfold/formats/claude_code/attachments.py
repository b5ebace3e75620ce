"""What the model sees of the rows that are not dialogue: attachments and command output.

Recent clients store the text that they sent. For older ones it is put together from the
attachment's own fields, without the client's wording around them.
"""

import json
from collections.abc import Iterator
from typing import NamedTuple

from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.view import Voice
from jevfold.formats.claude_code.records import Block, Record, as_blocks, object_at, text_at

# The fields that the model is shown. The client sends no other kind, or only a line about it.
_SHOWN = {
    "agent_listing_delta": ("addedLines",),
    "compact_file_reference": ("filename",),
    "deferred_tools_delta": ("addedLines",),
    "diagnostics": ("files",),
    "directory": ("path", "content"),
    "edited_text_file": ("filename", "snippet"),
    "file": ("filename", "content"),
    "hook_additional_context": ("content",),
    "hook_blocking_error": ("blockingError",),
    "hook_success": ("content",),
    "instructions": ("files",),
    "invoked_skills": ("skills",),
    "mcp_instructions_delta": ("addedBlocks",),
    "nested_memory": ("content",),
    "plan_file_reference": ("planFilePath", "planContent"),
    "selected_lines_in_ide": ("filename", "content"),
    "skill_listing": ("content",),
    "task_reminder": ("content",),
    "todo_reminder": ("content",),
    "total_tokens_reminder": ("text",),
}
_HOOKS_THAT_SPEAK = ("SessionStart", "UserPromptSubmit")
_INSTRUCTIONS = ("instructions", "invoked_skills", "nested_memory", "plan_file_reference")
_BULK = (
    "compact_file_reference",
    "diagnostics",
    "directory",
    "edited_text_file",
    "file",
    "queued_command",
    "selected_lines_in_ide",
)
_MID_TURN = "The user sent a new message while you were working:"


class Shown(NamedTuple):
    blocks: list[Block]
    voice: Voice | None
    """None if the text itself must tell."""
    pinned: bool = False


def shown_by(record: Record) -> Shown | None:
    if record.get("subtype") == "local_command":
        output = text_at(record, "content") or ""
        is_sent = output.strip() and not record.get("isDisplayOnly")
        return Shown(as_blocks(output), None) if is_sent else None
    attachment = object_at(record, "attachment")
    kind = text_at(attachment, "type") or ""
    voice = _voice(attachment, kind)
    blocks = [b for sent in as_blocks(record.get("rendered")) for b in _content(sent)]
    blocks = blocks or _put_together(attachment, kind, voice)
    if not blocks:
        return None
    # Other kinds, such as tool listings and modes, are pinned: the client would resend them.
    may_leave = kind in _BULK + _INSTRUCTIONS or kind.startswith("hook_") or "reminder" in kind
    return Shown(blocks, voice, pinned=not may_leave)


def _content(holder: Record, key: str = "content") -> list[Block]:
    blocks = as_blocks(holder.get(key))
    return [b for b in blocks if b.get("type") != "text" or (text_at(b, "text") or "").strip()]


def _voice(attachment: Record, kind: str) -> Voice:
    if kind == "queued_command" and attachment.get("commandMode", "prompt") == "prompt":
        if object_at(attachment, "origin").get("kind", "human") != "human":
            return Voice.HOST
        return voice_of_user_text(text_at(attachment, "prompt") or "")
    return Voice.INSTRUCTIONS if kind in _INSTRUCTIONS else Voice.HOST


def _put_together(attachment: Record, kind: str, voice: Voice) -> list[Block]:
    if kind == "queued_command":
        title = _MID_TURN if voice is Voice.TYPED else f"{kind}:"
        return [
            _reminder(title, block["text"]) if block.get("type") == "text" else block
            for block in _content(attachment, "prompt")
        ]
    if kind == "hook_success" and attachment.get("hookEvent") not in _HOOKS_THAT_SPEAK:
        return []
    if media := _attached_image(attachment):
        return [media]
    lines = [line for key in _SHOWN.get(kind, ()) for line in _lines(attachment.get(key)) if line]
    return [_reminder(f"{kind}:", "\n".join(lines))] if lines else []


def _attached_image(attachment: Record) -> Block | None:
    content = object_at(attachment, "content")
    file = object_at(content, "file")
    if "base64" not in file:
        return None
    kind, media_type = ("image", file.get("type"))
    if content.get("type") == "pdf":
        kind, media_type = "document", "application/pdf"
    source = {"type": "base64", "media_type": media_type, "data": file["base64"]}
    return {"type": kind, "source": source}


def _lines(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item)
    elif isinstance(value, dict):
        if body := text_at(object_at(value, "file") or value, "content"):
            yield from (text_at(value, "path") or "", body)
        else:
            yield json.dumps(value, ensure_ascii=False)


def _reminder(title: str, body: str) -> Block:
    return {"type": "text", "text": f"<system-reminder>\n{title}\n{body}\n</system-reminder>"}
