"""Write a conversation in another API's format, as far as that format can hold it."""

from collections import Counter
from collections.abc import Sequence

from jevfold.core.view import Part, View
from jevfold.formats.anthropic import AnthropicView
from jevfold.formats.conversion.dialogue import dialogue_of
from jevfold.formats.conversion.writers import SYSTEM_TAG, as_anthropic, as_chat, as_responses
from jevfold.formats.openai import ChatView, ResponsesView


def converted(parts: Sequence[Part], to: str, changes: Counter[str]) -> View:
    """`changes` counts all that was left out or filled in."""
    dialogue = dialogue_of(parts, changes)
    if to == "chat":
        return ChatView(list(as_chat(dialogue, changes)))
    if to == "responses":
        return ResponsesView(list(as_responses(dialogue, changes)))
    messages = list(as_anthropic(dialogue, changes))
    firsts = (message["content"][0].get("text", "") for message in messages)
    system = {at for at, text in enumerate(firsts) if text.startswith(SYSTEM_TAG)}
    return AnthropicView(messages, pinned=system)
