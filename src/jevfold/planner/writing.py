"""Turn a selection into edits, and measure them exactly."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from jevfold.core import markers
from jevfold.core.agents.tools import MAX_TARGET_CHARS
from jevfold.core.history import History, Piece, Tally, Unit
from jevfold.core.listing import write_listing
from jevfold.core.markers import Fold, Passage
from jevfold.core.original import Original, id_of
from jevfold.core.promises import Promise, upholds
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.units import BLOCK_TOKENS
from jevfold.core.view import Call, Edits, Media
from jevfold.planner.selection import Selection


class Written(NamedTuple):
    """One unit as the model will see it. `texts` and `arguments` hold only what changed."""

    tokens: int
    texts: dict[int, str]
    arguments: dict[int, dict[str, Any]]
    folds: dict[int, tuple[str, list[Passage]]]
    """For each folded piece: what is shown of it, and its passages."""


class OriginalsOfPieces(dict[int, Original]):
    """Each piece's original, hashed when it is first needed."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._first_lines: list[int] = history.rows.first_line.tolist()

    def __missing__(self, number: int) -> Original:
        piece = self._history.pieces[number]
        unit = self._history.units[piece.unit]
        text = json.dumps(piece.value, default=str) if piece.kind == "media" else piece.text
        source = f"{unit.tool} {unit.target}".strip() or unit.kind
        if piece.kind in ("argument", "media"):
            source += f" ({piece.name})"
        self[number] = Original(id_of(text), piece.kind, source, text, self._first_lines[number])
        return self[number]


@upholds(Promise.VERBATIM)
def write_unit(unit: Unit, selection: Selection, originals: OriginalsOfPieces) -> Written:
    history = selection.history
    if not unit.was_folded and selection.whole.issuperset(unit.pieces):
        return Written(unit.tokens, {}, {}, {})
    written = Written(0, {}, {}, {})
    tokens = unit.frame_tokens
    values: list[Any] = []
    quoted: list[str] = []  # passages of arguments, which are shown with the result
    for number in unit.pieces:
        piece = history.pieces[number]
        shown = piece.text
        if number not in selection.whole:
            passages = _passages(number, selection)
            shown = _fold(number, passages, originals[number].id, history)
            written.folds[number] = shown, passages
        if piece.kind == "argument":
            if number in written.folds:
                quoted += [shown] if passages else []
                shown = markers.argument_marker(originals[number].id, piece.text is not piece.value)
            values.append(piece.value if shown is piece.text else shown)
        else:
            if quoted:
                shown, quoted = "\n".join([*quoted, shown] if shown else quoted), []
            part = history.parts[piece.part]
            if shown != (piece.text if isinstance(part, Media | Call) else part.text):
                written.texts[piece.part] = shown
        tokens += history.piece_tokens[number] if shown is piece.text else estimate_tokens(shown)
    call = history.parts[unit.parts[0]]
    if isinstance(call, Call) and values != list(call.arguments.values()):
        written.arguments[unit.parts[0]] = dict(zip(call.arguments, values, strict=True))
    return written._replace(tokens=tokens)


def _fold(number: int, passages: list[Passage], id: str, history: History) -> str:
    piece = history.pieces[number]
    if piece.kind == "media":
        return markers.note(id, f"{piece.name} folded")
    fold = Fold(id, piece.name if piece.kind == "argument" else None, passages, piece.refolds)
    return markers.write_fold(fold, int(history.rows.line_count[number]))


def _passages(piece: int, selection: Selection) -> list[Passage]:
    rows, passages = selection.history.rows, []
    for start, end in selection.runs(selection.history.rows_of(piece)):
        while start < end and not rows.length[start] and not rows.partial[start]:
            start += 1
        while start < end and not rows.length[end - 1] and not rows.partial[end - 1]:
            end -= 1
        # The stretches of a huge line that is not shown whole stand apart, labelled as such.
        whole_start, whole_end = start, end
        while whole_start < end and not rows.begins_line[whole_start]:
            whole_start += 1
        while whole_end > whole_start and rows.next[whole_end - 1] == rows.end[whole_end - 1]:
            whole_end -= 1
        bounds = (
            (start, whole_start, True),
            (whole_start, whole_end, False),
            (whole_end, end, True),
        )
        passages += [
            Passage(
                int(rows.line[left]), int(rows.line[right - 1]), rows.text(left, right), partial
            )
            for left, right, partial in bounds
            if left < right
        ]
    return passages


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


GUIDE_TOKENS = estimate_tokens(markers.guide(10**7, 10**5)) + BLOCK_TOKENS
TRAFFIC_KINDS = ("call", "media", "note")


