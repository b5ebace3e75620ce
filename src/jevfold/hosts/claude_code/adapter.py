"""Read the shim's requests for the worker."""

from collections.abc import Iterator, Mapping
from typing import Any

from jevfold.core.view import Call, Part, Result, Text, View, Voice
from jevfold.session import Usage

# The client counts these apart, but sends them inside the messages, where our estimate has them.
_IN_MESSAGES = ("messages", "memory_files", "skills")


def history(request: Mapping[str, Any]) -> View:
    from jevfold.hosts.claude_code.rows import read_exchanges, records_behind
    from jevfold.hosts.claude_code.view import RowsView

    handles = [row["handle"] for row in request["rows"]]
    records = records_behind(handles, request.get("transcript"), request["journal"])
    return RowsView(read_exchanges(request["rows"], records, bool(request.get("hasQueuedMedia"))))


def usage(request: Mapping[str, Any]) -> Usage:
    """The client's figures are always the main conversation's, as of its last response."""
    given = request["usage"]
    used = (category for category in given["categories"] if category["kind"] == "used")
    return Usage(
        limit=given["threshold"],
        tokens=0 if request.get("isSubagent") else given.get("tokens") or 0,
        overhead=sum(c["tokens"] for c in used if c.get("id") not in _IN_MESSAGES),
    )


def in_view(request: Mapping[str, Any]) -> Iterator[Part]:
    """From the blocks of the next request. The format's own reader would load numpy."""
    for block in request["view"]:
        if block["type"] == "text":
            yield Text(0, Voice.HOST, block["text"])
        elif block["type"] == "tool_use":
            yield Call(0, block["id"], block["name"], block["input"])
        elif block["type"] == "tool_result":
            content = block.get("content") or ""
            if not isinstance(content, str):
                content = "\n".join(inner.get("text", "") for inner in content)
            yield Result(0, block["tool_use_id"], content, bool(block.get("is_error")))
