"""Questions to ask of one record, which is one line of a transcript."""

import uuid
from collections.abc import Iterable, Sequence
from typing import Any

Record = dict[str, Any]
Block = dict[str, Any]

RECALL_TOOL = "mcp__jevfold__recall"
"""The client's name for the plugin's tool."""
NOT_TYPED = "<local-command-stdout>Kept by jevfold</local-command-stdout>\n"
"""Opens a row that the plugin could not mark as hidden, so that `/rewind` does not list it."""
_SESSION_KEYS = ("sessionId", "session_id")
_OWN_KEYS = {"sessionId", "leafUuid", "isSnapshotUpdate"}
_CONTEXT_KEYS = ("isSidechain", "agentId", "userType", "cwd", "sessionId", "version", "timestamp")


def is_transcript(records: Iterable[Record]) -> bool:
    return any(is_dialogue(record) or not _OWN_KEYS.isdisjoint(record) for record in records)


def session_of(records: Sequence[Record]) -> str | None:
    """The newest id, because a resumed session can begin with its parent's rows."""
    return newest(records, "sessionId")


def newest(records: Sequence[Record], key: str) -> str | None:
    return next(filter(None, (text_at(record, key) for record in reversed(records))), None)


def with_session(records: Iterable[Record], session: str) -> list[Record]:
    return [record | {key: session for key in _SESSION_KEYS if key in record} for record in records]


def is_dialogue(record: Record) -> bool:
    return record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)


def is_boundary(record: Record) -> bool:
    return record.get("subtype") == "compact_boundary"


def is_prompt(record: Record) -> bool:
    """A user row that opens a turn, as opposed to a result or a row that the client hides."""
    return record.get("type") == "user" and not record.get("isMeta") and not answered_by(record)


def response_of(record: Record) -> str | None:
    """The id that the rows of one model response share."""
    return text_at(record.get("message"), "id") if record.get("type") == "assistant" else None


def blocks_of(record: Record) -> list[Block]:
    return as_blocks(record["message"].get("content")) if is_dialogue(record) else []


def as_blocks(content: object) -> list[Block]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []


def called_by(record: Record) -> list[str]:
    return _ids(record, "assistant", "tool_use", "id")


def answered_by(record: Record) -> list[str]:
    return _ids(record, "user", "tool_result", "tool_use_id")


def _ids(record: Record, role: str, kind: str, key: str) -> list[str]:
    """Asked several times of every row, so most rows are turned away at once."""
    if record.get("type") != role:
        return []
    return [str(block.get(key)) for block in blocks_of(record) if block.get("type") == kind]


def with_content(record: Record, content: str | list[Block]) -> Record:
    return record | {"message": record["message"] | {"content": content}}


def user_row(beside: Record, purpose: str, blocks: list[Block], hidden: bool = False) -> Record:
    """A new row. Its id derives from its neighbour's, so that the output is deterministic."""
    return {
        **{key: beside[key] for key in _CONTEXT_KEYS if key in beside},
        "type": "user",
        "message": {"role": "user", "content": blocks},
        **({"isMeta": True} if hidden else {}),
        "uuid": derived_id(f"{beside.get('uuid')} {purpose}"),
    }


def derived_id(seed: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, ascii(seed)))


def text_at(value: object, key: str) -> str | None:
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, str) else None


def object_at(value: object, key: str) -> Record:
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}