@dataclass
class Draft:
    selection: Selection
    edits: Edits = field(default_factory=Edits)
    written: dict[int, Written] = field(default_factory=dict)
    """The units that stay."""
    notes: list[Note] = field(default_factory=list)
    guide: tuple[int, str, int] | None = None
    """Its unit, text and tokens."""
    tokens: int = 0
    traffic_tokens: int = 0
    """Of calls, media and ledger notes."""


class Writer:
    def __init__(self, history: History, keep_thinking: bool) -> None:
        self.history, self._keep_thinking = history, keep_thinking
        self.originals = OriginalsOfPieces(history)
        self.ledger = Ledger(history, self.originals)
        guide = history.guide.unit if history.guide else -1
        self.units = [u for u in history.units if u.kind != "thinking" and u.number != guide]
        """Those that leave a trace if they go."""
        self.thinking = [unit for unit in history.units if unit.kind == "thinking"]
        self.traffic_before = sum(u.tokens for u in self.units if u.kind in TRAFFIC_KINDS)
        self.traffic_unfolded = self.traffic_before
        if history.guide:
            gone = history.guide.tokens_unfolded - history.guide.tokens_folded
            self.traffic_unfolded += max(0, gone)

    def traffic_in(self, selection: Selection) -> int:
        """The tokens of the tool traffic that is selected."""
        return sum(
            write_unit(unit, selection, self.originals).tokens
            for unit in self.units
            if unit.kind in TRAFFIC_KINDS and unit.number in selection.reasons
        )

    def write(self, selection: Selection, thinking_room: float, with_guide: bool) -> Draft:
        draft = Draft(selection)
        edits = draft.edits
        for unit in self.units:
            if unit.number not in selection.reasons:
                edits.removed.update(unit.parts)
                continue
            written = draft.written[unit.number] = write_unit(unit, selection, self.originals)
            edits.texts.update(written.texts)
            edits.arguments.update(written.arguments)
            draft.tokens += written.tokens
            draft.traffic_tokens += written.tokens if unit.kind in TRAFFIC_KINDS else 0
        for note in self.ledger.notes(self.units, selection):
            draft.notes.append(note)
            edits.notes.setdefault(note.units[0].parts[-1], []).append(note.text)
            draft.tokens += note.tokens
            draft.traffic_tokens += note.tokens
        self._place_guide(draft, with_guide)
        self._keep_valid_thinking(draft, thinking_room)
        return draft

    def _place_guide(self, draft: Draft, wanted: bool) -> None:
        edits, earlier = draft.edits, self.history.guide
        text = markers.guide(self.traffic_unfolded, draft.traffic_tokens)
        if earlier is not None:
            unit = self.history.units[earlier.unit]
            if not edits or unit.pinned:
                draft.written[unit.number] = Written(unit.tokens, {}, {}, {})
                draft.tokens += unit.tokens
                return
            if not wanted and not unit.anchored:
                edits.removed.update(unit.parts)
                return
            edits.texts[unit.parts[0]] = text
        elif wanted and edits:
            first = _first_edit(edits)
            unit = next(unit for unit in self.units if first in unit.parts)
            edits.notes.setdefault(unit.parts[-1], []).insert(0, text)
        else:
            return
        draft.guide = unit.number, text, estimate_tokens(text) + BLOCK_TOKENS
        draft.tokens += draft.guide[2]

    @upholds(Promise.VALID)
    def _keep_valid_thinking(self, draft: Draft, room: float) -> None:
        """A signature covers all that precedes it, so what stays is one run from the start."""
        first_edit = math.inf if self._keep_thinking else _first_edit(draft.edits)
        is_followed = self._followed(draft)
        for unit in self.thinking:
            if unit.parts[0] < first_edit and unit.tokens <= room and is_followed[unit.number]:
                draft.written[unit.number] = Written(unit.tokens, {}, {}, {})
                draft.tokens += unit.tokens
                room -= unit.tokens
            else:
                draft.edits.removed.update(unit.parts)
                first_edit = first_edit if self._keep_thinking else -1

    def _followed(self, draft: Draft) -> dict[int, bool]:
        """A turn may not end with thinking, and OpenAI ties reasoning to the item after it."""
        units, is_followed = self.history.units, dict[int, bool]()
        for unit in reversed(self.thinking):
            at = unit.number + 1
            is_last = at == len(units) or units[at].turn != unit.turn
            is_followed[unit.number] = is_last or is_followed.get(at, at in draft.written)
        return is_followed


def _first_edit(edits: Edits) -> float:
    return min((*edits.removed, *edits.texts, *edits.arguments), default=math.inf)
