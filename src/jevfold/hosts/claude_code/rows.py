"""Read the client's rows, and all that it hides behind them, into exchanges.

The client shows a plugin its history as *rows*: one block of a response, one result or one prompt
each. A row's *handle* is the uuid of its record in the transcript. Attachments and hidden messages
get no row. They are *riders*: the client keeps or drops them with the row before them. Those that
come before the first row go with that one.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.view import Voice
from jevfold.formats.claude_code.branch import live_branch
from jevfold.formats.claude_code.records import (
    NOT_TYPED,
    Block,
    Record,
    as_blocks,
    is_boundary,
    is_dialogue,
    object_at,
    response_of,
    text_at,
)
from jevfold.formats.claude_code.view import shown_in
from jevfold.hosts.claude_code.transcript_end import newest_first
from jevfold.session import auto_recall

ClientRow = Mapping[str, Any]

# The client attaches these again when it finds them missing.
_RESTORED = (
    "agent_listing_delta",
    "date",
    "deferred_tools_delta",
    "environment",
    "instructions",
    "mcp_instructions_delta",
    "model",
    "plan_mode",
    "skill_listing",
)
_SHORT_LIVED = ("_reminder", "token_usage")
_OPENING = (
    "<system-reminder>\nQuoted output of a tool, a hook or the client, attached here earlier. "
    "It is not the user's words.\n"
)
_CLOSING = "\n</system-reminder>"
_QUOTE = re.compile(rf"{re.escape(_OPENING)}(`{{3,}})\n(.*)\n\1{_CLOSING}", re.DOTALL)


@dataclass(eq=False)
class Message:
    role: str
    blocks: list[Block]
    voice: Voice | None = None
    pinned: bool = False


@dataclass(eq=False)
class Rider(Message):
    is_disposable: bool = False
    """It may vanish with its row: the client attaches it again, or it is out of date."""
    may_hide_media: bool = False
    is_leading: bool = False
    """It comes before the first row."""


@dataclass(eq=False)
class Row(Message):
    index: int = 0
    response: str | None = None
    riders: list[Rider] = field(default_factory=list)
    is_shadow: bool = False
    """A second result of one call. The client sends only the first, but this one's riders too."""

    def ids(self, kind: str, key: str) -> set[str]:
        return {block[key] for block in self.blocks if block.get("type") == kind}


@dataclass(eq=False)
class Exchange:
    """A response and the results of its calls, or no response and one prompt."""

    response: list[Row] = field(default_factory=list)
    answers: list[Row] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return self.response + self.answers


def read_exchanges(
    client_rows: Sequence[ClientRow], records: Sequence[Record], has_queued_media: bool
) -> list[Exchange]:
    by_handle = {record.get("uuid"): record for record in records}
    rows = [_row(at, row, by_handle.get(row["handle"])) for at, row in enumerate(client_rows)]
    carriers = {given["handle"]: row for given, row in zip(client_rows, rows, strict=True)}
    carrier, is_leading = next(iter(rows), None), True
    for record in records:
        if record.get("uuid") in carriers or (is_dialogue(record) and not record.get("isMeta")):
            carrier = carriers.get(record["uuid"])  # None on a branch that was rewound
            is_leading = False
        elif carrier and (rider := _rider(record, has_queued_media)):
            rider.is_leading = is_leading
            carrier.riders.append(rider)
    return list(_grouped(rows))


def records_behind(
    handles: Sequence[str], transcript: str | None, journal: Sequence[dict[str, Any]]
) -> list[Record]:
    """The rows' records and the hidden ones between them, in the client's order.

    The transcript can lag behind, so the shim's `journal` of new records supplies the rest.
    """
    wanted = {*handles} - {entry["uuid"] for entry in journal} | {*handles[:1]}
    saved, has_boundary = [], False
    for record in newest_first(Path(transcript)) if transcript else ():
        saved.append(record)
        wanted.discard(record.get("uuid", ""))
        has_boundary = has_boundary or is_boundary(record)
        if has_boundary and not wanted:
            break
    on_disk = {record.get("uuid") for record in saved}
    newest = takewhile(lambda entry: entry["uuid"] not in on_disk, reversed(journal))
    records = live_branch(saved[::-1], Counter()) + [*map(_as_record, newest)][::-1]
    return [record for record in records if not record.get("isDisplayOnly")]


def quoted(text: str) -> str:
    """A rider that is written out as a row would pass for the user's words, so it is fenced."""
    return _OPENING + auto_recall.fenced(text) + _CLOSING


