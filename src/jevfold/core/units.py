"""Group a view's parts into units, and split those into pieces."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from jevfold.core import markers
from jevfold.core.agents.results import flags_failure
from jevfold.core.agents.text_results import results_among
from jevfold.core.agents.tools import FILE_KINDS, ToolKind, action_of, full_paths, target_key
from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.history import History, Piece, Unit
from jevfold.core.limits import MAX_BLOCKS, check_limit
from jevfold.core.listing import Listed, Listing, Originals, read_listing
from jevfold.core.original import OriginalKind, id_of
from jevfold.core.plan import UnitKind
from jevfold.core.text.json_lines import readable
from jevfold.core.text.rows import Rows
from jevfold.core.text.tokens import estimate_tokens
from jevfold.core.unfolding import (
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
_ENTRY = re.compile(f"\n{markers.BULLET}(?!jevfold |also |answered )")
_SHOWABLE_ARGUMENT = re.compile(r"[\w.-]{1,64}")


def read_history(parts: Sequence[Part], originals: Originals) -> History:
    """`originals` are those that the parts' markers name, as far as they are in reach."""
    check_limit(len(parts), MAX_BLOCKS, "blocks")
    units: list[Unit] = []
    pieces: list[Piece] = []
    marks: list[str | None] = []
    extra_turns = 0
    # With no call to go by, the format is not known well enough to write a log's call in it.
    has_calls = any(isinstance(part, Call) for part in parts)
    for unit in _group(parts):
        unit.turn += extra_turns
        unit.last_turn += extra_turns
        if listing := _listing_behind(unit, parts, originals):
            marks.append(listing.newest_call)
            items = [item._replace(is_shown=item.is_shown and has_calls) for item in listing.items]
            extra_turns += _add_logged(unit, items, parts, originals, units, pieces)
            continue
        unit.number, start, first = len(units), len(pieces), parts[unit.parts[0]]
        if unit.kind == "call":
            _add_call(unit, parts, originals, pieces)
        elif isinstance(first, Text):
            pieces.append(_text_piece(unit, first, originals))
        else:
            pieces.append(_plain_piece(unit, unit.parts[0], first))
        unit.pieces = range(start, len(pieces))
        unit.frame_tokens += BLOCK_TOKENS * len(unit.parts)
        units.append(unit)
    _find_text_results(units, pieces)
    paths = full_paths(unit.path for unit in units)
    for unit in units:
        unit.path = paths.get(unit.path, unit.path)
    # What a shell prints has no gutter of the tool's own, so there `12<tab>` may be data.
    lists_file = [unit.tool_kind in FILE_KINDS and not unit.script for unit in units]
    listings = [piece.kind == "result" and lists_file[piece.unit] for piece in pieces]
    rows = Rows([p.text for p in pieces], listings, originals.values())
    history = History(parts, units, pieces, rows)
    history.is_settled = history.newest_call in marks
    tokens = history.piece_tokens
    for unit in (unit for unit in units if not unit.from_log):
        unit.tokens = unit.frame_tokens + (
            sum(_size_as_given(parts[part]) for part in unit.parts)
            if unit.was_folded or any(pieces[at].as_given for at in unit.pieces)
            else sum(tokens[unit.pieces.start : unit.pieces.stop])
        )
    return history


def frame_tokens(tool: str, arguments: Mapping[str, Any]) -> int:
    """What a call costs beside its texts and its blocks."""
    name_chars = len(tool) + len("".join(map(str, arguments)))
    return CALL_TOKENS + _ARGUMENT_TOKENS * len(arguments) + name_chars // _CHARS_PER_NAME_TOKEN


def argument_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):  # the commonest case, for which an encoder is slow to set up
        return str(value).lower()
    return json.dumps(value, ensure_ascii=False, indent=0, default=str)


def _find_text_results(units: list[Unit], pieces: list[Piece]) -> None:
    """Turn the user's texts that are a tool's output into calls."""
    turns: list[tuple[str, list[Unit]]] = []
    for unit in units:
        if unit.kind == "assistant" or (unit.kind == "call" and not turns):
            turns.append((pieces[unit.pieces.start].text if unit.pieces else "", []))
        elif turns and unit.kind in ("typed", "host") and not (unit.pinned or unit.from_log):
            turns[-1][1].append(unit)
    texts = [(said, [pieces[unit.pieces.start].text for unit in after]) for said, after in turns]
    for turn, place, call in results_among(texts):
        unit = turns[turn][1][place]
        unit.kind, unit.is_text, unit.tool = "call", True, call.tool
        unit.tool_kind, unit.path, _ = action_of(call.tool, call.arguments)
        unit.target = call.arguments.get("path", "")
        pieces[unit.pieces.start].kind = pieces[unit.pieces.start].name = "result"


def _group(parts: Sequence[Part]) -> list[Unit]:
    """A result joins the oldest unanswered call with its id, or else the newest call with it."""
    units: list[Unit] = []
    unanswered: dict[str, deque[Unit]] = defaultdict(deque)
    answered: dict[str, Unit] = {}
    for index, part in enumerate(parts):
        call_id = part.call_id if isinstance(part, (Result, Media)) else None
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
    if isinstance(part, (Call, Result)):
        return "call"
    if isinstance(part, Media):
        return "media"
    return "thinking" if isinstance(part, Thinking) else "opaque"


