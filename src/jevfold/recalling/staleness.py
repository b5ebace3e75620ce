"""Whether a later call has made a hit out of date.

The listings behind a conversation's logs name every folded call in order, with its arguments and
the ids of its long texts. Calls that are still in view are not in them, but the model sees those.
"""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, takewhile
from typing import Any, NamedTuple

from jevfold.archive import Reader
from jevfold.core.agents.tools import (
    FILE_KINDS,
    ToolKind,
    action_of,
    asks_for_range,
    new_texts,
    replaced_texts,
    source_of_call,
)
from jevfold.core.listing import Originals, calls_listed
from jevfold.core.markers import MARKER, OPENING
from jevfold.core.original import Original
from jevfold.core.unfolding import unfold_argument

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
    is_read: bool = False


class _Call:
    """One line of a listing. Its long texts must be fetched into `originals` before use."""

    def __init__(self, line: str, originals: Originals) -> None:
        fields, self._originals = json.loads(line), originals
        self.ids = MARKER.findall(line)
        self.tool, self._input = fields["tool"], fields["input"]
        self.has_failed = "failed" in fields
        self.result_id = _first_id(fields.get("failed") or fields.get("result") or [])
        self.action = action_of(self.tool, self._input)

    @cached_property
    def source(self) -> str:
        return source_of_call(self.tool, self._input)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return {key: unfold_argument(value, self._originals) for key, value in self._input.items()}

    @property
    def id_of_new_text(self) -> str | None:
        is_read = self.action.kind is ToolKind.READ
        return self.result_id if is_read else _first_id(new_texts(self.action, self._input))

    def leaves(self, line: str, line_number: int) -> bool | None:
        """Whether the line is in its file after this call. None if the call does not tell."""
        new, olds = self._texts
        if line in new:
            return True
        if self.action.kind is ToolKind.READ:
            is_whole = not (self.action.script or asks_for_range(self._input))
            return False if is_whole and new.count("\n") >= line_number else None
        is_replaced = any(line in old or (old in line and old not in new) for old in olds)
        return False if is_replaced or self.action.kind is ToolKind.WRITE else None

    @cached_property
    def _texts(self) -> tuple[str, list[str]]:
        """What it shows of the file or puts there, and what it takes out."""
        if self.action.kind is ToolKind.READ:
            copy = self._originals.get(self.result_id or "")
            return copy.text if copy else "", []
        olds = filter(None, map(str.strip, replaced_texts(self.tool, self.arguments)))
        return "\n".join(new_texts(self.action, self.arguments)), list(olds)


class Timeline:
    """The folded calls of one conversation. Only those that a hit leads to are parsed."""

    def __init__(self, reader: Reader, listings: Iterable[Original]) -> None:
        self._reader = reader
        self._lines = list(dict.fromkeys(line for one in listings for line in calls_listed(one)))
        self._calls: dict[int, _Call] = {}
        self._positions: dict[str, list[int]] = {}
        self._originals: dict[str, Original] = {}

    def standing(self, original: Original, line: str, line_number: int) -> Standing:
        """`line` is the one that the hit is about."""
        own = chain(self._calls_naming(OPENING + original.id), self._calls_with_input(original))
        position, call = next(own, (-1, None))
        if call is None:
            return Standing()
        if call.action.path and call.action.kind in FILE_KINDS and not call.has_failed:
            is_input = original.kind == "argument"
            line = line.lstrip("+- ") if is_input else line  # as a patch marks it
            self._fetch([call])
            is_of_file = is_input or call.leaves(line, line_number)  # and not of a receipt
            found = self._of_file(call.action.path, position, line * bool(is_of_file), line_number)
            return found._replace(is_read=call.action.kind is ToolKind.READ)
        is_output = call.result_id == original.id
        return self._of_command(call, position) if is_output else Standing(position=position)

    def _calls_naming(self, text: str) -> Iterator[tuple[int, _Call]]:
        """The newest first, each with its position."""
        if text not in self._positions:
            needle = json.dumps(text, ensure_ascii=False)[1:-1]
            self._positions[text] = [at for at, line in enumerate(self._lines) if needle in line]
        for at in reversed(self._positions[text]):
            if at not in self._calls:
                self._calls[at] = _Call(self._lines[at], self._originals)
            yield at, self._calls[at]

    def _fetch(self, calls: Iterable[_Call]) -> None:
        if ids := {id for call in calls for id in call.ids} - self._originals.keys():
            self._originals.update(self._reader.get(ids))

    def _calls_with_input(self, original: Original) -> Iterator[tuple[int, _Call]]:
        """A listing names a call's arguments one by one, and not the text that joins them."""
        source = original.source.rpartition(" (")[0]
        if original.kind != "argument" or not (target := source.partition(" ")[2]):
            return
        calls = {at: call for at, call in self._calls_naming(target) if call.source == source}
        self._fetch(calls.values())
        for at, call in calls.items():
            values = call.arguments.values()
            texts = [text for text in values if isinstance(text, str) and text != target]
            if texts and all(text in original.text for text in texts):
                yield at, call

    def _of_command(self, call: _Call, position: int) -> Standing:
        command = call.action.script
        runs = self._calls_naming(command) if command else ()
        last = next((run for _, run in runs if run.action.script == command), call)
        if last.result_id in (call.result_id, None):
            return Standing("", command, position)
        return Standing("", command, position, f"run again later, see id {last.result_id}", True)

    def _of_file(self, path: str, position: int, line: str, line_number: int) -> Standing:
        naming = self._calls_naming(path.rpartition("/")[2])
        calls = [
            call
            for _, call in takewhile(lambda pair: pair[0] >= position, naming)
            if not call.has_failed and is_same_file(path, call.action.path)
        ]
        is_edited, remover = any(c.action.kind is not ToolKind.READ for c in calls[:-1]), None
        if len(line) >= _TELLING_CHARACTERS:
            self._fetch(calls)
            for call in calls:  # back to the last one that had the line
                if is_there := call.leaves(line, line_number):
                    break
                remover = remover if is_there is None else call
        if remover is None:
            return Standing(path, "", position, "edited since" * is_edited)
        why = f"see id {remover.id_of_new_text}" if remover.id_of_new_text else "edited since"
        return Standing(path, "", position, f"out of date, {why}", True)


def _first_id(texts: Iterable[str]) -> str | None:
    return next((found[1] for found in map(MARKER.match, texts) if found), None)


def is_same_file(one: str, other: str) -> bool:
    """Either may be relative."""
    return bool(other) and (one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}"))
