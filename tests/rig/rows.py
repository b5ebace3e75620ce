"""Stand in for the client in a plugin's compaction: records to rows, and new rows to records.

The tests with the real client check the same behaviour, on fewer conversations.
"""

from jevfold.core.text.surrogates import without_surrogates
from jevfold.formats.claude_code.records import blocks_of, derived_id, is_dialogue
from jevfold.hosts.claude_code.rows import read_exchanges
from jevfold.hosts.claude_code.view import RowsView


def is_row(record):
    return is_dialogue(record) and not record.get("isMeta")


def row_of(record):
    """It shows no thinking and no media."""
    blocks = blocks_of(record)
    return {
        "role": record["type"],
        "handle": record["uuid"],
        "text": _text_of(blocks),
        "toolUses": [
            {"tool_use_id": block["id"], "tool": block["name"], "input": block["input"]}
            for block in blocks
            if block["type"] == "tool_use"
        ],
        "toolResults": [
            {
                "tool_use_id": block["tool_use_id"],
                "text": _text_of(block["content"]),
                "isError": block.get("is_error", False),
            }
            for block in blocks
            if block["type"] == "tool_result"
        ],
    }


class ClientView(RowsView):
    """The plugin's view of these records. `apply` returns those that the client would then hold."""

    def __init__(self, records, has_queued_media=False):
        self._carried = []
        """For each row, its record and those of its riders."""
        for record in records:
            if not self._carried or (is_row(record) and any(map(is_row, self._carried[-1]))):
                self._carried.append([])
            self._carried[-1].append(record)
        rows = [row_of(record) for record in records if is_row(record)]
        super().__init__(read_exchanges(rows, records, has_queued_media))

    def apply(self, edits):
        rows, records = super().apply(edits), []
        for place, row in enumerate(rows):
            name = derived_id(f"{place} {without_surrogates(row)}")
            records += self._carried[row] if isinstance(row, int) else [_record_of(row, name)]
        parents = [None, *(record["uuid"] for record in records)]
        return [r | {"parentUuid": parent} for r, parent in zip(records, parents, strict=False)]


def _text_of(content):
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def _record_of(row, uuid):
    results = [
        {"type": "tool_result", "tool_use_id": result["tool_use_id"], "content": result["text"]}
        | {"is_error": result["isError"]}
        for result in row.get("toolResults", ())
    ]
    calls = [
        {"type": "tool_use", "id": use["tool_use_id"], "name": use["tool"], "input": use["input"]}
        for use in row["toolUses"]
    ]
    text = [{"type": "text", "text": row["text"]}] if row["text"] else []
    message = {"role": row["role"], "content": [*results, *text, *calls]}
    return {"type": row["role"], "uuid": uuid, "message": message}
