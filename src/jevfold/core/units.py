"""Group a view's parts into units, and split those into pieces."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from jevfold.core import markers
from jevfold.core.agents.tools import FILE_KINDS, action_of, full_paths, target_key
from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.history import Guide, History, Piece, Unit
from jevfold.core.limits import MAX_BLOCKS, check_limit
from jevfold.core.listing import tally_of_note
from jevfold.core.plan import UnitKind
from jevfold.core.text.rows import Rows
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.unfolding import (
    Originals,
    id_of_fold,
    unfold_argument,
    unfold_prose,
    unfold_result,
)
from jevfold.core.view import Call, Media, Opaque, Part, Result, Text, Thinking, Voice

BLOCK_TOKENS = 2
CALL_TOKENS = 30  # what the API spends on framing a call and its result
_ARGUMENT_TOKENS = 3
_CHARS_PER_NAME_TOKEN = 3
_SHOWABLE_ARGUMENT = re.compile(r"[\w.-]{1,64}")


def read_history(parts: Sequence[Part], originals: Originals) -> History:
    """`originals` are those that the parts' markers name, as far as they are in reach."""
    check_limit(len(parts), MAX_BLOCKS, "blocks")
    units = _group(parts)
    pieces: list[Piece] = []
    guide = None
    for unit in units:
        start, first = len(pieces), parts[unit.parts[0]]
        if unit.kind == "call":
            _add_call(unit, parts, originals, pieces)
        elif isinstance(first, Text):
            figures = markers.read_guide(first.text.strip()) if unit.kind == "host" else None
            if figures and guide is None:
                unit.kind, guide = "note", Guide(unit.number, *figures)
            pieces.append(_text_piece(unit, first, originals))
        else:
            pieces.append(_plain_piece(unit, unit.parts[0], first))
        unit.pieces = range(start, len(pieces))
        unit.frame_tokens += BLOCK_TOKENS * len(unit.parts)
    paths = full_paths(unit.path for unit in units)
    for unit in units:
        unit.path = paths.get(unit.path, unit.path)
    # What a shell prints has no gutter of the tool's own, so there `12<tab>` may be data.
    lists_file = [unit.tool_kind in FILE_KINDS and not unit.script for unit in units]
    listings = [piece.kind == "result" and lists_file[piece.unit] for piece in pieces]
    rows = Rows([p.text for p in pieces], listings, originals.values())
    history = History(parts, units, pieces, rows, guide)
    tokens = history.piece_tokens
    for unit in units:
        unit.tokens = unit.frame_tokens + (
            sum(_size_as_given(parts[part]) for part in unit.parts)
            if unit.was_folded
            else sum(tokens[unit.pieces.start : unit.pieces.stop])
        )
    return history


def argument_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):  # the commonest case, for which an encoder is slow to set up
        return str(value).lower()
    return json.dumps(value, ensure_ascii=False, indent=0, default=str)


def _group(parts: Sequence[Part]) -> list[Unit]:
    """A result joins the oldest unanswered call with its id, or else the newest call with it."""
    units: list[Unit] = []
    unanswered: dict[str, deque[Unit]] = defaultdict(deque)
    answered: dict[str, Unit] = {}
    for index, part in enumerate(parts):
        call_id = part.call_id if isinstance(part, Result | Media) else None
        if call_id is not None and isinstance(part, Result) and unanswered[call_id]:
            answered[call_id] = unanswered[call_id].popleft()
        if call_id is not None and call_id in answered:
            unit = answered[call_id]
            unit.parts.append(index)
            unit.last_turn = part.turn
        else:
            unit = Unit(len(units), _kind(part), part.turn, part.turn, [index])
            units.append(unit)
        if isinstance(part, Call):
            waiting = unanswered[part.id]
            waiting.append(unit)
            if waiting[0].turn != part.turn:  # a call of an earlier turn was never answered
                waiting.popleft().pinned = True
            for twin in (waiting[0], unit) if len(waiting) > 1 else ():
                twin.anchored = True  # which result is whose cannot be told for sure
        elif isinstance(part, Result) and call_id not in answered:
            answered[part.call_id] = unit
            for held in units[-2:]:  # what precedes it too, so that it stays first in its turn
                held.anchored = True
        if isinstance(part, Opaque):
            unit.pinned = True
        elif not isinstance(part, Thinking):
            unit.anchored |= part.anchored
            unit.pinned |= part.pinned
    for waiting in unanswered.values():
        for unit in waiting:
            unit.pinned = True
    return units


