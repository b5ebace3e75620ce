"""Whether a later call has made a hit out of date.

The listings behind a conversation's logs name every folded call in order, with its arguments and
the ids of its long texts. Calls that are still in view are not in them, but the model sees those.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from jevfold.archive import Reader
from jevfold.core.agents.tools import (
    FILE_KINDS,
    Action,
    ToolKind,
    action_of,
    asks_for_range,
    new_texts,
    replaced_texts,
    source_of_call,
)
from jevfold.core.listing import calls_listed
from jevfold.core.markers import MARKER, read_argument_marker
from jevfold.core.original import Original

_TELLING_CHARACTERS = 8  # a shorter line, such as a closing brace, says nothing about a change


class Standing(NamedTuple):
    """How a hit stands among the calls of its conversation."""

    file: str = ""
    command: str = ""
    position: int = -1
    """Higher is later."""
    note: str = ""
    is_replaced: bool = False
    """Its own line is out of date, and not only some other part of the file."""


class _Call:
    def __init__(self, line: str) -> None:
        fields = json.loads(line)
        self.line, self.tool, self.input = line, fields["tool"], fields["input"]
        self.has_failed = "failed" in fields
        self.results: list[str] = fields.get("failed") or fields.get("result") or []

    @cached_property
    def action(self) -> Action:
        return action_of(self.tool, self.input)

    @property
    def result_id(self) -> str | None:
        return _first_id(self.results)


class Timeline:
    """The folded calls of one conversation. Only those that a hit leads to are parsed."""

    def __init__(self, reader: Reader, listings: Iterable[Original]) -> None:
        self._reader = reader
        self._lines = list(dict.fromkeys(line for one in listings for line in calls_listed(one)))
        self._calls: dict[int, _Call] = {}
        self._texts: dict[str, str | None] = {}

    def standing(self, original: Original, line: str, line_number: int) -> Standing:
        """`line` is the one that the hit is about."""
        own = self._calls_naming(f"[jevfold {original.id}") or self._calls_with_input(original)
        if not own:
            return Standing()
        position, call = own.popitem()
        if call.action.path and call.action.kind in FILE_KINDS and not call.has_failed:
            return self._of_file(call.action.path, position, line, line_number)
        is_output = call.result_id == original.id
        return self._of_command(call, position) if is_output else Standing(position=position)

    def _calls_naming(self, text: str) -> dict[int, _Call]:
        """By position."""
        needle = json.dumps(text, ensure_ascii=False)[1:-1]
        found = [at for at, line in enumerate(self._lines) if needle in line]
        self._calls |= {at: _Call(self._lines[at]) for at in found if at not in self._calls}
        return {at: self._calls[at] for at in found}

    def _calls_with_input(self, original: Original) -> dict[int, _Call]:
        """A listing names a call's arguments one by one, and not the text that joins them."""
        if original.kind != "argument":
            return {}
        source = original.source.rpartition(" (")[0]
        calls = self._calls_naming(source.partition(" ")[2]).items()
        return {
            at: call
            for at, call in calls
            if source_of_call(call.tool, call.input) == source
            and all(
                text in original.text or text in source
                for text in self._arguments(call).values()
                if isinstance(text, str)
            )
        }

    def _of_command(self, call: _Call, position: int) -> Standing:
        command = call.action.script
        runs = self._calls_naming(command).values() if command else ()
        last = next((run for run in reversed(list(runs)) if run.action.script == command), call)
        if last.result_id in (call.result_id, None):
            return Standing("", command, position)
        return Standing("", command, position, f"run again later, see id {last.result_id}", True)

    def _of_file(self, path: str, position: int, line: str, line_number: int) -> Standing:
        is_edited, gone = False, ""
        for at, call in self._calls_naming(path.rpartition("/")[2]).items():
            if at < position or call.has_failed or not _is_same_file(path, call.action.path):
                continue
            is_edited |= at > position and call.action.kind is not ToolKind.READ
            is_there = self._leaves(call, line, line_number)
            if len(line) >= _TELLING_CHARACTERS and is_there is not None:
                gone = "" if is_there else gone or self._note_on(call)
        return Standing(path, "", position, gone or "edited since" * is_edited, bool(gone))

    def _leaves(self, call: _Call, line: str, line_number: int) -> bool | None:
        """Whether the line is in the file after the call. None if the call does not tell."""
        if call.action.kind is ToolKind.READ:
            copy = self._text(call.result_id) or ""
            is_whole = not (call.action.script or asks_for_range(call.input))
            covers_it = is_whole and copy.count("\n") >= line_number
            return True if line in copy else False if covers_it else None
        arguments = self._arguments(call)
        new = "\n".join(new_texts(call.action, arguments))
        if line in new:
            return True
        olds = filter(None, map(str.strip, replaced_texts(call.tool, arguments)))
        is_replaced = any(line in old or (old in line and old not in new) for old in olds)
        return False if is_replaced or call.action.kind is ToolKind.WRITE else None

    def _note_on(self, call: _Call) -> str:
        """For a line that the call shows to be gone. It names the new text, if that has an id."""
        is_read = call.action.kind is ToolKind.READ
        newer = call.result_id if is_read else _first_id(new_texts(call.action, call.input))
        return f"out of date, see id {newer}" if newer else "out of date, edited since"

    def _arguments(self, call: _Call) -> Mapping[str, Any]:
        arguments = dict(call.input)
        for key, value in call.input.items():
            id, is_json = read_argument_marker(value) or (None, False)
            if (text := self._text(id)) is not None:
                arguments[key] = json.loads(text) if is_json else text
        return arguments

    def _text(self, id: str | None) -> str | None:
        if id and id not in self._texts:
            found = self._reader.get([id]).get(id)
            self._texts[id] = found and found.text
        return self._texts[id] if id else None


def _first_id(texts: Iterable[str]) -> str | None:
    return next((found[1] for found in map(MARKER.match, texts) if found), None)


def _is_same_file(one: str, other: str) -> bool:
    """Either may be relative."""
    return bool(other) and (one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}"))
