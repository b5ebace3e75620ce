"""What was said, in the order in which it is protected. It leaves in the reverse order."""

from collections.abc import Iterator
from typing import NamedTuple

from jevfold.core.agents.results import holds_users_words, is_skill_body
from jevfold.core.agents.tools import ToolKind
from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.history import History, Unit
from jevfold.core.promises import Promise, upholds
from jevfold.core.ranking import Span
from jevfold.core.view import Voice
from jevfold.planner.selection import Selection

_LONG_PASTE_TOKENS = 1500
_PASTE_ENDS_TOKENS = 600
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"
_TIERS = ("typed", "pastes", "instructions", "assistant", "documents", "host")


class Said(NamedTuple):
    span: Span
    most_tokens: float | None = None
    """Buy only this much of it, from both ends."""


@upholds(Promise.PROSE_STAYS)
def prose_by_precedence(history: History, scored: frozenset[int]) -> list[list[Said]]:
    """All that outranks tool traffic, in tiers: first what a person typed. Each newest first."""
    kinds: dict[str, list[Said]] = {kind: [] for kind in _TIERS}
    has_plan = False
    for unit in reversed(history.units):
        first = unit.pieces.start
        if unit.kind == "call":
            for voice, span in _said_in_results(unit, history):
                kinds[voice.value].append(Said(span))
            if unit.tool_kind is ToolKind.PLAN and not unit.failed and not has_plan:
                has_plan = True
                plan = max(unit.pieces, key=history.piece_tokens.__getitem__)
                kinds["instructions"].append(Said(whole(history, plan, "the approved plan")))
        elif unit.kind == "typed" and history.piece_tokens[first] > _LONG_PASTE_TOKENS:
            span = whole(history, first, "typed by the user")
            kinds["typed"].append(Said(span, _PASTE_ENDS_TOKENS))
            kinds["pastes"].append(Said(span))
        elif unit.kind == "media" and history.pieces[first].name != "image":
            kinds["documents"].append(Said(whole(history, first, "attached by the user")))
        elif unit.kind in kinds and unit.number not in scored:
            reason = "typed by the user" if unit.kind == "typed" else "prose stays"
            kinds[unit.kind].append(Said(whole(history, first, reason)))
    return list(kinds.values())


def buy_prose(selection: Selection, prose: list[Said], limit: float) -> bool:
    """Stop at the first that has to be cut, so that nothing stays in place of what outranks it.

    What cannot be cut is passed over. Returns whether the end was reached.
    """
    history = selection.history
    for span, most_tokens in prose:
        rows = range(span.start, span.end)
        if most_tokens is not None:
            selection.buy_ends(rows, span.reason, min(limit, selection.spent + most_tokens))
        elif not selection.buy(span, limit):
            piece = int(history.rows.piece[span.start])
            if history.pieces[piece].divisible:
                selection.buy_ends(rows, span.reason, limit)
                return False
    return True


def whole(history: History, piece: int, reason: str) -> Span:
    first_rows = history.rows.first_rows
    return Span(first_rows[piece], first_rows[piece + 1], reason, True)


def _said_in_results(unit: Unit, history: History) -> Iterator[tuple[Voice, Span]]:
    """Hosts deliver some of the user's words, and some instructions, inside results."""
    for number in unit.pieces:
        piece = history.pieces[number]
        text = piece.text
        if piece.kind != "result":
            continue
        if holds_users_words(unit.tool_kind, unit.failed, text):
            yield Voice.TYPED, whole(history, number, "the user's answer")
        elif is_skill_body(unit.tool_kind, unit.failed, text):
            yield Voice.INSTRUCTIONS, whole(history, number, "a skill's instructions")
        elif _REMINDER_END in text[-2 * len(_REMINDER_END) :]:
            yield from _trailing_reminders(number, history)


def _trailing_reminders(piece: int, history: History) -> Iterator[tuple[Voice, Span]]:
    rows, bounds = history.rows, history.rows_of(piece)
    first, end = int(rows.start[bounds.start]), int(rows.end[bounds.stop - 1])
    closing = _REMINDER_END.encode()
    while closing in rows.data[max(first, end - 2 * len(closing)) : end]:
        start = rows.data.rfind(_REMINDER.encode(), first, end)
        if start < 0:
            return
        voice = voice_of_user_text(rows.data[start:end].decode())
        if voice is not Voice.HOST:
            top, bottom = rows.start.searchsorted([start, end - 1], "right").tolist()
            reason = "typed while the tool ran" if voice is Voice.TYPED else "project instructions"
            yield voice, Span(top - 1, bottom, reason)
        end = start