def _kind(part: Part) -> UnitKind:
    if isinstance(part, Text):
        return part.voice.value
    if isinstance(part, Call | Result):
        return "call"
    if isinstance(part, Media):
        return "media"
    return "thinking" if isinstance(part, Thinking) else "opaque"


def _add_call(unit: Unit, parts: Sequence[Part], originals: Originals, pieces: list[Piece]) -> None:
    folded_arguments: Mapping[str, Any] = {}
    originals = {} if unit.pinned else originals
    for index in unit.parts:
        part = parts[index]
        if isinstance(part, Call):
            folded_arguments = part.arguments
            _add_arguments(unit, index, part, originals, pieces)
        elif isinstance(part, Result):
            text = unfold_result(part.text, originals, folded_arguments)
            unit.was_folded |= text is not part.text
            unit.failed |= part.failed
            unit.call_id = part.call_id
            refolds = id_of_fold(text)
            pieces.append(
                Piece(unit.number, index, "result", "result", text, None, not refolds, refolds)
            )
        else:
            pieces.append(_plain_piece(unit, index, part))


def _add_arguments(
    unit: Unit, index: int, call: Call, originals: Originals, pieces: list[Piece]
) -> None:
    arguments = call.arguments
    if originals:
        arguments = {key: unfold_argument(value, originals) for key, value in arguments.items()}
        unit.was_folded = any(arguments[key] is not call.arguments[key] for key in arguments)
    unit.call_id, unit.tool = call.id, call.tool
    unit.tool_kind, unit.path, unit.script = action = action_of(call.tool, arguments)
    target = target_key(unit.tool_kind, arguments)
    if target is None and not action.label.startswith(markers.OPENING):
        unit.target = action.label
    name_chars = len(call.tool)
    for key, value in arguments.items():
        if key == target and not value.startswith(markers.OPENING):
            unit.target, unit.target_piece = value, len(pieces)
        name = str(key)
        name_chars += len(name)
        text = argument_text(value)
        divisible = text is value and _SHOWABLE_ARGUMENT.fullmatch(name) is not None
        pieces.append(Piece(unit.number, index, "argument", name, text, value, divisible))
    unit.frame_tokens = (
        CALL_TOKENS + _ARGUMENT_TOKENS * len(arguments) + name_chars // _CHARS_PER_NAME_TOKEN
    )


def _text_piece(unit: Unit, part: Text, originals: Originals) -> Piece:
    text, refolds = part.text, None
    if text.startswith(markers.OPENING) and not unit.pinned:
        if part.voice is not Voice.ASSISTANT and (tally := tally_of_note(text, originals)):
            unit.kind, unit.tally = "note", tally
        text = unfold_prose(text, originals)
        unit.was_folded, refolds = text is not part.text, id_of_fold(text)
        if unit.was_folded and part.voice is not Voice.ASSISTANT:
            unit.kind = voice_of_user_text(text).value
    divisible = unit.kind != "note" and not refolds
    return Piece(unit.number, unit.parts[0], "text", "text", text, None, divisible, refolds)


def _plain_piece(unit: Unit, index: int, part: Part) -> Piece:
    if isinstance(part, Media):
        return Piece(
            unit.number, index, "media", part.kind, "", part.block, False, None, part.tokens
        )
    if isinstance(part, Thinking):
        hidden = part.hidden_tokens
        return Piece(
            unit.number, index, "thinking", "thinking", part.text, None, False, None, hidden
        )
    return Piece(unit.number, index, "text", "text", getattr(part, "text", ""), None, False)


def _size_as_given(part: Part) -> int:
    if isinstance(part, Call):
        return sum(estimate_tokens(argument_text(value)) for value in part.arguments.values())
    return part.tokens if isinstance(part, Media) else estimate_tokens(part.text)