def _listing_behind(unit: Unit, parts: Sequence[Part], originals: Originals) -> Listing | None:
    """What the unit stands for, if it is a log or a note that may be replaced."""
    first, last = parts[unit.parts[0]], parts[unit.parts[-1]]
    text = last.text if isinstance(last, (Text, Result)) else ""
    if not text.startswith(markers.OPENING) or unit.pinned or unit.anchored:
        return None
    if isinstance(first, Call):
        is_log = len(unit.parts) == 2 and markers.id_of_log(first, text)
        return read_listing(text, originals) if is_log else None
    if unit.kind != "host":
        return None
    return Listing([], None) if markers.is_old_guide(text) else read_listing(text, originals)


def _add_logged(
    log: Unit,
    items: list[Listed],
    parts: Sequence[Part],
    originals: Originals,
    units: list[Unit],
    pieces: list[Piece],
) -> int:
    """Add a unit for each entry of a log, and one for each run of what it only counts.

    Returns how many more turns they took than the log does.
    """
    first, turn = len(units), log.turn
    runs = [(is_shown, list(run)) for is_shown, run in groupby(items, lambda item: item.is_shown)]
    for is_shown, run in runs or [(False, [])]:
        for listed in ([item] for item in run) if is_shown else [run]:
            unit = Unit(len(units), "note", turn, turn, log.parts, from_log=True)
            start = len(pieces)
            if is_shown:
                _add_entry(unit, listed[0], originals, pieces)
            else:
                unit.merged = listed
                pieces.append(Piece(unit.number, log.parts[0], "text", "text", "", None, False))
            unit.pieces = range(start, len(pieces))
            unit.last_turn += unit.kind == "call"
            turn += 2 * (unit.kind == "call")
            units.append(unit)
    _share_size(log, parts, units[first:])
    return max(0, turn - log.turn - 2 * (log.kind == "call"))


def _add_entry(unit: Unit, item: Listed, originals: Originals, pieces: list[Piece]) -> None:
    fields, index = item.fields, unit.parts[0]
    if item.kind != "call":
        unit.kind = "assistant"
        pieces.append(_logged_piece(unit, "text", fields[item.kind], originals))
        return
    unit.kind, unit.failed, unit.has_ended = "call", "failed" in fields, "ended" in fields
    call = Call(unit.turn, fields["id"], fields["tool"], fields["input"])
    _add_arguments(unit, index, call, originals, pieces)
    unit.frame_tokens += BLOCK_TOKENS * (1 + len(fields["failed" if unit.failed else "result"]))
    for text in fields["failed" if unit.failed else "result"]:
        pieces.append(_logged_piece(unit, "result", text, originals))


def _logged_piece(unit: Unit, kind: OriginalKind, listed: str, originals: Originals) -> Piece:
    """`listed` is the marker of the text, or if it is short, the text itself."""
    original = originals.get((markers.read_argument_marker(listed) or [""])[0])
    if original and original.kind == "media":
        block = json.loads(original.text)
        return Piece(unit.number, unit.parts[0], "media", "image", "", block, False)
    text = original.text if original else listed
    if kind == "result":
        return _result_piece(unit, unit.parts[0], text, originals)
    return Piece(unit.number, unit.parts[0], kind, kind, text)


def _share_size(log: Unit, parts: Sequence[Part], units: list[Unit]) -> None:
    """Each entry has the size of its own lines, and the first unit has what is left of the log."""
    first, last = parts[log.parts[0]], parts[log.parts[-1]]
    size = sum(_size_as_given(parts[index]) + BLOCK_TOKENS for index in log.parts)
    size += frame_tokens(first.tool, first.arguments) if isinstance(first, Call) else 0
    shown = [unit for unit in units if unit.kind != "note"]
    entries = _ENTRY.split(last.text)[1:] if isinstance(last, Result) else []
    for unit, entry in zip(reversed(shown), reversed(entries), strict=False):
        unit.tokens = min(size, estimate_tokens(entry))
        size -= unit.tokens
    units[0].tokens += size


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
            pieces.append(_result_piece(unit, index, text, originals))
        else:
            pieces.append(_plain_piece(unit, index, part))


def _result_piece(unit: Unit, index: int, text: str, originals: Originals) -> Piece:
    refolds = id_of_fold(text)
    piece = Piece(unit.number, index, "result", "result", text, None, not refolds, refolds)
    if unit.tool_kind is ToolKind.READ:  # a file may hold any JSON, and keeps its own lines
        return piece
    unit.failed = unit.failed or flags_failure(text)
    if (lines := readable(text)) is not text:
        archived = originals.get(id_of(text))
        if archived is None or archived.kind == "json":  # else its lines are numbered already
            piece.text, piece.as_given = lines, text
    return piece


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
    for key, value in arguments.items():
        if key == target and not value.startswith(markers.OPENING):
            unit.target, unit.target_piece = value, len(pieces)
        name = str(key)
        text = argument_text(value)
        divisible = _SHOWABLE_ARGUMENT.fullmatch(name) is not None
        pieces.append(Piece(unit.number, index, "argument", name, text, value, divisible))
    unit.frame_tokens = frame_tokens(call.tool, arguments)


def _text_piece(unit: Unit, part: Text, originals: Originals) -> Piece:
    text, refolds = part.text, None
    if text.startswith(markers.OPENING) and not unit.pinned:
        text = unfold_prose(text, originals)
        unit.was_folded, refolds = text is not part.text, id_of_fold(text)
        if unit.was_folded and part.voice is not Voice.ASSISTANT:
            unit.kind = voice_of_user_text(text).value
    return Piece(unit.number, unit.parts[0], "text", "text", text, None, not refolds, refolds)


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
