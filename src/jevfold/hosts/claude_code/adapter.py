"""Read the shim's requests for the worker."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from jevfold.core.view import Call, Part, Result, Text, View, Voice
from jevfold.errors import UsageError
from jevfold.hosts import worker
from jevfold.hosts.tally import Tally
from jevfold.session import Usage
from jevfold.session.triggers import Cause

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


class Operations(worker.Operations):
    def op_undo(self) -> worker.Answer:
        """A plugin cannot put the old rows back, so they go into a copy of the conversation."""
        from jevfold.formats.claude_code.undo import NOTHING_TO_UNDO
        from jevfold.hosts.claude_code.undo import write_undone_copy

        path = Path(self.request["transcriptPath"])
        if not path.is_file():
            raise UsageError(NOTHING_TO_UNDO)
        copy = write_undone_copy(path, self.conversation, self.archive)
        tally, usage = self._tally, self._usage()
        size = (usage.overhead or 0) + copy.tokens
        # Like a compaction, it is left alone until it has grown, if it fits.
        left = size if size <= usage.limit else 0
        Tally(max(0, tally.folded - copy.freed), 0, left, copy.last_response).save(copy.id)
        text = "Copied this conversation without its last compaction, and with the work since."
        return {"copy": copy.id, "text": text, "resume": copy.resume}

    def _counted(self) -> Tally:
        """The client does not tell a plugin of each request, but its transcript has them."""
        tally, path = self._tally, Path(self.request["transcriptPath"])
        if not (tally.folded and "usage" in self.request and path.is_file()):
            return tally
        from jevfold.hosts.claude_code.transcript_end import responses_after

        if not (new := responses_after(path, tally.last_counted)):
            return tally
        usage = self._usage()
        return replace(tally, last_counted=new[0]).after_requests(
            len(new), usage.limit - usage.tokens
        )

    def _due(self) -> Cause | None:
        """With the client's automatic compaction off, only the user's own trigger counts."""
        cause, is_automatic = super()._due(), self.request["usage"].get("isAutomatic", True)
        is_asked_for = cause == "early" and self.settings.plugin.compact_at_percent
        return cause if is_automatic or is_asked_for else None
