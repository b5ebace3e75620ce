"""Refuse the two calls with which a model can destroy work after a compaction.

It can copy a marker in place of the text that it stands for, or overwrite a file of which it sees
only a fold. Each check returns the words to refuse with, or None. Any host can use them.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jevfold.archive import Archive
from jevfold.core.agents.tools import (
    OLD_TEXT_KEYS,
    RANGE_KEYS,
    READ_GUTTER,
    ToolKind,
    action_of,
    kind_of,
    overwritten_paths,
)
from jevfold.core.markers import MARKER, OPENING
from jevfold.core.original import Original
from jevfold.core.view import Call, Part, Result

_ONLY_LOOK = (ToolKind.READ, ToolKind.SEARCH, ToolKind.RECALL)
_ONLY_TALK = (ToolKind.SUBAGENT, ToolKind.TODO, ToolKind.PLAN, ToolKind.QUESTION)
_MAX_FILE_BYTES = 20_000_000
_SEARCHED = 50


def marker_refusal(
    archive: Archive, conversation: str, tool: str, arguments: Mapping[str, Any]
) -> str | None:
    """Only an id that this conversation's archive holds makes a text a marker."""
    kind = kind_of(tool, arguments)
    if kind in _ONLY_LOOK:
        return None
    texts = list(_strings(arguments))
    if kind in _ONLY_TALK:  # naming a marker is fine; handing one over as the whole text is not
        texts = [text for text in texts if text.startswith(OPENING) and text.endswith("]")]
    named = list(dict.fromkeys(id for text in texts for id in MARKER.findall(text)))
    held = archive.get(conversation, named) if named else {}
    if not held:
        return None
    ids = ", ".join(id for id in named if id in held)
    return (
        "Refused: this call holds a jevfold marker, which only stands for folded text. "
        f"Recall {ids} for the real text, then call again with that."
    )


def overwrite_refusal(
    archive: Archive,
    conversation: str,
    tool: str,
    arguments: Mapping[str, Any],
    in_view: Sequence[Part],
    folder: Path,
) -> str | None:
    """`in_view` is what the model sees now, and `folder` is where relative paths start."""
    refusals = (
        _refusal_for(archive, conversation, spelled, path, in_view, folder)
        for path, spelled in overwritten_files(tool, arguments, folder).items()
    )
    return "\n".join(filter(None, refusals)) or None


def overwritten_files(tool: str, arguments: Mapping[str, Any], folder: Path) -> dict[Path, str]:
    """The existing files that a call replaces with text that it spells out, as it names them."""
    files = ((_file_at(name, folder), name) for name in overwritten_paths(tool, arguments))
    return {path: name for path, name in files if path and os.path.isfile(path)}  # noqa: PTH113 (never raises)


def _refusal_for(
    archive: Archive,
    conversation: str,
    spelled: str,
    path: Path,
    in_view: Sequence[Part],
    folder: Path,
) -> str | None:
    is_whole = _newest_copy_is_whole(path, in_view, folder)
    if is_whole:
        return None
    # The name alone can be crowded out by other mentions, and a link has a name of its own.
    spellings = dict.fromkeys([spelled, str(path), path.name])
    folded = [
        original
        for spelling in spellings
        for original in archive.search(conversation, spelling, _SEARCHED)
        if _names(original, Path(spelling))
    ]
    if is_whole is None and not folded:
        return None
    unseen = _unseen_lines(path, in_view)
    if not unseen:
        return None
    copies = (o.id for o in folded if o.kind != "ledger" and len(o.text) * 2 > path.stat().st_size)
    recall = next((f", or recall all of {id}" for id in copies), "")
    return (
        f"Refused: earlier views of {path.name} were folded, and {len(unseen):,} of its lines, "
        f"between {unseen[0]} and {unseen[-1]}, are not in view. Overwriting it would lose them. "
        f"Read the file first{recall}; or edit only the part that must change."
    )


def _strings(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, Mapping):
            waiting += (inner for key, inner in item.items() if key not in OLD_TEXT_KEYS)
        elif isinstance(item, list | tuple):
            waiting += item


def _file_at(name: str, folder: Path) -> Path | None:
    try:
        return (folder / Path(name).expanduser()).resolve() if name else None
    except (OSError, ValueError, RuntimeError):  # no file can have that name
        return None


def _newest_copy_is_whole(path: Path, parts: Sequence[Part], folder: Path) -> bool | None:
    """True after a whole read or write, False after a folded call, None if there is neither."""
    results = {part.call_id: part for part in parts if isinstance(part, Result)}
    for call in reversed([part for part in parts if isinstance(part, Call)]):
        result, action = results.get(call.id), action_of(call.tool, call.arguments)
        if result is None or result.failed or _file_at(action.path, folder) != path:
            continue
        if any(text.startswith(OPENING) for text in (result.text, *_strings(call.arguments))):
            return False
        may_be_partial = action.script or call.arguments.keys() & RANGE_KEYS
        if action.kind in (ToolKind.READ, ToolKind.WRITE) and not may_be_partial:
            return True
    return None


def _names(original: Original, path: Path) -> bool:
    calls = original.text if original.kind == "ledger" else original.source
    return re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w.-])", calls) is not None


def _unseen_lines(path: Path, parts: Sequence[Part]) -> list[int]:
    seen = {""}
    for part in parts:
        for text in _strings(
            part.arguments if isinstance(part, Call) else getattr(part, "text", "")
        ):
            seen.update(map(str.strip, f"{text}\n{READ_GUTTER.sub('', text)}".split("\n")))
    with path.open("rb") as file:
        lines = file.read(_MAX_FILE_BYTES).decode("utf-8-sig", "replace").split("\n")
    return [number for number, line in enumerate(lines, 1) if line.strip() not in seen]
