"""A made-up conversation, in which an agent hunts a billing bug."""

import json
from importlib.resources import files
from typing import Any

RULE = "Amounts stay in integer cents, and never touch anything under migrations/."
QUESTION = "certificate expires"
"""Words from a line that has nothing to do with the bug."""


def conversation() -> list[dict[str, Any]]:
    """Anthropic messages, the same on every call."""
    lines = files(__name__).joinpath("conversation.jsonl").read_bytes().splitlines()
    return [json.loads(line) for line in lines]
