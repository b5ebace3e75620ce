"""The recall tool over MCP. Its scope is fixed at the start, and no argument can widen it."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from jevfold.archive import Archive, MemoryArchive, SqliteArchive
from jevfold.core.original import Original
from jevfold.errors import ArchiveError
from jevfold.recalling import TOOL_DESCRIPTION, TOOL_NAME, TOOL_SCHEMA, recall_media, recall_page

_FAILED = "Recall failed: "
_TOOL = types.Tool(
    name=TOOL_NAME,
    description=TOOL_DESCRIPTION,
    input_schema=TOOL_SCHEMA,
    annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
)


class ProjectArchive:
    """Reads all conversations of a project as one. Its `conversation` is the project's folder."""

    def __init__(self, archive: SqliteArchive) -> None:
        self._archive = archive

    def get(self, conversation: str, ids: Collection[str]) -> dict[str, Original]:
        found: dict[str, Original] = {}
        for member in self._archive.conversations(conversation):
            if wanted := set(ids) - found.keys():
                found |= self._archive.get(member.name, wanted)
        return found

    def search(self, conversation: str, query: str, limit: int) -> list[Original]:
        """Scores from different conversations do not compare, so their best are ranked anew."""
        finalists = MemoryArchive()
        for member in reversed(self._archive.conversations(conversation)):
            finalists.put(conversation, self._archive.search(member.name, query, limit))
        return finalists.search(conversation, query, limit)

    def put(self, conversation: str, originals: Sequence[Original]) -> None:
        raise ArchiveError("a project's archive can only be read")

    def forget(self, conversation: str) -> None:
        raise ArchiveError("a project's archive can only be read")


def serve(archive: Archive, conversation: str) -> None:
    """Answer on stdin and stdout until the client leaves."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_TOOL])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name != TOOL_NAME:
            return _text(f"{_FAILED}the only tool is {TOOL_NAME}.")
        return await asyncio.to_thread(_answer, archive, conversation, call.arguments or {})

    server = Server(
        "jevfold", version=version("jevfold"), on_list_tools=list_tools, on_call_tool=call_tool
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())


def _answer(
    archive: Archive, conversation: str, arguments: Mapping[str, Any]
) -> types.CallToolResult:
    if arguments.keys() - TOOL_SCHEMA["properties"].keys():
        return _text(f"{_FAILED}it takes only query and lines.")
    query = arguments.get("query", "")
    if image := _image(recall_media(archive, conversation, query) or {}):
        return types.CallToolResult(content=[image])
    return _text(recall_page(archive, conversation, query, arguments.get("lines")))


def _text(text: str) -> types.CallToolResult:
    content = types.TextContent(text=text)
    return types.CallToolResult(content=[content], is_error=text.startswith(_FAILED))


def _image(block: Mapping[str, Any]) -> types.ImageContent | None:
    """Anthropic's blocks carry the data in fields, and OpenAI's in a URL."""
    match block:
        case {"type": "image", "source": {"data": str(data), "media_type": str(kind)}}:
            return types.ImageContent(data=data, mime_type=kind)
        case {"image_url": str(url)} | {"image_url": {"url": str(url)}} if url.startswith("data:"):
            kind, _, data = url.removeprefix("data:").partition(";base64,")
            return types.ImageContent(data=data, mime_type=kind) if data else None
    return None
