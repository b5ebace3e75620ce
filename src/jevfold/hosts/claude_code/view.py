"""The client's rows and their riders as a view. `apply` returns the rows to hand back."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from jevfold.core.view import Edits, Part, Result, Voice
from jevfold.errors import InputError
from jevfold.formats.anthropic import AnthropicView
from jevfold.formats.claude_code.records import Block, as_blocks
from jevfold.hosts.claude_code.rebuilding import Rebuilt, rebuild, text_row
from jevfold.hosts.claude_code.rows import Exchange, Message, Row, is_text


class RowsView:
    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = exchanges
        self._messages: list[Message] = []
        self._first_parts: list[int] = []
        anchored: set[str] = set()
        count = 0
        for exchange in exchanges:
            for row in exchange.rows:
                if _pin_pasted_media(row):
                    anchored |= row.ids("tool_result", "tool_use_id")
            messages = _sent(exchange)
            self._messages += messages
            self._first_parts.append(count)
            count += sum(_part_count(block) for message in messages for block in message.blocks)
        self._given = [{"role": m.role, "content": m.blocks} for m in self._messages]
        self._inner = AnthropicView(
            self._given,
            voices={at: m.voice for at, m in enumerate(self._messages) if m.voice},
            pinned={at for at, m in enumerate(self._messages) if m.pinned},
        )
        self.parts: list[Part] = [
            p._replace(anchored=True) if isinstance(p, Result) and p.call_id in anchored else p
            for p in self._inner.parts
        ]
        assert count == len(self.parts)

    def extra_fields(self, edits: Edits) -> str:
        return self._inner.extra_fields(edits)

    def apply(self, edits: Edits) -> list[Any]:
        rebuilt = self.rebuild(edits)
        if rebuilt.stuck:
            raise InputError("the client cannot rebuild some of the rows that the plan edits")
        return rebuilt.rows

    def rebuild(self, edits: Edits) -> Rebuilt:
        rewritten = self._inner.rewrite(replace(edits, notes={}))
        edited: dict[Message, list[Block]] = {
            message: new["content"] if new else []
            for message, old, new in zip(self._messages, self._given, rewritten, strict=True)
            if new is not old
        }
        notes: defaultdict[int, list[str]] = defaultdict(list)
        for part in sorted(edits.notes):
            notes[bisect_right(self._first_parts, part) - 1] += edits.notes[part]
        rebuilt, waiting = Rebuilt(), []
        for number, exchange in enumerate(self._exchanges):
            rebuild(exchange, edited, rebuilt)
            waiting += notes[number]
            if exchange.answers:  # each note is a row, so that it comes back as a text of its own
                rebuilt.rows += map(text_row, waiting)
                waiting = []
        rebuilt.rows += map(text_row, waiting)
        return rebuilt


def _sent(exchange: Exchange) -> list[Message]:
    """In the order of a request. A result's disposable riders leave with it, so do not count."""
    is_prompt = not exchange.response
    riders = (r for row in exchange.rows for r in row.riders if is_prompt or not r.is_disposable)
    return [*(row for row in exchange.rows if row.blocks and not row.is_shadow), *riders]


def _pin_pasted_media(row: Row) -> bool:
    """What a person pasted stays. Returns whether the row must keep its place to carry it."""
    is_prompt = row.role == "user" and not row.ids("tool_result", "tool_use_id")
    pasted = (
        rider.may_hide_media or (rider.voice is Voice.TYPED and not all(map(is_text, rider.blocks)))
        for rider in row.riders
    )
    if not (row.is_shadow or any(pasted) or (is_prompt and not all(map(is_text, row.blocks)))):
        return False
    row.pinned |= is_prompt or row.is_shadow
    for rider in row.riders:
        rider.pinned = True
    return True


def _part_count(block: Block) -> int:
    """As `AnthropicView` counts them: every result opens with a text, if only an empty one."""
    inner = as_blocks(block.get("content")) if block.get("type") == "tool_result" else []
    return len(inner) + (not inner or inner[0].get("type") != "text")
