"""Turn a selection into edits, and measure them exactly."""

import math
from dataclasses import dataclass, field

from jevfold.core import markers
from jevfold.core.history import History
from jevfold.core.promises import Promise, upholds
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.units import BLOCK_TOKENS
from jevfold.core.view import Edits
from jevfold.planner.folding import OriginalsOfPieces, Written, write_unit
from jevfold.planner.ledger import Ledger, Note
from jevfold.planner.selection import Selection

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
