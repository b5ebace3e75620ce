"""The MCP server that Codex starts. Codex names the thread with each call; the model cannot."""

from collections.abc import Mapping
from typing import Any

from jevfold.archive import OneConversation, Reader, checked_name, own_archive
from jevfold.hosts.loop.held import HeldArchive
from jevfold.hosts.mcp import serve


def _reader_for(meta: Mapping[str, Any]) -> Reader:
    thread = checked_name(meta.get("threadId"))
    held: Any = HeldArchive(own_archive(), thread)
    return OneConversation(held, thread)


if __name__ == "__main__":
    serve(_reader_for)
