"""Write one entry of a log: the call, how it went, and the passages that were bought.

» Read billing/proration.py — edited since [jevfold ce0f73e376: 12 of 133 lines]
[40-51]
...
» Edit billing/proration.py [jevfold 0m1xw8e2rt: +3 -1]
» Bash pytest -q [jevfold 9wq41kd0aa: 58 lines]
=> 322 passed in 4.1s
"""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from jevfold.core import markers
from jevfold.core.agents.results import todo_lines
from jevfold.core.agents.tools import (
    COMMAND_KEYS,
    DESCRIPTION_KEYS,
    TODO_LIST_KEYS,
    ToolKind,
    changed_texts,
)
from jevfold.core.call_names import NAME_CHARS, one_line
from jevfold.core.costs import CHANGES, SHORT_CHARS, costs_of, is_receipt
from jevfold.core.history import History, Unit
from jevfold.core.markers import BULLET, Passage
from jevfold.core.original import Original, id_of
from jevfold.core.plan import counted
from jevfold.core.promises import Promise, upholds
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.text.verdicts import verdict_of
from jevfold.planner.folding import Folds, OriginalsOfPieces, fold_of, passages_of, source_of
from jevfold.planner.selection import Selection, runs_in
from jevfold.planner.status import Status

_VERDICT = "=> "
_SHOWS_HISTORY = re.compile(r"(?:cd \S+ && )?git (?:log|show|diff|blame)\b")
_SMALL_EDIT_CHARS = 120


class Entry(NamedTuple):
    text: str
    folds: Folds
    input: Original | None = None
    """The call's arguments as one text, if its marker names them."""
    said: int = 0
    """The tokens of the assistant's own words."""


