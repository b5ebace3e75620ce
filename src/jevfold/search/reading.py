"""Every text in a transcript's records, with its speaker and its time.

A view holds only what the model sees now. Search also wants what a compaction or a rewind has put
out of sight, so here each record is read by itself.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from jevfold.conversations import Agent
from jevfold.core.agents.results import holds_users_words
from jevfold.core.agents.tools import ToolKind, action_of, source_of_call
from jevfold.core.markers import OPENING
from jevfold.core.original import Original, original_of
from jevfold.core.view import Call, Part, Result, Text, Thinking, Voice
from jevfold.errors import InputError
from jevfold.formats.claude_code.records import Record, is_dialogue, object_at, text_at
from jevfold.formats.claude_code.view import shown_in
from jevfold.formats.json_values import JsonLines, parse_json
from jevfold.formats.recognition import view_of
from jevfold.formats.sessions import of_opencode_message, of_pi_entry
from jevfold.search.index import SIGNS, Dated

_SPEAKERS = {Voice.TYPED: "user", Voice.ASSISTANT: "assistant"}
_MALFORMED = (InputError, LookupError, TypeError, AttributeError)


def records_in(agent: Agent, data: bytes) -> list[Record]:
    if not data.strip():
        return []
    parsed = parse_json(data)
    if isinstance(parsed, JsonLines):
        return parsed.records
    records = parsed["messages"] if agent == "opencode" else parsed
    return [r for r in (records if isinstance(records, list) else [records]) if isinstance(r, dict)]


class Reading:
    """Reads one transcript's records in order. A record without a time has that of the last."""

    def __init__(self, agent: Agent, time: float) -> None:
        self._parts_of, self._time = _READERS[agent], time
        self._calls: dict[str, tuple[str, ToolKind]] = {}

    def texts_in(self, records: Iterable[Record]) -> list[Dated]:
        texts = []
        for record in records:
            self._time = _time_of(record) or self._time
            with suppress(*_MALFORMED):  # one odd record must not hide the rest
                for original in filter(None, map(self._original_of, self._parts_of(record))):
                    # A fold only repeats lines of an original, which is searched in the archive.
                    if original.text.strip() and not original.text.startswith(OPENING):
                        texts.append(Dated(original, self._time))
        return texts

    def _original_of(self, part: Part) -> Original | None:
        if isinstance(part, Text):
            return original_of("text", SIGNS[_SPEAKERS.get(part.voice, "host")], part.text)
        if isinstance(part, Thinking):
            return original_of("thinking", SIGNS["thinking"], part.text)
        if isinstance(part, Call):
            source = source_of_call(part.tool, part.arguments)
            kind = action_of(part.tool, part.arguments).kind
            self._calls[part.id] = source, kind
            text = "\n".join(map(_spelled_out, part.arguments.values()))
            return None if kind is ToolKind.RECALL else original_of("argument", source, text)
        if isinstance(part, Result):
            source, kind = self._calls.get(part.call_id, ("", ToolKind.OTHER))
            if holds_users_words(kind, part.failed, part.text):
                return original_of("text", SIGNS["user"], part.text)
            return None if kind is ToolKind.RECALL else original_of("result", source, part.text)
        return None


def _spelled_out(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _of_claude_code(row: Record) -> Sequence[Part]:
    """Of the attachments, only what the user typed while the agent worked."""
    is_wanted = is_dialogue(row) or object_at(row, "attachment").get("type") == "queued_command"
    if not (shown := is_wanted and shown_in(row)):
        return []
    role = "assistant" if row["type"] == "assistant" else "user"
    parts = view_of([{"role": role, "content": shown.blocks}], "anthropic").parts
    voice = Voice.HOST if row.get("isSidechain") and role == "user" else shown.voice
    return [p._replace(voice=voice) if voice and isinstance(p, Text) else p for p in parts]


def _of_codex(record: Record) -> Sequence[Part]:
    if record.get("type") == "response_item":
        return view_of([record["payload"]], "responses").parts
    is_bare_item = "type" in record and "payload" not in record  # as in the oldest rollouts
    return view_of([record], "responses").parts if is_bare_item else []


def _of_pi(entry: Record) -> Sequence[Part]:
    return _of_messages(of_pi_entry(entry))


def _of_opencode(message: Record) -> Sequence[Part]:
    for part in message["parts"]:  # OpenCode only marks an output as cleared, and keeps it
        object_at(object_at(part, "state"), "time").pop("compacted", None)
    return _of_messages(of_opencode_message(message["info"]["role"], message["parts"]))


def _of_messages(messages: Iterable[Record]) -> Sequence[Part]:
    return view_of([message for message in messages if message["content"]], "anthropic").parts


_READERS: dict[Agent, Callable[[Record], Sequence[Part]]] = {
    "claude": _of_claude_code,
    "codex": _of_codex,
    "pi": _of_pi,
    "opencode": _of_opencode,
}


def _time_of(record: Record) -> float | None:
    with suppress(ValueError, TypeError, OverflowError, OSError):
        if milliseconds := object_at(object_at(record, "info"), "time").get("created"):
            return datetime.fromtimestamp(milliseconds / 1000).timestamp()
        return datetime.fromisoformat(text_at(record, "timestamp") or "").astimezone().timestamp()
    return None
