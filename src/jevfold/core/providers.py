"""What each provider asks of the reasoning in an edited history.

A rule is chosen by the model's name, or where that is unknown, by the messages' own fields.
"""

import re
from typing import NamedTuple


class Provider(NamedTuple):
    models: str
    """A pattern for their names."""
    binds_thinking: bool = False
    """Thinking is signed with all that precedes it, so none may follow an edit."""
    needs_reasoning: bool = False
    """A reply that calls a tool is refused without its reasoning."""


_PROVIDERS = (
    Provider(r"claude-(?:3|(?:opus|sonnet|haiku)-(?:4(?!\d)|5(?![-.]?\d(?!\d{7}))))"),
    Provider(r"claude", binds_thinking=True),
    Provider(r"deepseek|kimi|moonshot", needs_reasoning=True),
    Provider(r"gemini|gpt-|codex|\bo\d|glm|qwen|minimax|stral"),
)
UNKNOWN = Provider("", binds_thinking=True)
"""Removing a signed block is safe wherever its format does not say that it is needed."""

UNSIGNED = "skip_thought_signature_validator"
"""What Gemini takes in place of a signature, on a call that the model did not make."""
LOG_REASONING = "I will look at the log of my earlier work."
"""For a log's call, where every reply with a call must have reasoning, and it may not be empty."""


def provider_of(model: str) -> Provider:
    return next((row for row in _PROVIDERS if re.search(row.models, model.lower())), UNKNOWN)
