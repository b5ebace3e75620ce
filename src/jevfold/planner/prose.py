"""What was said, sorted by how much the next reply needs it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jevfold.core.agents.notices import is_project_rules, is_summary, subject_of
from jevfold.core.agents.results import holds_users_words, is_skill_body
from jevfold.core.agents.tools import ToolKind
from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.costs import LOG_TOKENS, NEWEST_ENTRIES
from jevfold.core.history import History, Unit
from jevfold.core.markers import id_of_log
from jevfold.core.promises import Promise, upholds
from jevfold.core.ranking import Span
from jevfold.core.view import Call, Voice
from jevfold.planner.selection import Selection, whole
from jevfold.planner.turns import Turns

_LONG_PASTE_TOKENS = 1500
_PASTE_ENDS_TOKENS = 600
_SMALLEST_CUT_TOKENS = 60
_DEAREST_CALL_TOKENS = 600
_REMINDER, _REMINDER_END = "<system-reminder>", "</system-reminder>"

# With `keep_prose`, texts leave in the reverse of this order.
BY_VOICE = (
    "typed",
    "pastes",
    "instructions",
    "assistant",
    "documents",
    "host",
    "stale",
    "in calls",
)


class Said(NamedTuple):
    span: Span
    most_tokens: float = math.inf
    """Buy only this much of it, from both ends."""
    needs_call: bool = False
    """It is in a result, which should not go into a log."""


class Prose:
    """Each kind is a list, newest first. A text may be in several."""

    def __init__(self, history: History, turns: Turns, scored: frozenset[int]) -> None:
        self._history = history
        self._kinds: dict[str, list[Said]] = defaultdict(list)
        self.stale = stale_notices(history)
        calls = history.calls[-NEWEST_ENTRIES:]
        in_hand = calls[0].turn if calls else math.inf
        is_unread, has_prompt = True, False
        for unit in reversed(history.units):
            first, kinds = unit.pieces.start, list[str]()
            is_unread &= unit.kind not in ("call", "assistant")
            said = Said(whole(history, first, "prose stays")) if unit.pieces else None
            if unit.kind == "call":
                self._add_call(unit)
            elif unit.number in self.stale:
                kinds = ["stale"]
            elif unit.kind == "typed":
                said = self._add_typed(Said(whole(history, first, "typed by the user")))
                kinds, has_prompt = ["prompt"] * (not has_prompt), True
                self._kinds["opening"] = [said]
            elif unit.kind == "media" and history.pieces[first].name != "image":
                said, kinds = Said(whole(history, first, "attached by the user")), ["documents"]
            elif unit.kind == "instructions" and said:
                kinds = ["instructions"]
                self._add_instructions(said, is_project_rules(history.pieces[first].text))
            elif unit.kind == "host":
                kinds = ["host", *["unread"] * is_unread]
                kinds += ["summary"] * (
                    is_summary(history.pieces[first].text) and not self["summary"]
                )
            elif unit.kind == "assistant" and unit.number not in scored:
                is_remark = unit.number in turns.remarks
                if is_remark and not history.pieces[first].text.strip():
                    continue
                kinds = ["assistant", "remarks" if is_remark else "answers"]
                kinds += ["new remarks"] * (is_remark and unit.turn >= in_hand)
                kinds += ["last words"] * (not self["assistant"])
                kinds += ["replied to"] * (has_prompt and not is_remark and not self["replied to"])
            for kind in kinds if said else ():
                self._kinds[kind] += [said] if said else []

    def __getitem__(self, kind: str) -> list[Said]:
        return self._kinds[kind]

    def of(self, *kinds: str) -> list[Said]:
        return [said for kind in kinds for said in self[kind]]

    @upholds(Promise.PROSE_STAYS)
    def by_voice(self, with_stale: bool) -> list[Said]:
        """All of it: first what a person typed, and last what the host wrote."""
        return self.of(*(kind for kind in BY_VOICE if with_stale or kind != "stale"))

    def _add_typed(self, said: Said) -> Said:
        rows = self._history.rows
        if self._history.piece_tokens[rows.piece[said.span.start]] > _LONG_PASTE_TOKENS:
            self["pastes"].append(said)
            self["typed"].append(said._replace(most_tokens=_PASTE_ENDS_TOKENS))
        else:
            self["typed"].append(said)
        return said

    def _add_instructions(self, said: Said, is_for_project: bool) -> None:
        self["rules" if is_for_project else "old skills" if self["skill"] else "skill"].append(said)
        if not (is_for_project or self["prompt"]):
            self["new skill"].append(said)

    def _add_call(self, unit: Unit) -> None:
        history = self._history
        for voice, span in _said_in_results(unit, history):
            if voice is Voice.TYPED:
                self._add_typed(Said(span, needs_call=not unit.from_log))
            else:
                self._add_instructions(Said(span), is_for_project=not span.exact)
                self["in calls"].append(Said(span))
        if unit.tool_kind is ToolKind.PLAN and not unit.failed and not self["plan"]:
            longest = max(unit.pieces, key=history.piece_tokens.__getitem__)
            self["plan"].append(Said(whole(history, longest, "the approved plan")))
            self["in calls"].append(self["plan"][0])
        call = history.parts[unit.parts[0]]
        is_own = isinstance(call, Call) and not unit.from_log
        if is_own and isinstance(call, Call) and id_of_log(call, history.text_of(unit, "result")):
            # Its listing is out of reach, so its remarks cannot be told from the rest.
            said = Said(whole(history, unit.pieces[-1], "a log"), needs_call=True)
            self["assistant"].append(said)
            self["answers"].append(said)


def stale_notices(history: History) -> set[int]:
    """The host's texts that a later one repeats or replaces."""
    stale, seen = set(), set[str]()
    for unit in reversed(history.units):
        if unit.kind in ("host", "instructions") and not unit.pinned:
            text = history.pieces[unit.pieces.start].text
            subject = subject_of(text) if unit.kind == "host" else text
            if subject in seen:
                stale.add(unit.number)
            seen.add(subject)
    return stale


