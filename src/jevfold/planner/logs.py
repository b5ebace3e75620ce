"""Write the text of a log or a note, and the listing behind its id."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from jevfold.core import markers
from jevfold.core.call_names import one_line
from jevfold.core.costs import SHORT_CHARS, costs_of
from jevfold.core.history import TRAFFIC_KINDS, History, Piece, Unit
from jevfold.core.listing import Listed, write_listing
from jevfold.core.markers import BULLET
from jevfold.core.original import Original
from jevfold.core.plan import counted
from jevfold.core.promises import Promise, upholds
from jevfold.planner.entries import Entries, Entry
from jevfold.planner.folding import OriginalsOfPieces
from jevfold.planner.layout import Group
from jevfold.planner.selection import Selection
from jevfold.planner.status import Status
from jevfold.planner.turns import Turns

_GUIDE = (
    f"{BULLET}jevfold put logs like this in place of your earlier calls. Each {BULLET}line is a "
    "call you made, over parts of its output (=> is the gist), or words you said. {advice} Read a "
    "file again before overwriting it. Never write a log or a marker yourself."
)
_WITH_RECALL = "Call {tool} with an id, or with words, before you rely on what is not shown."
_WITHOUT_RECALL = "What is not shown is out of your reach: look it up again before you rely on it."
_NOUNS = {
    "typed": "prompt",
    "answer": "answer",
    "assistant": "remark",
    "instructions": "instruction",
    "media": "attachment",
}
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=str).encode


class Told(NamedTuple):
    """A log or a note, as it is written."""

    group: Group
    text: str
    listing: Original
    entries: dict[int, Entry]
    """By unit."""


def guide_for(recall_tool: str, root: str) -> str:
    advice = _WITH_RECALL.format(tool=recall_tool) if recall_tool else _WITHOUT_RECALL
    return _GUIDE.format(advice=advice) + f" Paths are under {root}" * bool(root)


class Logs:
    def __init__(
        self,
        history: History,
        turns: Turns,
        status: Status,
        originals: OriginalsOfPieces,
        guide: str,
    ) -> None:
        self._history, self._turns, self._status = history, turns, status
        self._originals, self._guide = originals, guide
        self._entries = Entries(history, originals, status)
        self._listed: dict[int, Listed] = {}
        self._written: dict[Hashable, tuple[str, Original]] = {}
        """A plan is written a few times before it fits, and most of its logs stay the same."""

    @upholds(Promise.EVIDENCE_STAYS)
    def write(self, groups: Sequence[Group], selection: Selection) -> Iterator[Told]:
        facts = self._facts_to_name(selection)
        guide = [self._guide] * selection.has_logs
        for group in groups:
            numbers = tuple([unit.number for unit in group.units])
            entries: dict[int, Entry] = {}
            opening: list[str] = []
            if group.is_log:
                shown = (unit for unit in group.units if unit.number in selection.reasons)
                entries = {unit.number: self._entries.of(unit, selection) for unit in shown}
                named = [fact for number in numbers for fact in facts.get(number, ())]
                opening, guide = [*guide, *self._fact_lines(named)], []
            newest_call = self._history.newest_call if group is groups[-1] else None
            shown_texts = tuple((number, entry.text) for number, entry in entries.items())
            key = numbers, group.is_log, tuple(opening), shown_texts, newest_call
            if key not in self._written:
                self._written[key] = self._text_and_listing(group, opening, entries, newest_call)
            yield Told(group, *self._written[key], entries)

    def _text_and_listing(
        self, group: Group, opening: list[str], entries: dict[int, Entry], newest_call: str | None
    ) -> tuple[str, Original]:
        items: list[tuple[Listed, bool]] = []
        lines: list[str] = []
        for unit in group.units:
            if is_shown := unit.number in entries:
                lines.append(entries[unit.number].text)
            for item in unit.merged if unit.kind == "note" else [self._item(unit)]:
                items.append((item, is_shown))
                if "answer" in item.fields and lines and not lines[-1].startswith(_ANSWERED):
                    lines.append(f"{_ANSWERED}{item.fields['assistant']}")
        return write_listing(
            _wording(items, group.is_log),
            "\n".join(["", *opening, *lines]),
            ((item.line, is_shown) for item, is_shown in items),
            newest_call,
        )

    def _facts_to_name(self, selection: Selection) -> dict[int, list[str]]:
        """Each at the newest call that it is true of, unless an entry tells it anyway."""
        facts = self._status.facts
        shown = (facts[number] for number in facts.keys() & selection.reasons.keys())
        untold = selection.facts - {told[0] for told in shown}
        placed = {}
        for number, told in facts.items() if untold else ():
            placed[number] = [fact for fact in dict.fromkeys(told) if fact in untold][::-1]
            untold.difference_update(told)
        return placed

    def _fact_lines(self, facts: list[str]) -> Iterator[str]:
        root = costs_of(self._history).root
        for verb, separator in (("changed ", ", "), ("committed ", "; ")) if facts else ():
            found = (f.removeprefix(verb).removeprefix(root) for f in facts if f.startswith(verb))
            if named := separator.join(one_line(name, SHORT_CHARS) for name in found):
                yield f"{BULLET}also {verb}{named}"

    def _item(self, unit: Unit) -> Listed:
        if unit.number not in self._listed:
            fields = self._fields(unit)
            self._listed[unit.number] = Listed(_encode(fields), fields)
        return self._listed[unit.number]

    def _fields(self, unit: Unit) -> dict[str, Any]:
        arguments, texts = {}, []
        for number in unit.pieces:
            piece = self._history.pieces[number]
            is_argument = piece.kind == "argument"
            value = piece.value if is_argument else piece.original
            if not stands_in_listing(piece):
                is_json = is_argument and piece.text is not piece.value
                value = markers.argument_marker(self._originals[number].id, is_json)
            if is_argument:
                arguments[piece.name] = value
            else:
                texts.append(value)
        fields: dict[str, Any] = {unit.kind: texts[0] if texts else ""}
        if unit.kind == "call":
            outcome = "failed" if unit.failed else "result"
            fields = {"tool": unit.tool, "input": arguments, outcome: texts, "id": unit.call_id}
        if unit.kind in TRAFFIC_KINDS:
            fields["tokens"] = self._history.size_unfolded(unit)
        if unit.number in self._status.facts:
            fields["facts"] = self._status.facts[unit.number]
        if unit.number in self._status.ended:
            fields["ended"] = True
        if unit.kind == "assistant" and unit.number not in self._turns.remarks:
            fields["answer"] = True
        return fields


_ANSWERED = f"{BULLET}answered "


def stands_in_listing(piece: Piece) -> bool:
    """Short arguments do, and markers, which would otherwise hide behind a second id."""
    text = piece.text
    if len(text) > SHORT_CHARS:
        return False
    if piece.kind == "argument":
        return True
    return (text.startswith(markers.OPENING) and "\n" not in text) or not (text or piece.value)


def _wording(items: list[tuple[Listed, bool]], is_log: bool) -> str:
    calls = hidden_calls = failed = 0
    nouns: dict[str, int] = defaultdict(int)
    for item, is_shown in items:
        kind = "answer" if "answer" in item.fields else item.kind
        calls += kind == "call"
        if not is_shown and kind == "call":
            hidden_calls += 1
            failed += "failed" in item.fields
        elif not is_shown:
            nouns[_NOUNS.get(kind, "notice")] += 1
    left = [counted(count, noun) for noun, count in nouns.items()]
    if hidden_calls:
        left.insert(0, counted(hidden_calls, "call") + f" ({failed:,} failed)" * bool(failed))
    if is_log:
        return f"log of {counted(calls, 'call')}" + f"; not shown: {', '.join(left)}" * bool(left)
    return f"{', '.join(left) or 'a note'} folded"
