"""The history turn by turn, and which of the assistant's texts are remarks and which answers.

A *remark* is said on the way, in a reply that also calls a tool. An *answer* ends the work.
"""

from itertools import groupby
from typing import NamedTuple

from jevfold.core.history import History, Unit
from jevfold.core.view import Call, Text, Voice


class Turn(NamedTuple):
    units: list[Unit]
    is_reply: bool
    """Whether it is the assistant's."""
    has_call: bool
    follows_results: bool
    """Whether it is the turn that holds the results of the reply before it."""


class Turns:
    def __init__(self, history: History) -> None:
        self.all: list[Turn] = []
        parts, called_in = history.parts, -2
        units = (unit for unit in history.units if unit.kind != "thinking")
        for number, group in groupby(units, lambda unit: parts[unit.parts[0]].turn):
            members = list(group)
            firsts = [parts[unit.parts[0]] for unit in members]
            has_call = any(isinstance(part, Call) for part in firsts)
            speaks = any(isinstance(p, Text) and p.voice is Voice.ASSISTANT for p in firsts)
            self.all.append(Turn(members, has_call or speaks, has_call, called_in == number - 1))
            called_in = number if has_call else called_in

        self.remarks: set[int] = set()
        self.answer_to: dict[int, Unit] = {}
        """For a call or a remark: the answer that ends its work, if one does."""
        self.ends_log: set[int] = set()
        """The texts that need a log before them if they stay."""
        working: list[Unit] = []
        for turn, following in zip(self.all, [*self.all[1:], None], strict=False):
            texts = [unit for unit in turn.units if unit.kind == "assistant"]
            if turn.has_call or (texts and following and _is_note_of_calls(following)):
                self.remarks.update(unit.number for unit in texts)
                working += turn.units
            elif texts:
                self.answer_to |= {unit.number: texts[-1] for unit in working}
                self.ends_log.update([texts[-1].number] if working else ())
                working = []
            elif turn.follows_results:
                self.ends_log.add(turn.units[-1].number)


def _is_note_of_calls(turn: Turn) -> bool:
    """Release 0.1 left such a note in the user's role, after the remark that led to the calls."""
    units = turn.units
    return all(unit.from_log for unit in units) and any(unit.kind == "call" for unit in units)
