"""Check requests against the types of the installed `openai` package."""

from collections.abc import Iterator
from functools import cache

from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam
from pydantic import TypeAdapter

from rig.openai_rules import chat_violations, responses_violations

_adapter = cache(TypeAdapter)


def assert_valid_chat(messages):
    assert chat_violations(messages) == []
    _check(ChatCompletionMessageParam, messages)


def assert_valid_responses(items, issued=None):
    assert responses_violations(items, issued) == []
    _check(ResponseInputItemParam, items)


def _check(type, values):
    for value in values:
        if isinstance(value, dict):
            _exhaust(_adapter(type).validate_python(value))


def _exhaust(value):
    """Pydantic checks an iterable only as it is read."""
    if isinstance(value, dict):
        value = list(value.values())
    for inner in value if isinstance(value, list | Iterator) else ():
        _exhaust(inner)