def buy_whole(selection: Selection, prose: Iterable[Said], limit: float) -> None:
    """Pass over each text that does not fit, and each remark whose answer has left."""
    history = selection.history
    for said in prose:
        unit = history.units[history.pieces[history.rows.piece[said.span.start]].unit]
        if unit.kind != "assistant" or not selection.lacks_answer(unit):
            _buy(selection, said, limit)


def buy_in_order(selection: Selection, prose: Iterable[Said], limit: float) -> bool:
    """Stop at the first that has to be cut, so that nothing stays in place of what outranks it.

    What cannot be cut is passed over. Returns whether the end was reached.
    """
    history = selection.history
    for said in prose:
        span = said.span
        if (
            not _buy(selection, said, limit)
            and history.pieces[history.rows.piece[span.start]].divisible
        ):
            if limit - selection.spent >= _SMALLEST_CUT_TOKENS:
                selection.buy_ends(range(span.start, span.end), span.reason, limit)
            return False
    return True


def _buy(selection: Selection, said: Said, limit: float) -> bool:
    history, span = selection.history, said.span
    unit = history.units[history.pieces[history.rows.piece[span.start]].unit]
    if said.needs_call:  # long arguments, such as a rejected plan, are not worth their room
        most: float = _DEAREST_CALL_TOKENS if selection.has_logs else LOG_TOKENS
        selection.open(unit, span.reason, min(limit, selection.spent + most))
    if said.most_tokens == math.inf:
        return selection.buy(span, limit)
    if history.rows.piece[span.start] not in selection.paid or said.needs_call:
        most = min(limit, selection.spent + said.most_tokens)
        selection.buy_ends(range(span.start, span.end), span.reason, most)
    return True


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
