"""The trace of units that are dropped: one note for each run of them.

Notes speak in the user's voice, because a model imitates what it seems to have written itself.
They name tools and targets, which the assistant wrote, and never hold a tool's output.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from jevfold.core import markers
from jevfold.core.agents.tools import MAX_TARGET_CHARS
from jevfold.core.history import History, Piece, Tally, Unit
from jevfold.core.listing import write_listing
from jevfold.core.original import Original, id_of
from jevfold.core.promises import Promise, upholds
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.units import BLOCK_TOKENS
from jevfold.planner.folding import OriginalsOfPieces
from jevfold.planner.selection import Selection

NOTE_TOKENS = 16
ENTRY_TOKENS = 2.5
SUMMARY_TOKENS = 45
_MOST_ID_TOKENS = 22
_NEEDS_ESCAPING = re.compile(r'["\\\x00-\x1f]')
_encode = json.JSONEncoder(ensure_ascii=False, default=str).encode


class Note(NamedTuple):
    units: Sequence[Unit]
    text: str
    tokens: int
    listing: Original

    @property
    def most_tokens(self) -> int:
        """What it would cost with the dearest id."""
        rest = estimate_tokens(self.text.replace(self.listing.id, "")) + BLOCK_TOKENS
        return rest + _MOST_ID_TOKENS


class Ledger:
    """Keeps what it has written, as a plan is written a few times before it fits."""

    def __init__(self, history: History, originals: OriginalsOfPieces) -> None:
        self._history, self._originals = history, originals
        self._entries: dict[int, tuple[str, list[int]]] = {}
        self._notes: dict[tuple[str, int, int, int], Note] = {}

    @upholds(Promise.EVIDENCE_STAYS, Promise.PRIVATE)
    def notes(self, units: Sequence[Unit], selection: Selection) -> Iterator[Note]:
        """`units` are all that need a trace if they go."""
        old = [unit for unit in units if unit.number < selection.itemised_from]
        gone = [unit for unit in old if unit.number not in selection.reasons]
        last_kept = next((u for u in reversed(units) if u.number in selection.reasons), None)
        # What goes after the assistant's last words has its own note, lest they end the history.
        spoke = (-1, -1)
        if last_kept and last_kept.kind in ("assistant", "opaque"):
            spoke = last_kept.turn, last_kept.number
        before = [unit for unit in gone if (unit.last_turn, unit.number) < spoke]
        after = [unit for unit in gone if (unit.last_turn, unit.number) > spoke]
        for group in filter(None, (before, after)):
            yield self._note(group, _summary(_tally(group)))
        run: list[Unit] = []
        for unit in units[len(old) :]:
            if unit.number not in selection.reasons:
                run.append(unit)
            elif run and not (unit.kind == "call" and unit.turn == run[0].turn):
                yield self._note(run, _itemised(run, selection))
                run = []
        if run:
            yield self._note(run, _itemised(run, selection))

    def archived_pieces(self, unit: Unit) -> list[int]:
        """The pieces of a dropped unit that have their own id. The others stand in the listing."""
        return self._entries[unit.number][1]

    def _note(self, units: Sequence[Unit], wording: str) -> Note:
        key = wording, units[0].number, len(units), sum(unit.number for unit in units)
        if key not in self._notes or self._notes[key].units != units:
            text = write_listing(wording, _tally(units), map(self._entry, units))
            listing = Original(id_of(text), "ledger", "a list of folded calls", text)
            note = markers.note(listing.id, wording)
            self._notes[key] = Note(units, note, estimate_tokens(note) + BLOCK_TOKENS, listing)
        return self._notes[key]

    def _entry(self, unit: Unit) -> str:
        if unit.number not in self._entries:
            archived: list[int] = []
            arguments, texts = {}, []
            for number in unit.pieces:
                piece = self._history.pieces[number]
                value = piece.value if piece.kind == "argument" else piece.text
                if unit.kind != "note" and not _stands_in_listing(piece):
                    archived.append(number)
                    value = markers.argument_marker(self._originals[number].id)
                if piece.kind == "argument":
                    arguments[piece.name] = value
                else:
                    texts.append(value)
            entry: dict[str, object] = {unit.kind: texts[0]}
            if unit.kind == "call":
                outcome = "failed" if unit.failed else "result"
                entry = {"tool": unit.tool, "input": arguments, outcome: texts, "id": unit.call_id}
            self._entries[unit.number] = _encode(entry), archived
        return self._entries[unit.number][0]


def _stands_in_listing(piece: Piece) -> bool:
    """Short arguments do, and markers, which would otherwise hide behind a second id."""
    text = piece.text
    if len(text) > MAX_TARGET_CHARS or _NEEDS_ESCAPING.search(text):
        return False
    return piece.kind == "argument" or text.startswith(markers.OPENING) or not (text or piece.value)


def _tally(units: Sequence[Unit]) -> Tally:
    calls = failed = texts = 0
    for unit in units:
        calls += unit.tally.calls + (unit.kind == "call")
        failed += unit.tally.failed + unit.failed
        texts += unit.tally.texts + (unit.kind not in ("call", "note"))
    return Tally(calls, failed, texts)


def _summary(tally: Tally) -> str:
    counts = [f"{tally.calls} calls ({tally.failed} failed)"] if tally.calls else []
    counts += [f"{tally.texts} messages"] if tally.texts else []
    return " and ".join(counts) + " folded from here on"


def _itemised(units: Sequence[Unit], selection: Selection) -> str:
    def describe(unit: Unit) -> str:
        if unit.kind != "call":
            return f"{selection.history.pieces[unit.pieces.start].name} folded"
        name = " ".join(unit.tool.split())
        if unit.number in selection.listed:
            # Quoted, so that a command's own words cannot pass for the note's or the user's.
            name += f" `{unit.target}`" if " " in unit.target else f" {unit.target}"
        return f"{name} failed" if unit.failed else name

    counted = ((entry, len(list(same))) for entry, same in groupby(map(describe, units)))
    return "; ".join(entry if count == 1 else f"{entry} x{count}" for entry, count in counted)
