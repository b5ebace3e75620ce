"""Turn a plan into pi's context edits.

An edit replaces or omits the content of one entry. It cannot add an entry, nor change the call that
a result answers. So a log borrows the id and the two entries of a call that has left.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jevfold.core.view import Call, Edits, Log, Thinking, Voice
from jevfold.formats.anthropic import AnthropicView
from jevfold.formats.anthropic_blocks import Block, text_block
from jevfold.hosts.pi.messages import Message, is_sent, own_blocks, read, written


class EntriesView:
    """Each entry has `id` and `message`. One without an id is a prompt that is not stored yet.

    `loses_thinking` says that pi will put a note first, which no signed thinking may follow.
    """

    def __init__(self, entries: Sequence[Message], loses_thinking: bool = False) -> None:
        self._entries = [entry for entry in entries if is_sent(entry["message"])]
        self._messages = read([entry["message"] for entry in self._entries])
        numbered = list(enumerate(self._entries))
        voices = {at: Voice.HOST for at, entry in numbered if entry["message"]["role"] == "custom"}
        pinned = {at for at, entry in numbered if "id" not in entry}
        self._inner = AnthropicView(self._messages, voices, pinned)
        self.parts = self._inner.parts
        thinking = (at for at, part in enumerate(self.parts) if isinstance(part, Thinking))
        self._lost = set(thinking if loses_thinking else ())

    def apply(self, edits: Edits) -> list[Any]:
        """The edits, in an order that leaves the conversation valid wherever a crash stops it."""
        rewritten = self._inner.rewrite(self._with_borrowed_calls(edits))
        rows, notes = [], list[Block]()
        for entry, before, after in zip(self._entries, self._messages, rewritten, strict=True):
            message, blocks = entry["message"], after["content"] if after else []
            if not _can_hold(entry, blocks):
                notes += (b for b in blocks if b["type"] == "text" and b not in before["content"])
                blocks = [block for block in blocks if block in before["content"]]
            elif notes and blocks and message["role"] == "user":
                blocks, notes = [*notes, *blocks], []
            if blocks == before["content"]:
                continue
            content = _with_paired_ids(written(blocks, message), message)
            if content != own_blocks(message):
                edit = {"id": entry["id"], "replacement": {"content": content} if blocks else None}
                rows.append((message["role"] != "toolResult", edit))
        # pi answers a call that has no result, but sends a result that has no call.
        return [edit for _, edit in sorted(rows, key=lambda row: row[0])]

    def extra_fields(self, edits: Edits) -> str:
        return ""  # they stay in pi's file

    def pin_refused(self, edits: Edits) -> bool:
        return False

    def lost_thinking(self, edits: Edits) -> list[str]:
        lost = (self.parts[at] for at in sorted(self._lost - edits.removed))
        return [part.text for part in lost if isinstance(part, Thinking)]

    def _with_borrowed_calls(self, edits: Edits) -> Edits:
        """Each log becomes new arguments and a new result for a call that would have left.

        That is the first such call of its reply, which holds Gemini's signature and follows
        OpenAI's reasoning.
        """
        logs: dict[int, Log] = {}
        notes = {at: list(texts) for at, texts in edits.notes.items()}
        free = [(at, p) for at in sorted(edits.removed) if isinstance(p := self.parts[at], Call)]
        for at, log in sorted(edits.logs.items()):
            earlier, free = [c for c in free if c[0] <= at], [c for c in free if c[0] > at]
            if earlier:
                place, call = next(c for c in earlier if c[1].turn == earlier[-1][1].turn)
                logs[place] = log._replace(id=call.id)
            else:  # only words have left, and the log's first line leads to them
                notes.setdefault(at, []).append(log.text.partition("\n")[0])
        return replace(edits, removed=edits.removed | self._lost, logs=logs, notes=notes)


def _can_hold(entry: Message, blocks: Sequence[Block]) -> bool:
    message = entry["message"]
    if message["role"] == "toolResult":
        return not blocks or blocks[0]["type"] == "tool_result"
    return "id" in entry and "content" in message


def _with_paired_ids(content: list[Block], message: Message) -> list[Block]:
    """OpenAI refuses an item that has an id but has lost its reasoning.

    A text can do without its id. That of a call is part of the id which its result names, so what
    led up to the call is put back.
    """
    if "responses" not in message.get("api", ""):
        return content
    own = own_blocks(message)
    if not any(block["type"] == "thinking" for block in own):
        return content
    if any(block["type"] == "toolCall" for block in content):
        return own[: _first_call(own)] + content[_first_call(content) :]
    if any(block["type"] == "thinking" for block in content):
        return content
    return [_without_id(block) for block in content]


def _first_call(content: Sequence[Block]) -> int:
    return next(at for at, block in enumerate(content) if block["type"] == "toolCall")


def _without_id(text: Block) -> Block:
    """The signature is either the id, or JSON that also says whether this is the final answer."""
    signature = text.get("textSignature", "")
    if not signature.startswith("{"):
        return text_block(text["text"])
    return text | {"textSignature": json.dumps(json.loads(signature) | {"id": ""})}
