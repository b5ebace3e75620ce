"""The recall tool over MCP. The host sets its scope, and no argument can widen it."""

import asyncio
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from jevfold.archive import Reader
from jevfold.errors import JevfoldError
from jevfold.recalling import TOOL_DESCRIPTION, TOOL_NAME, TOOL_SCHEMA, media_from, page_from

_FAILED = "Recall failed: "
_TOOL = types.Tool(
    name=TOOL_NAME,
    description=TOOL_DESCRIPTION,
    input_schema=TOOL_SCHEMA,
    annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
)


def serve(reader_for: Callable[[Mapping[str, Any]], Reader]) -> None:
    """Answer on stdin and stdout until the client leaves. `reader_for` gets a call's `_meta`."""

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_TOOL])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name != TOOL_NAME:
            return _text(f"{_FAILED}the only tool is {TOOL_NAME}.")
        try:
            reader = reader_for(call.meta or {})
        except JevfoldError as error:
            return _text(f"{_FAILED}{error}.")
        return await asyncio.to_thread(_answer, reader, call.arguments or {})

    server = Server(
        "jevfold", version=version("jevfold"), on_list_tools=list_tools, on_call_tool=call_tool
    )

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())


def _answer(reader: Reader, arguments: Mapping[str, Any]) -> types.CallToolResult:
    if arguments.keys() - TOOL_SCHEMA["properties"].keys():
        return _text(f"{_FAILED}it takes only query and lines.")
    query = arguments.get("query", "")
    if image := _image(media_from(reader, query) or {}):
        return types.CallToolResult(content=[image])
    return _text(page_from(reader, query, arguments.get("lines")))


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