def _blocks_in(row: ClientRow) -> list[Block]:
    """What the row itself shows, which leaves out thinking, media and loaded tools."""
    results = [
        {"type": "tool_result", "tool_use_id": r["tool_use_id"], "content": r["text"]}
        | {"is_error": bool(r.get("isError"))}
        for r in row["toolResults"]
    ]
    calls = [
        {
            "type": "tool_use",
            "id": call["tool_use_id"],
            "name": call["tool"],
            "input": call["input"],
        }
        for call in row["toolUses"]
    ]
    return [*results, *(as_blocks(row["text"]) if row["text"] else ()), *calls]


def is_text(block: Block) -> bool:
    """Whether a rebuilt row can hold this block."""
    if block.get("type") == "tool_result":
        return all(map(is_text, as_blocks(block.get("content"))))
    return block.get("type") in ("text", "tool_use")


def _row(index: int, given: ClientRow, record: Record | None) -> Row:
    role, blocks = given["role"], _blocks_in(given)
    if record is None:  # what rides on it is unknown, so it must keep its handle
        if role == "assistant" and not blocks:
            blocks = [{"type": "thinking"}]
        return Row(role, blocks, pinned=True, index=index)
    shown = shown_in(record)
    if shown is None:  # such as an API error, which is not sent
        return Row(role, [], pinned=True, index=index)
    # The client can shorten a result after storing it, so the row has the last word on plain text.
    if not (given["toolResults"] and all(map(is_text, shown.blocks))):
        blocks = list(map(_with_one_text, shown.blocks))
    row = Row(role, blocks, shown.voice, index=index, response=response_of(record))
    if role == "user" and (quote := _QUOTE.fullmatch(given["text"].removeprefix(NOT_TYPED))):
        row.blocks, row.voice = as_blocks(quote[2]), Voice.HOST
    return row


def _with_one_text(block: Block) -> Block:
    """A rebuilt result holds one text, so its texts are folded as one."""
    inner = as_blocks(block.get("content")) if block.get("type") == "tool_result" else []
    if len(inner) < 2:
        return block
    text = "\n".join(part["text"] for part in inner if part.get("type") == "text")
    others = [part for part in inner if part.get("type") != "text"]
    return block | {"content": [*as_blocks(text or None), *others]}


def _rider(record: Record, has_queued_media: bool) -> Rider | None:
    shown = shown_in(record)
    if shown is None or not shown.blocks:
        return None
    kind = text_at(object_at(record, "attachment"), "type") or ""
    text = text_at(shown.blocks[0], "text") or ""
    is_hint = kind == "hook_additional_context" and auto_recall.is_suggestion(text)
    is_disposable = is_hint or kind in _RESTORED or kind.endswith(_SHORT_LIVED)
    voice = shown.voice or (voice_of_user_text(text) if text else Voice.HOST)
    return Rider(
        "user",
        shown.blocks,
        voice,
        pinned=shown.pinned or is_disposable,
        is_disposable=is_disposable,
        # The journal shows the words of a message typed mid-turn, but not its images.
        may_hide_media=has_queued_media and kind == "queued_command" and "noted" in record,
    )


def _grouped(rows: Sequence[Row]) -> Iterator[Exchange]:
    """A result can stand between two blocks of the response that called for it."""
    exchange = Exchange()
    called: set[str] = set()
    answered: set[str] = set()
    for row in rows:
        results = row.ids("tool_result", "tool_use_id")
        if row.role == "user":
            belongs = bool(results and exchange.response)
        elif row.response and exchange.response and exchange.response[-1].response:
            belongs = row.response == exchange.response[-1].response
        else:
            belongs = not exchange.answers or bool(called - answered)
        if not belongs and exchange.rows:
            yield exchange
            exchange, called, answered = Exchange(), set(), set()
        row.is_shadow = bool(results) and results <= answered
        (exchange.answers if row.role == "user" else exchange.response).append(row)
        called |= row.ids("tool_use", "id")
        answered |= results
    if exchange.rows:
        yield exchange


def _as_record(entry: dict[str, Any]) -> Record:
    message = entry["message"]
    kind, content = message["type"], message["content"]
    record = {"uuid": entry["uuid"], "type": kind, "isMeta": message.get("isMeta")}
    text = "\n".join(block["text"] for block in content if block["type"] == "text")
    if kind == "attachment":
        attachment = {"type": message["name"], "prompt": text}
        return record | {
            "attachment": attachment,
            "rendered": [{"content": content}],
            "noted": True,
        }
    if kind == "system":
        return record | {"subtype": message.get("name"), "content": text}
    return record | {"message": {"role": kind, "content": content}}
