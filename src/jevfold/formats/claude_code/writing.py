"""Write rows as one straight chain, which leaves the client nothing to misread."""

from collections.abc import Sequence

from jevfold.formats.claude_code.branch import is_linked
from jevfold.formats.claude_code.records import Record, is_boundary, object_at

# Logs of past requests and running calls. They repeat the text that was folded.
_LOGS = ("api-request", "api-request-blob", "api-request-shape", "call-started", "progress")
_COPIES = ("toolUseResult", "mcpMeta", "wireToolInputs")
_PRESERVED = ("preservedSegment", "preservedMessages")


def as_transcript(records: Sequence[Record], rows: Sequence[Record]) -> list[Record]:
    """The rows, then the records that stand outside the tree: modes, titles, unknown ones."""
    chain: list[Record] = []
    for row in rows:
        if row.get("type") not in _LOGS:
            chain.append(_settled(row) | {"parentUuid": chain[-1]["uuid"] if chain else None})
    leaf = {"leafUuid": chain[-1]["uuid"]} if chain else {}
    outside = [r for r in records if not is_linked(r) and r.get("type") not in _LOGS]
    return chain + [record | leaf if "leafUuid" in record else record for record in outside]


def without_copies(row: Record) -> Record:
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
