"""The files and tools that the user wants whole in one conversation.

They are stored beside its plans, so a fork inherits them and `forget` removes them. A record is
never changed, so each holds the whole list, and the newest counts.
"""

import json
from collections.abc import Sequence
from zlib import crc32

from jevfold.archive import PlanStore
from jevfold.core.options import pin_names
from jevfold.core.plan import counted
from jevfold.core.view import Part
from jevfold.errors import UsageError

_PREFIX = "pins:"  # keys have three fields, like those of patches, which pass them over
_DROP = "--drop"
_MOST_PINS, _MOST_CHARACTERS = 100, 1000


def pins_of(store: PlanStore, conversation: str) -> tuple[str, ...]:
    newest = _keys(store, conversation)[-1:]
    records = store.get_plans(conversation, newest).values() if newest else ()
    return tuple(pin for record in records for pin in json.loads(record))


def change(store: PlanStore, conversation: str, words: str) -> tuple[str, ...]:
    """Carry out `PATTERN`, `--drop PATTERN` or nothing, and return the pins that then stand."""
    before = pins_of(store, conversation)
    first, _, rest = words.strip().partition(" ")
    pattern = (rest if first == _DROP else words).strip().strip("\"'`").removeprefix("@")
    if first == _DROP:
        if pattern not in before:
            raise UsageError(f"{pattern!r} is not pinned; the pins are: {', '.join(before) or '-'}")
        pins = tuple(pin for pin in before if pin != pattern)
    elif pattern.isdecimal() or pattern.startswith("--"):  # a unit's number changes with the plan
        raise UsageError(f"{pattern} is no file or tool; give PATTERN, or {_DROP} PATTERN")
    else:
        pins = tuple(dict.fromkeys(filter(None, (*before, pattern))))
    if len(pins) > _MOST_PINS or len(pattern) > _MOST_CHARACTERS:
        raise UsageError(f"the limit is {_MOST_PINS} pins of {_MOST_CHARACTERS:,} characters")
    if pins != before:
        record = json.dumps(pins).encode()
        key = f"{_PREFIX}{len(_keys(store, conversation))}:{crc32(record):x}"
        store.put_plan(conversation, key, record)
    return pins


def described(pins: Sequence[str], parts: Sequence[Part] | None) -> str:
    """For the user. With what the model sees, it also says what each pin holds."""
    if not pins:
        return "Nothing is pinned. Name a file, a folder, a glob or a tool to keep it whole."
    held = dict.fromkeys(pins, "")
    if parts is not None:
        from jevfold.core.units import read_history  # loads numpy

        calls = read_history(parts, {}).calls
        for pin in pins:
            sizes = [
                unit.tokens
                for unit in calls
                if any(pin_names(pin, -1, "", unit.tool, at) for at in (unit.target, unit.path))
            ]
            held[pin] = f": {counted(len(sizes), 'call')} in view, {sum(sizes):,} tokens"
            held[pin] += "" if sizes else " (if it is folded already, undo, or have it read again)"
    lines = (f"  {pin}{what}" for pin, what in held.items())
    return "\n".join(["Compactions keep these whole from now on:", *lines])


def _keys(store: PlanStore, conversation: str) -> list[str]:
    return [key for key in store.plan_keys(conversation) if key.startswith(_PREFIX)]
