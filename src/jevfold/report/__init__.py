"""A plan, put so that a person can check it: as totals, and unit by unit.

What the model will see is read from the edits to be applied, so it cannot differ from the output.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from jevfold.core.markers import MARKER
from jevfold.core.plan import Decision, Explanation, Plan
from jevfold.core.units import argument_text
from jevfold.core.view import Call, Edits, Media, Part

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


class Subject(NamedTuple):
    """What a report is of."""

    title: str
    command: str
    """The command that would apply the plan."""
    warnings: Sequence[str] = ()


class Total(NamedTuple):
    name: str
    units: int
    tokens_before: int
    tokens_after: int


def by_kind(decisions: Iterable[Decision]) -> list[Total]:
    return _totals(decisions, lambda decision: decision.kind)


def by_tool(decisions: Iterable[Decision]) -> list[Total]:
    return _totals((d for d in decisions if d.tool), lambda decision: decision.tool)


def largest_units(decisions: Iterable[Decision], count: int | None) -> list[Decision]:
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


_GIST_CHARS = 160


class Field(NamedTuple):
    name: str
    text: str | None
    """None for an image or a document that stays as it is."""


class UnitView(NamedTuple):
    decision: Decision
    seen: list[Field]
    """What keeps its own place. Empty for a unit that is in a log."""
    note: str
    """Its entry in a log, or else the first line of the log or note that counts it."""
    explanation: Explanation

    @property
    def seen_texts(self) -> list[Field]:
        """All that the model will see of it."""
        return [*self.seen, *([Field("in a log", self.note)] if self.note else [])]


def explanation_of(decision: Decision, plan: Plan) -> Explanation:
    if plan.explanations:
        return plan.explanations[decision.unit]
    return Explanation([decision.reason], [], [[] for _ in decision.excerpts])


def unit_views(parts: Sequence[Part], plan: Plan) -> list[UnitView]:
    headers = {log.text.partition("\n")[0] for log in plan.edits.logs.values()}
    headers.update(note for placed in plan.edits.notes.values() for note in placed)
    header_of = {found[1]: header for header in headers if (found := MARKER.match(header))}
    views: list[UnitView] = []
    told: set[int] = set()
    for decision in plan.decisions:
        staying = () if decision.log or decision.action == "drop" else decision.parts
        seen = [field for index in staying for field in _fields(index, parts[index], plan.edits)]
        note = decision.note or header_of.get(decision.log, "")
        # The units of an earlier log that stays share its parts. The first of them shows it.
        if told.intersection(staying) and (found := MARKER.match(seen[-1].text or "")):
            seen, note = [], found.string.partition("\n")[0]
            decision = decision._replace(log=found[1])
        told.update(staying)
        views.append(UnitView(decision, seen, note, explanation_of(decision, plan)))
    return views


def gist(decision: Decision) -> str:
    """A few words to know the unit by: a call's target, or else how its text begins."""
    texts = (excerpt.original for excerpt in decision.excerpts)
    text = decision.target or next(filter(None, texts), "")
    return " ".join(text[: 4 * _GIST_CHARS].split())[:_GIST_CHARS]


def _fields(index: int, part: Part, edits: Edits) -> Iterator[Field]:
    if index in edits.removed:
        return
    if isinstance(part, Call):
        for name, value in edits.arguments.get(index, part.arguments).items():
            yield Field(str(name), argument_text(value))
    elif isinstance(part, Media):
        yield Field(part.kind, edits.texts.get(index))
    else:
        yield Field(type(part).__name__.lower(), edits.texts.get(index, part.text))
