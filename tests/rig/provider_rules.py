"""What other providers refuse, from their documentation. None was compared with a hosted API."""


def _replies(messages):
    return [message for message in messages if message.get("tool_calls")]


def _gemini_signed(reply):
    first, *rest = reply["tool_calls"]
    signed = first | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    return reply | {"tool_calls": [signed, *rest]}


def _openrouter_signed(reply):
    detail = {"type": "reasoning.encrypted", "format": "google-gemini-v1", "data": "c2ln"}
    return reply | {"reasoning_details": [detail | {"id": reply["tool_calls"][0]["id"]}]}


def _lacking(has):
    return lambda messages: [reply for reply in _replies(messages) if not has(reply)]


CHAT = {
    "gemini": (_gemini_signed, _lacking(lambda reply: "extra_content" in reply["tool_calls"][0])),
    "openrouter": (_openrouter_signed, _lacking(lambda reply: reply.get("reasoning_details"))),
    "deepseek": (
        lambda reply: reply | {"reasoning_content": "I should read on."},
        _lacking(lambda reply: reply.get("reasoning_content")),
    ),
}
"""For each: how it signs a reply in Chat form, and the replies that it would refuse."""


def replies_without_thinking(messages):
    """DeepSeek refuses these on its Anthropic-style endpoint."""
    kinds = ({block["type"] for block in message["content"]} for message in messages)
    return [found for found in kinds if "tool_use" in found and "thinking" not in found]
