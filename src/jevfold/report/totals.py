"""Sizes before and after, added up by kind and by tool."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from jevfold.core.plan import Decision

KIND_NAMES = {
    "call": "Tool calls",
    "thinking": "Thinking",
    "assistant": "Assistant",
    "typed": "User",
    "instructions": "Instructions",
    "host": "Host output",
    "media": "Attachments",
    "note": "Earlier notes",
    "opaque": "Fixed content",
}


class Total(NamedTuple):
    name: str
    units: int
    tokens_before: int
    tokens_after: int


def by_kind(decisions: Iterable[Decision]) -> list[Total]:
    return _totals(decisions, lambda decision: decision.kind)


def by_tool(decisions: Iterable[Decision]) -> list[Total]:
    return _totals((d for d in decisions if d.tool), lambda decision: decision.tool)


def largest(decisions: Iterable[Decision], count: int | None) -> list[Decision]:
    """In the conversation's order. With no `count`, all of them."""
    by_size = sorted(decisions, key=lambda decision: -decision.tokens_before)
    return sorted(by_size[:count], key=lambda decision: decision.unit)


def _totals(decisions: Iterable[Decision], name_of: Callable[[Decision], str]) -> list[Total]:
    """The largest first."""
    groups: dict[str, list[Decision]] = {}
    for decision in decisions:
        groups.setdefault(name_of(decision), []).append(decision)
    totals = (
        Total(name, len(of), sum(d.tokens_before for d in of), sum(d.tokens_after for d in of))
        for name, of in groups.items()
    )
    return sorted(totals, key=lambda total: -total.tokens_before)
