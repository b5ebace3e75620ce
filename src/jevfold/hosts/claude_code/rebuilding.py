"""Turn an edited exchange into rows for the client.

A row goes back either by its handle, whole and with its riders, or rebuilt, which holds text only
and loses the riders. So those are written out as rows of their own.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.markers import OPENING
from jevfold.core.view import Voice
from jevfold.formats.claude_code.records import Block, as_blocks
from jevfold.formats.claude_code.repair import THINKING
from jevfold.hosts.claude_code.quoting import quoted
from jevfold.hosts.claude_code.rows import Exchange, Message, Row, is_text

NewRow = int | dict[str, Any]
"""The index of a row to keep by its handle, or a row to build."""


@dataclass
class Rebuilt:
    rows: list[NewRow] = field(default_factory=list)
    stuck: set[Message] = field(default_factory=set)
    """Messages whose edits the client cannot take. If there are any, `rows` must not be used."""
    thinking: list[str] = field(default_factory=list)
    """Thinking that the plan keeps, but that a rebuilt response cannot hold."""


def text_row(text: str, role: str = "user") -> dict[str, Any]:
    return {"role": role, "text": text, "toolUses": []}


def rebuild(exchange: Exchange, edited: Mapping[Message, list[Block]], into: Rebuilt) -> None:
    """`edited` has the new blocks of each message that changed; none, if it was removed."""
    _Rebuilder(exchange, edited, into).run()


class _Rebuilder:
    def __init__(
        self, exchange: Exchange, edited: Mapping[Message, list[Block]], into: Rebuilt
    ) -> None:
        self._exchange, self._edited, self._into = exchange, edited, into
        self._released = {
            row for row in exchange.rows if row in edited or any(r in edited for r in row.riders)
        }
        """The rows that lose their handles."""

    def run(self) -> None:
        self._write_response()
        riders = [rider for row in self._exchange.rows for rider in row.riders]
        if self._released and not all(rider.is_disposable for rider in riders):
            # After a resume, a rider of parallel results may hang on any one of them.
            self._released |= {row for row in self._exchange.answers if self._can_release(row)}
        for row in self._exchange.answers:
            self._write_answer(row)
        for row in self._exchange.rows:
            for rider in row.riders if row in self._released else ():
                if not rider.is_disposable:
                    self._write_texts(rider)

    def _write_response(self) -> None:
        response = self._exchange.response
        if not any(self._blocks(row) for row in response if row in self._released):
            self._into.rows += [row.index for row in response if row not in self._released]
            self._into.stuck |= {r for r in response if r in self._released and self._is_tied(r)}
            return
        # Rebuilding only some calls would split the response, and orphan the others' results.
        calls: list[Block] = []
        for row in response:
            blocks = [block for block in self._blocks(row) if block["type"] not in THINKING]
            if row not in self._released and {block["type"] for block in blocks} == {"text"}:
                self._into.rows.append(row.index)
            else:
                self._released.add(row)
                self._into.rows += [text_row(text, "assistant") for text in _texts(blocks)]
            is_out_of_order = bool(calls) and any(_texts(blocks))
            is_tied = row in self._released and (self._is_tied(row) or (row.pinned and blocks))
            if is_out_of_order or is_tied or not all(map(is_text, blocks)):
                self._into.stuck |= {m for r in response for m in (r, *r.riders)}
            calls += [block for block in blocks if block["type"] == "tool_use"]
            self._into.thinking += filter(None, (b.get("thinking") for b in self._blocks(row)))
        uses = [{"tool_use_id": c["id"], "tool": c["name"], "input": c["input"]} for c in calls]
        if uses:
            self._into.rows.append(text_row("", "assistant") | {"toolUses": uses})

    def _write_answer(self, row: Row) -> None:
        if row not in self._released:
            self._into.rows.append(row.index)
            return
        blocks = self._blocks(row)
        results = [
            {
                "tool_use_id": block["tool_use_id"],
                "text": "\n".join(_texts(as_blocks(block.get("content")))),
                "isError": bool(block.get("is_error")),
            }
            for block in blocks
            if block["type"] == "tool_result"
        ]
        if results:
            self._into.rows.append(text_row("") | {"toolResults": results})
        if row.pinned or not all(map(is_text, blocks)):
            self._into.stuck |= {row, *row.riders}
        elif not self._is_tied(row):
            self._write_texts(row)
        elif changed := {rider for rider in row.riders if rider in self._edited}:
            self._into.stuck |= changed
        elif results and len(results) == len(blocks):
            # An image can ride on a handle only, so the original stays as a shadow of its fold.
            self._into.rows.append(row.index)
            self._released.remove(row)
        else:
            self._into.stuck.add(row)

    def _write_texts(self, message: Message) -> None:
        for text in _texts(self._blocks(message)):
            is_note = text.startswith(OPENING) and "\n" not in text
            voice = message.voice or voice_of_user_text(next(_texts(message.blocks), ""))
            self._into.rows.append(
                text_row(quoted(text) if voice is Voice.HOST and not is_note else text)
            )

    def _can_release(self, row: Row) -> bool:
        return not (row.pinned or self._is_tied(row)) and all(map(is_text, self._blocks(row)))

    def _is_tied(self, row: Row) -> bool:
        """Whether it carries something that only its handle can bring along."""
        return any(r.may_hide_media or not all(map(is_text, self._blocks(r))) for r in row.riders)

    def _blocks(self, message: Message) -> list[Block]:
        return self._edited.get(message, message.blocks)


def _texts(blocks: list[Block]) -> Iterator[str]:
    return (block["text"] for block in blocks if block["type"] == "text" and block["text"].strip())
