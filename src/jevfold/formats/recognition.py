"""Choose the format of a list of messages."""

from typing import Any

from jevfold.core.view import View
from jevfold.errors import InputError
from jevfold.formats.anthropic import AnthropicView


def view_of(messages: Any) -> View:
    if not isinstance(messages, list | tuple):
        raise InputError(f"messages must be a list, not {type(messages).__name__}")
    return AnthropicView(messages)
