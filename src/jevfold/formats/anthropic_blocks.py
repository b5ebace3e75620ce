"""Make Anthropic's blocks, which other formats and the frameworks' messages are read as."""

from typing import Any

Block = dict[str, Any]


def text_block(text: object) -> Block:
    return {"type": "text", "text": text}


def thinking_block(text: object, signature: object) -> Block:
    return {"type": "thinking", "thinking": text, "signature": signature}


def call_block(id: object, tool: object, arguments: object) -> Block:
    return {"type": "tool_use", "id": id, "name": tool, "input": arguments}


def result_block(id: object, content: object, failed: bool) -> Block:
    return {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": failed}


def media_block(kind: str, media_type: object, data: object) -> Block:
    return {"type": kind, "source": {"type": "base64", "media_type": media_type, "data": data}}
