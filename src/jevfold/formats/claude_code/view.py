"""A transcript as a view: each row that the model sees is one Anthropic message."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

from jevfold.core.agents.voices import TYPED_MID_TURN, voice_of_user_text
from jevfold.core.markers import OPENING
from jevfold.core.view import Call, Edits, Part, Text, Voice
from jevfold.formats.anthropic import AnthropicView
from jevfold.formats.claude_code.attachments import Shown, shown_by
from jevfold.formats.claude_code.branch import is_linked, live_branch
from jevfold.formats.claude_code.records import (
    NOT_TYPED,
    RECALL_TOOL,
    Block,
    Record,
    answered_by,
    as_blocks,
    blocks_of,
    is_boundary,
    is_dialogue,
    newest,
    object_at,
    text_at,
    user_row,
    with_content,
)
from jevfold.formats.claude_code.repair import THINKING, in_request_order, is_sent

_COMMAND_MARKUP = re.compile(r"<command-message>[^<]*|</?command-\w+>")

# Logs of past requests and running calls. They repeat the text that was folded.
_LOGS = ("api-request", "api-request-blob", "api-request-shape", "call-started", "progress")
_COPIES = ("toolUseResult", "mcpMeta", "wireToolInputs")
_PRESERVED = ("preservedSegment", "preservedMessages")


class TranscriptView:
    """`apply` returns the records of a transcript that the client can resume.

    `repairs` counts what was broken in the input, by what was done about it.
    """

    recall_tool = RECALL_TOOL

    def __init__(self, records: Sequence[Record]) -> None:
        repairs: Counter[str] = Counter()
        self.records = records
        self._rows = in_request_order(live_branch(records, repairs), repairs)
        self.repairs = +repairs
        self._shown = {at: shown for at, row in enumerate(self._rows) if (shown := shown_in(row))}
        self._inner = self._view_of(self._shown)

    @property
    def parts(self) -> Sequence[Part]:
        return self._inner.parts

    @property
    def title(self) -> str:
        """The name that the user or the client gave it, or else the first thing typed."""
        for key in ("customTitle", "aiTitle"):
            if title := newest(self.records, key):
                return title
        texts = [part for part in self.parts if isinstance(part, Text)]
        typed = (part.text for part in texts if part.voice is Voice.TYPED)
        return _COMMAND_MARKUP.sub("", next(typed, texts[0].text if texts else "")).strip()

    @property
    def project(self) -> str | None:
        """The folder in which it began."""
        return newest(self.records[::-1], "cwd")

    def extra_fields(self, edits: Edits) -> str:
        return self._inner.extra_fields(edits)

    def apply(self, edits: Edits) -> list[Any]:
        records = list(self.records)
        if edits or self.repairs:
            records = _as_transcript(records, list(self._edited_rows(edits)))
        return records

    def as_anthropic(self, keep_thinking: bool = False) -> tuple[AnthropicView, int]:
        """A view of plain messages, and how many thinking blocks had to be left out of it.

        Thinking is bound to all that was sent before it, and from the first attachment on, these
        messages are not what the client sent.
        """
        shown, left_out, exact = {}, 0, not self.repairs
        for at, whole in self._shown.items():
            exact &= is_dialogue(self._rows[at])
            blocks = whole.blocks
            if not (exact or keep_thinking):
                blocks = [block for block in blocks if block.get("type") not in THINKING]
                left_out += len(whole.blocks) - len(blocks)
            if blocks:
                # Rows are pinned only because Claude Code would send them again; others will not.
                shown[at] = Shown(blocks, whole.voice)
        return self._view_of(shown), left_out

    def _view_of(self, shown: dict[int, Shown]) -> AnthropicView:
        types = (self._rows[at].get("type") for at in shown)
        roles = ("assistant" if type == "assistant" else "user" for type in types)
        return AnthropicView(
            [{"role": r, "content": s.blocks} for r, s in zip(roles, shown.values(), strict=True)],
            voices={at: s.voice for at, s in enumerate(shown.values()) if s.voice},
            pinned={at for at, s in enumerate(shown.values()) if s.pinned},
        )

    def _edited_rows(self, edits: Edits) -> Iterator[Record]:
        messages = dict(zip(self._shown, self._inner.rewrite(edits), strict=True))
        notes = {note for placed in edits.notes.values() for note in placed}
        folded = {part.id for at in edits.arguments if isinstance(part := self.parts[at], Call)}
        log_ids = {log.id for log in edits.logs.values()}
        shown_rows = list(self._shown)
        inserted = {shown_rows[n]: new for n, new in self._inner.insertions(edits).items()}
        for at, row in enumerate(self._rows):
            if folded and folded.intersection(answered_by(row)):
                row = _without_copies(row)
            if at not in messages:
                yield row
            elif messages[at] is not None:
                content = messages[at]["content"]
                if (answered := content[0].get("tool_use_id")) in log_ids:
                    row = user_row(row, answered, content[:1])  # without the old tool's record
                yield from _rewritten(row, self._shown[at], content, notes)
            for message in inserted.get(at, ()):
                yield self._new_row(row, message)

    def _new_row(self, beside: Record, message: dict[str, Any]) -> Record:
        row = user_row(beside, str(message), message["content"])
        if message["role"] == "user":
            return row
        replies = (r["message"] for r in self._rows if r.get("type") == "assistant" and is_sent(r))
        like: Record = next(replies, {})
        fields: Record = {key: like[key] for key in ("type", "model", "usage") if key in like}
        id = "msg_" + row["uuid"].replace("-", "")
        return row | {"type": "assistant", "message": {"id": id, **fields, **message}}


def shown_in(row: Record) -> Shown | None:
    if not is_dialogue(row):
        return shown_by(row)
    if not is_sent(row):
        return None
    blocks = blocks_of(row)
    text = text_at(blocks[0], "text") or ""
    if row["type"] == "user" and len(blocks) == 1 and text.startswith(NOT_TYPED):
        row = with_content(row, text.removeprefix(NOT_TYPED)) | {"isMeta": True}
    return Shown(blocks_of(row), _voice(row))


def _voice(row: Record) -> Voice | None:
    if row.get("isCompactSummary") or object_at(row, "origin").get("kind") == "task-notification":
        return Voice.HOST
    if not row.get("isMeta"):
        return None
    # A hidden row that reads like a person's words is an expanded command or a skill.
    text = text_at(blocks_of(row)[0], "text") or ""
    if text.startswith(OPENING):
        return Voice.HOST
    reads_as_typed = voice_of_user_text(text) is Voice.TYPED and not TYPED_MID_TURN.search(text)
    return Voice.INSTRUCTIONS if reads_as_typed else None


def _rewritten(
    row: Record, shown: Shown, content: list[Block], notes: Collection[str]
) -> Iterator[Record]:
    """The row as edited, between hidden rows for the notes that were placed at it."""
    if content is shown.blocks:
        yield row
        return
    original = {id(block) for block in shown.blocks}
    runs = groupby(content, lambda b: id(b) not in original and text_at(b, "text") in notes)
    is_first = True
    for place, (is_note, run) in enumerate(runs):
        blocks = list(run)
        # The row's id includes its text, as a later compaction may put other notes here.
        purpose = f"{place} {blocks}"
        if is_note:
            yield user_row(row, purpose, blocks, hidden=True)
            continue
        if blocks == shown.blocks:
            yield row
        elif is_first and is_dialogue(row):
            was_text = isinstance(row["message"].get("content"), str)
            as_text = was_text and blocks == as_blocks(blocks[0].get("text"))
            yield _without_copies(with_content(row, blocks[0]["text"] if as_text else blocks))
        else:  # the client ignores edits to an attachment's text, so write a user row
            typed = shown.voice is Voice.TYPED or (is_dialogue(row) and not row.get("isMeta"))
            yield user_row(row, purpose, blocks, hidden=not typed)
        is_first = False


def _as_transcript(records: Sequence[Record], rows: Sequence[Record]) -> list[Record]:
    """The rows as one chain with no branches, then the records outside it: modes, titles."""
    chain: list[Record] = []
    for row in rows:
        if row.get("type") not in _LOGS:
            chain.append(_settled(row) | {"parentUuid": chain[-1]["uuid"] if chain else None})
    leaf = {"leafUuid": chain[-1]["uuid"]} if chain else {}
    outside = [r for r in records if not is_linked(r) and r.get("type") not in _LOGS]
    return chain + [record | leaf if "leafUuid" in record else record for record in outside]


def _without_copies(row: Record) -> Record:
    """The client keeps a tool's own record of its input and output beside the result."""
    return {key: value for key, value in row.items() if key not in _COPIES}


def _settled(row: Record) -> Record:
    if is_boundary(row):
        metadata = object_at(row, "compactMetadata")
        return row | {"compactMetadata": {k: v for k, v in metadata.items() if k not in _PRESERVED}}
    # On resume the client believes old usage, and would compact again at once.
    if usage := object_at(row.get("message"), "usage"):
        return row | {"message": row["message"] | {"usage": _zeroed(usage)}}
    return row


def _zeroed(value: object) -> object:
    if isinstance(value, dict):
        return {key: _zeroed(item) for key, item in value.items()}
    if isinstance(value, list):
        return []
    return 0 if type(value) is int else value
