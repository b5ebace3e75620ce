"""Turn a selection into edits, and measure them exactly."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Any, cast

from jevfold.core.costs import costs_of
from jevfold.core.history import TRAFFIC_KINDS, History, Unit
from jevfold.core.markers import LOG_CALL_ID_CHARS
from jevfold.core.options import Options
from jevfold.core.promises import Promise, upholds
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.units import BLOCK_TOKENS, argument_text, frame_tokens
from jevfold.core.view import Call, Edits, Log, Result, Thinking
from jevfold.planner.folding import OriginalsOfPieces, Written, write_in_place
from jevfold.planner.layout import lay_out
from jevfold.planner.logs import Logs, Told, guide_for
from jevfold.planner.selection import Selection
from jevfold.planner.status import Status
from jevfold.planner.turns import Turns

_LOG_REASONING_TOKENS = 26  # the most that a format adds to a log's call, where it must have some
_ID_PREFIX = re.compile(r"toolu_|call_|")


@dataclass
class Draft:
    selection: Selection
    edits: Edits = field(default_factory=Edits)
    written: dict[int, Written] = field(default_factory=dict)
    """The units that keep their own place."""
    told: list[tuple[Told, int]] = field(default_factory=list)
    """The logs and notes, with their tokens."""
    tokens: int = 0
    traffic_tokens: int = 0
    """Of calls, media, notes and logs, less the remarks in those."""


class Writer:
    def __init__(self, history: History, options: Options) -> None:
        self.history, self._recall_tool = history, options.recall_tool
        self._keeps_replies = options.keep_replies
        self.turns, self.status = Turns(history), Status(history)
        self.originals = OriginalsOfPieces(history)
        guide = guide_for(options.recall_tool, costs_of(history).root)
        self.guide_tokens = estimate_tokens(guide)
        self._tokens_of = cache(estimate_tokens)  # most logs are the same in every draft
        self._logs = Logs(history, self.turns, self.status, self.originals, guide)
        needs_reasoning = any(isinstance(p, Thinking) and p.is_needed for p in history.parts)
        self._reasoning_tokens = _LOG_REASONING_TOKENS * needs_reasoning
        runs = groupby(history.units, lambda unit: (unit.kind, unit.turn))
        self._thinking = [list(run) for (kind, _), run in runs if kind == "thinking"]
        """Neighbouring blocks stay or leave together."""

    def write(self, selection: Selection, thinking_room: float, keep_thinking: bool) -> Draft:
        draft = Draft(selection)
        edits = draft.edits
        in_place, groups = lay_out(selection)
        for unit in in_place:
            written = draft.written[unit.number] = write_in_place(unit, selection, self.originals)
            edits.texts.update(written.texts)
            edits.arguments.update(written.arguments)
            draft.tokens += written.tokens
            draft.traffic_tokens += written.tokens if unit.kind in TRAFFIC_KINDS else 0
        units = (u for turn in self.turns.all for u in turn.units if u.number not in draft.written)
        edits.removed.update([part for unit in units for part in unit.parts])
        ids: set[str] = set()
        for told in self._logs.write(groups, selection):
            tokens = (
                self._add_log(told, ids, edits)
                if told.group.is_log
                else self._add_note(told, edits)
            )
            draft.told.append((told, tokens))
            draft.tokens += tokens
            draft.traffic_tokens += tokens - sum(entry.said for entry in told.entries.values())
        self._keep_valid_thinking(draft, thinking_room, keep_thinking)
        return draft

    def _add_note(self, told: Told, edits: Edits) -> int:
        at = told.group.part
        if at in edits.removed and getattr(self.history.parts[at], "text", "") == told.text:
            edits.removed.remove(at)
        else:
            edits.notes.setdefault(at, []).append(told.text)
        return self._tokens_of(told.text) + BLOCK_TOKENS

    def _add_log(self, told: Told, ids: set[str], edits: Edits) -> int:
        parts, at = self.history.parts, told.group.part
        prefix = _ID_PREFIX.match(self.history.newest_call.partition(" ")[2])
        id = (prefix[0] if prefix else "") + told.listing.id[:LOG_CALL_ID_CHARS]
        id += str(len(ids)) * (id in ids)
        ids.add(id)
        log = Log(id, self._recall_tool, {"query": told.listing.id}, told.text)
        if not self._recall_tool:
            log = Log(id, *self._borrowed_call(told), told.text)
        reasoning = 0
        old = next((u.parts for u in told.group.units if u.parts[0] == at and u.from_log), [])
        call, result = parts[at], parts[old[-1] if old else at]
        is_unchanged = (
            isinstance(call, Call) and isinstance(result, Result) and result.text == log.text
        )
        if is_unchanged and call == Call(call.turn, id, log.tool, log.arguments):
            edits.removed.difference_update(old)
        else:
            edits.logs[at] = log
            reasoning = self._reasoning_tokens
        texts = [*map(argument_text, log.arguments.values()), log.text]
        frame = frame_tokens(log.tool, log.arguments) + 2 * BLOCK_TOKENS
        return frame + reasoning + sum(map(self._tokens_of, texts))

    def _borrowed_call(self, told: Told) -> tuple[str, Mapping[str, Any]]:
        """Without a recall tool, the log answers the shortest of the calls that it stands for."""
        calls: list[tuple[str, Mapping[str, Any]]] = []
        for unit in told.group.units:
            pieces = (self.history.pieces[at] for at in self.history.pieces_of(unit, "argument"))
            if unit.kind == "call":
                calls.append((unit.tool, {piece.name: piece.value for piece in pieces}))
            elif isinstance(call := self.history.parts[unit.parts[0]], Call):
                calls.append((call.tool, call.arguments))
        return min(calls, key=lambda call: len(str(call[1])))

    @upholds(Promise.VALID)
    def _keep_valid_thinking(self, draft: Draft, room: float, keep_thinking: bool) -> None:
        """A signature covers all that precedes it, so what stays is one run from the start."""
        first_edit = math.inf if keep_thinking else _first_edit(draft.edits)
        parts, removed = self.history.parts, draft.edits.removed
        calling = {
            p.turn for at, p in enumerate(parts) if isinstance(p, Call) and at not in removed
        }
        for run in self._thinking:
            first, tokens = run[0], sum(unit.tokens for unit in run)
            part = cast(Thinking, parts[first.parts[0]])
            is_valid = not part.is_bound or first.parts[0] < first_edit
            is_needed = (part.is_needed or self._keeps_replies) and part.turn in calling
            if is_needed or (is_valid and tokens <= room and self._is_followed(run, draft)):
                draft.written |= {unit.number: Written(unit.tokens, {}, {}, {}) for unit in run}
                draft.tokens += tokens
                room -= tokens
            else:
                draft.edits.removed.update(unit.parts[0] for unit in run)
                first_edit = first_edit if keep_thinking else -1

    def _is_followed(self, run: list[Unit], draft: Draft) -> bool:
        """A turn may not end with thinking, and OpenAI ties reasoning to the item after it."""
        units, after = self.history.units, run[-1].number + 1
        if after == len(units) or units[after].turn != run[0].turn:  # so it is last already
            return run[0].parts[0] - 1 not in draft.edits.removed
        return after in draft.written


def _first_edit(edits: Edits) -> float:
    changed = (*edits.removed, *edits.texts, *edits.arguments, *edits.notes, *edits.logs)
    return min(changed, default=math.inf)
