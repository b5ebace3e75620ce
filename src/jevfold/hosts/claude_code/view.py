"""The client's rows and their riders as a view, and the rows to hand back after edits.

A row goes back either by its handle, whole and with its riders, or rebuilt. A rebuilt row holds
only text and loses its riders, so those are written out as rows of their own.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.markers import OPENING
from jevfold.core.view import Edits, Part, Result, Voice
from jevfold.errors import InputError
from jevfold.formats.anthropic import AnthropicView
from jevfold.formats.claude_code.records import NOT_TYPED, RECALL_TOOL, Block, as_blocks
from jevfold.formats.claude_code.repair import THINKING
from jevfold.hosts.claude_code.rows import Exchange, Message, Row, is_text, quoted


@dataclass
class _Rebuilt:
    rows: list[int | dict[str, Any]] = field(default_factory=list)
    """The index of a row to keep by its handle, or a row to build."""
    refused: set[Message] = field(default_factory=set)
    """Messages whose edits the client cannot take. If there are any, `rows` must not be used."""
    thinking: list[str] = field(default_factory=list)
    """Thinking that the plan keeps, but that a rebuilt response cannot hold."""


class RowsView:
    recall_tool = RECALL_TOOL

    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self._exchanges = exchanges
        self._read()

    def _read(self) -> None:
        self._last: tuple[Edits, _Rebuilt] | None = None
        self._messages: list[Message] = []
        self._first_parts: list[int] = []
        anchored: set[str] = set()
        count = 0
        for exchange in self._exchanges:
            for row in exchange.rows:
                if _carries_media(row):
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

    def pin_refused(self, edits: Edits) -> bool:
        refused = [message for message in self._rebuild(edits).refused if not message.pinned]
        for message in refused:
            message.pinned = True
        if refused:
            self._read()
        return bool(refused)

    def lost_thinking(self, edits: Edits) -> list[str]:
        return self._rebuild(edits).thinking

    def apply(self, edits: Edits) -> list[Any]:
        rebuilt = self._rebuild(edits)
        if rebuilt.refused:
            raise InputError("the client cannot rebuild some of the rows that the plan edits")
        return rebuilt.rows

    def _rebuild(self, edits: Edits) -> _Rebuilt:
        if self._last and self._last[0] is edits:
            return self._last[1]
        rewritten = self._inner.rewrite(replace(edits, notes={}))
        edited: dict[Message, list[Block]] = {
            message: new["content"] if new else []
            for message, old, new in zip(self._messages, self._given, rewritten, strict=True)
            if new is not old
        }
        notes: defaultdict[int, list[str]] = defaultdict(list)
        for part in sorted(edits.notes):
            notes[bisect_right(self._first_parts, part) - 1] += edits.notes[part]
        logs = {self._messages[at]: new for at, new in self._inner.insertions(edits).items()}
        rebuilt, waiting = _Rebuilt(), []
        for number, exchange in enumerate(self._exchanges):
            _Rebuilder(exchange, edited, rebuilt).run()
            waiting += notes[number]
            if exchange.answers:  # each note is a row, so that it comes back as a text of its own
                rebuilt.rows += map(_untyped_row, waiting)
                waiting = []
            for message in _sent(exchange) if logs else ():
                rebuilt.rows += (_tool_row(new["content"]) for new in logs.get(message, ()))
        rebuilt.rows += map(_untyped_row, waiting)
        self._last = edits, rebuilt
        return rebuilt


class _Rebuilder:
    """Writes one exchange. `edited` has the new blocks of each message that changed or left."""

    def __init__(
        self, exchange: Exchange, edited: Mapping[Message, list[Block]], into: _Rebuilt
    ) -> None:
        self._exchange, self._edited, self._into = exchange, edited, into
        self._released = {
            row for row in exchange.rows if row in edited or any(r in edited for r in row.riders)
        }
        """The rows that lose their handles."""
        self._markers: list[str] = []
        """Of images in results. Joined to a folded text, they would make the fold unreadable."""

    def run(self) -> None:
        self._write_riders(leading=True)
        self._write_response()
        riders = [rider for row in self._exchange.rows for rider in row.riders]
        if self._released and not all(rider.is_disposable for rider in riders):
            # After a resume, a rider of parallel results may hang on any one of them.
            self._released |= {row for row in self._exchange.answers if self._can_release(row)}
        for row in self._exchange.answers:
            self._write_answer(row)
        self._into.rows += map(_untyped_row, self._markers)
        self._write_riders(leading=False)

    def _write_riders(self, leading: bool) -> None:
        for row in self._exchange.rows:
            for rider in row.riders if row in self._released else ():
                if rider.is_leading == leading and not rider.is_disposable:
                    self._write_texts(rider)

    def _write_response(self) -> None:
        response = self._exchange.response
        if not any(self._blocks(row) for row in response if row in self._released):
            self._into.rows += [row.index for row in response if row not in self._released]
            self._into.refused |= {r for r in response if r in self._released and self._is_tied(r)}
            return
        # Rebuilding only some calls would split the response, and orphan the others' results.
        calls: list[Block] = []
        for row in response:
            blocks = [block for block in self._blocks(row) if block["type"] not in THINKING]
            if row not in self._released and {block["type"] for block in blocks} == {"text"}:
                self._into.rows.append(row.index)
            else:
                self._released.add(row)
                self._into.rows += [_text_row(text, "assistant") for text in _texts(blocks)]
            is_out_of_order = bool(calls) and any(_texts(blocks))
            is_tied = row in self._released and (self._is_tied(row) or (row.pinned and blocks))
            if is_out_of_order or is_tied or not all(map(is_text, blocks)):
                self._into.refused |= {m for r in response for m in (r, *r.riders)}
            calls += [block for block in blocks if block["type"] == "tool_use"]
            self._into.thinking += filter(None, (b.get("thinking") for b in self._blocks(row)))
        if calls:
            self._into.rows.append(_tool_row(calls))

    def _write_answer(self, row: Row) -> None:
        if row not in self._released:
            self._into.rows.append(row.index)
            return
        if row.is_shadow:  # it was kept only for its riders
            if self._is_tied(row):
                self._into.refused.update(row.riders)
            return
        blocks, results = self._blocks(row), []
        for block in (block for block in blocks if block["type"] == "tool_result"):
            text, *markers = list(_texts(as_blocks(block.get("content")))) or [""]
            results.append(block | {"content": text})
            self._markers += markers
        if results:
            self._into.rows.append(_tool_row(results))
        if row.pinned or not all(map(is_text, blocks)):
            self._into.refused |= {row, *row.riders}
        elif not self._is_tied(row):
            self._write_texts(row)
        elif changed := {rider for rider in row.riders if rider in self._edited}:
            self._into.refused |= changed
        elif results and [b.get("tool_use_id") for b in blocks] == _answered(row):
            # Only the handle brings a rider's image, so the original follows its fold, unsent.
            self._into.rows.append(row.index)
            self._released.remove(row)
        else:
            self._into.refused.add(row)

    def _write_texts(self, message: Message) -> None:
        for text in _texts(self._blocks(message)):
            is_note = text.startswith(OPENING) and "\n" not in text
            voice = message.voice or voice_of_user_text(next(_texts(message.blocks), ""))
            shown = quoted(text) if voice is Voice.HOST and not is_note else text
            is_typed = voice in (Voice.TYPED, Voice.ASSISTANT)
            self._into.rows.append(_text_row(shown) if is_typed else _untyped_row(shown))

    def _can_release(self, row: Row) -> bool:
        return not (row.pinned or self._is_tied(row)) and all(map(is_text, self._blocks(row)))

    def _is_tied(self, row: Row) -> bool:
        """Whether it carries something that only its handle can bring along."""
        return any(r.may_hide_media or not all(map(is_text, self._blocks(r))) for r in row.riders)

    def _blocks(self, message: Message) -> list[Block]:
        return self._edited.get(message, message.blocks)


def _texts(blocks: list[Block]) -> Iterator[str]:
    return (block["text"] for block in blocks if block["type"] == "text" and block["text"].strip())


def _text_row(text: str, role: str = "user") -> dict[str, Any]:
    return {"role": role, "text": text, "toolUses": []}


def _untyped_row(text: str) -> dict[str, Any]:
    return _text_row(NOT_TYPED + text)


def _tool_row(blocks: list[Block]) -> dict[str, Any]:
    """For one response's calls, or for results that each hold a plain text."""
    if blocks[0]["type"] == "tool_use":
        uses = [{"tool_use_id": c["id"], "tool": c["name"], "input": c["input"]} for c in blocks]
        return _text_row("", "assistant") | {"toolUses": uses}
    results = [
        {"tool_use_id": r["tool_use_id"], "text": r["content"], "isError": bool(r.get("is_error"))}
        for r in blocks
    ]
    return _text_row("") | {"toolResults": results}


def _answered(row: Row) -> list[str]:
    return [block["tool_use_id"] for block in row.blocks if block.get("type") == "tool_result"]


def _sent(exchange: Exchange) -> list[Message]:
    """In the order of a request. A result's disposable riders leave with it, so do not count."""
    is_prompt = not exchange.response
    riders = [r for row in exchange.rows for r in row.riders if is_prompt or not r.is_disposable]
    rows = (row for row in exchange.rows if row.blocks and not row.is_shadow)
    return [*(r for r in riders if r.is_leading), *rows, *(r for r in riders if not r.is_leading)]


def _carries_media(row: Row) -> bool:
    """Whether it must keep its place, because an image typed mid-turn rides on it."""
    for rider in row.riders:
        rider.pinned |= rider.may_hide_media
    return row.is_shadow or any(
        rider.may_hide_media or (rider.voice is Voice.TYPED and not all(map(is_text, rider.blocks)))
        for rider in row.riders
    )


def _part_count(block: Block) -> int:
    """As `AnthropicView` counts them: every result opens with a text, if only an empty one."""
    inner = as_blocks(block.get("content")) if block.get("type") == "tool_result" else []
    return len(inner) + (not inner or inner[0].get("type") != "text")