class Entries:
    """Keeps what it has written, as a plan is written a few times before it fits."""

    def __init__(self, history: History, originals: OriginalsOfPieces, status: Status) -> None:
        self._history, self._originals, self._status = history, originals, status
        self._costs = costs_of(history)
        self._written: dict[tuple[int, bytes, tuple[bool, ...]], Entry] = {}

    def of(self, unit: Unit, selection: Selection) -> Entry:
        first_rows = self._history.rows.first_rows
        chosen = selection.chosen[first_rows[unit.pieces.start] : first_rows[unit.pieces.stop]]
        key = unit.number, bytes(chosen), tuple(at in selection.whole for at in unit.pieces)
        if key not in self._written:
            write = self._call if unit.kind == "call" else self._remark
            self._written[key] = write(unit, selection)
        return self._written[key]

    def _remark(self, unit: Unit, selection: Selection) -> Entry:
        number, folds = unit.pieces.start, Folds()
        text = self._history.pieces[number].text.strip()
        tokens = self._history.piece_tokens[number]
        if number not in selection.whole:
            text, _ = folds[number] = fold_of(number, selection, self._originals)
            tokens = estimate_tokens(text)
        return Entry(f"{BULLET}said: {text}", folds, said=tokens)

    @upholds(Promise.VERBATIM, Promise.EVIDENCE_STAYS, Promise.PRIVATE)
    def _call(self, unit: Unit, selection: Selection) -> Entry:
        history, status, folds = self._history, self._status, Folds()
        name = self._costs.names[unit.number]
        if unit.target_piece in selection.whole and unit.target not in name:
            target = one_line(unit.target, SHORT_CHARS)
            is_description = history.pieces[unit.target_piece].name in DESCRIPTION_KEYS
            name = (
                f"{name.partition(' # ')[0]} # {target}"
                if is_description and history.argument(unit, COMMAND_KEYS)
                else target
            )
        head = [f"{BULLET}{one_line(unit.tool, NAME_CHARS)} {name}".rstrip()]
        states = ["failed"] * unit.failed + ["edited since"] * (unit.number in status.edited_since)
        if job := status.running.get(unit.number):
            states.append(f"still running as {job}")
        head += [f"— {', '.join(states)}"] * bool(states)

        lines: list[str] = []
        for number in history.pieces_of(unit, "argument"):
            if number != unit.target_piece and (shown := self._argument(number, name, selection)):
                folds[number] = shown
                lines.append(shown[0])
        given = self._input(unit)
        if given:
            head.append(markers.note(given.id, self._size_of_change(unit) or "input"))
        lines = lines or self._small_change(unit)
        is_labelled = bool(lines)  # after an argument, an output needs a label
        for number in (at for at in unit.pieces if history.pieces[at].kind != "argument"):
            piece, passages = history.pieces[number], []
            if number in self._costs.in_entry:
                text = piece.text.strip("\n").rstrip()
                folds[number] = text, []
                lines += ["[output]"] * is_labelled + [text] if text else []
                is_labelled |= bool(text)
                continue
            if piece.kind == "result":
                passages = self._passages(number, selection)
            if not passages and is_receipt(unit):
                continue
            extent = piece.name
            if piece.kind == "result":
                count = history.rows.line_count.item(number)
                extent = markers.extent_of(passages, count) if passages else counted(count, "line")
            extent += f", a fold of {piece.refolds}" * bool(piece.refolds)
            body = [*map(markers.write_passage, passages), *self._verdict(unit, number, passages)]
            folds[number] = "\n".join(body), passages
            (lines if is_labelled else head).append(
                markers.note(self._originals[number].id, extent)
            )
            lines += body
            is_labelled |= bool(body)
        return Entry("\n".join([" ".join(head), *lines]), folds, given)

    def _argument(
        self, number: int, name: str, selection: Selection
    ) -> tuple[str, list[Passage]] | None:
        piece = self._history.pieces[number]
        if number not in selection.paid or piece.text in name or not piece.divisible:
            return None
        is_whole = number in selection.whole
        if is_whole and piece.name in TODO_LIST_KEYS and (todos := todo_lines(piece.value)):
            return "\n".join([f"[{piece.name}]", *todos]), []
        passages = self._passages(number, selection)
        if len(passages) == 1 and passages[0].text.strip() == piece.text.strip():
            return f"[{piece.name}]\n{passages[0].text}", passages
        shown = "\n".join(markers.write_passage(passage, piece.name) for passage in passages)
        return (shown, passages) if passages else None

    def _passages(self, number: int, selection: Selection) -> list[Passage]:
        if number not in selection.paid:
            return []
        rows = self._history.rows_of(number)
        shown = ~self._costs.withheld[rows.start : rows.stop]
        if number not in selection.whole:
            shown &= np.frombuffer(selection.chosen, bool, len(rows), rows.start)
        runs = runs_in(shown.tobytes(), range(len(rows)))
        return passages_of(self._history.rows, ((a + rows.start, b + rows.start) for a, b in runs))

    def _verdict(self, unit: Unit, number: int, passages: list[Passage]) -> list[str]:
        is_run = unit.tool_kind is ToolKind.SHELL and not _SHOWS_HISTORY.match(unit.script)
        if not (is_run or unit.failed):
            return []
        lines = verdict_of(self._history.pieces[number].text, unit.failed)
        shown = "\n".join(passage.text for passage in passages)
        return [_VERDICT + line for line in lines if line.removesuffix("…") not in shown]

    def _input(self, unit: Unit) -> Original | None:
        """Short arguments need no id of their own, since the log's listing holds them."""
        pieces = self._history.pieces
        numbers = [
            at for at in self._history.pieces_of(unit, "argument") if at != unit.target_piece
        ]
        if unit.tool_kind not in CHANGES or unit.script:
            numbers = [at for at in numbers if len(pieces[at].text) > SHORT_CHARS]
        numbers = [at for at in numbers if not isinstance(pieces[at].value, bool)]
        if len(numbers) < 2:
            return self._originals[numbers[0]] if numbers else None
        text = "\n".join(f"[{pieces[at].name}]\n{pieces[at].text}" for at in numbers)
        return Original(id_of(text), "argument", f"{source_of(unit)} (input)", text)

    def _small_change(self, unit: Unit) -> list[str]:
        """The one line that an edit put in, since `+1 -1` would leave the old one in mind."""
        if unit.tool_kind is not ToolKind.EDIT or unit.failed:
            return []
        pieces = {self._history.pieces[at].name: at for at in unit.pieces}
        old, new = changed_texts(
            {name: self._history.pieces[at].value for name, at in pieces.items()}
        )
        before = set(old.splitlines())
        added = [line.strip() for line in new.splitlines() if line not in before]
        rows = slice(
            *(self._history.rows.first_rows[at] for at in (unit.pieces.start, unit.pieces.stop - 1))
        )
        if (
            len(added) != 1
            or not 0 < len(added[0]) <= _SMALL_EDIT_CHARS
            or self._costs.withheld[rows].any()
        ):
            return []
        return [_VERDICT + added[0]]

    def _size_of_change(self, unit: Unit) -> str:
        pieces = (self._history.pieces[at] for at in self._history.pieces_of(unit, "argument"))
        old, new = changed_texts({piece.name: piece.value for piece in pieces})
        if unit.tool_kind not in CHANGES or not (old or new):
            return ""
        before, after = Counter(old.splitlines()), Counter(new.splitlines())
        removed = f" -{(before - after).total()}" * (unit.tool_kind is ToolKind.EDIT)
        return f"+{(after - before).total()}{removed}"
