"""Refuse the two calls with which a model can destroy work after a compaction.

It can copy a marker in place of the text that it stands for, or overwrite a file whose lines have
left its view. Each check returns the words to refuse with, or None.
"""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from jevfold.archive import Archive
from jevfold.core.agents.tools import NamedKinds, ToolKind, action_of, new_texts, overwrites
from jevfold.core.markers import MARKER, OPENING
from jevfold.core.original import Original
from jevfold.core.view import Part
from jevfold.session.visible import Visible, checksum, checksums, strings_in

_ONLY_LOOK = (ToolKind.READ, ToolKind.SEARCH, ToolKind.RECALL)
_ONLY_TALK = (ToolKind.SUBAGENT, ToolKind.TODO, ToolKind.PLAN, ToolKind.QUESTION)
_MAX_FILE_BYTES = 20_000_000
_MAX_GLOB_MATCHES = 1000
_HITS_BY_NAME = 50
_HITS_BY_LINE = 3
_SAMPLED_LINES = 16
_TELLING_LINES = 3  # fewer may be shared with another file by chance
_TELLING_CHARS = 12


def marker_refusal(
    archive: Archive,
    conversation: str,
    tool: str,
    arguments: Mapping[str, Any],
    named: NamedKinds = None,
) -> str | None:
    """Only an id that this conversation's archive holds makes a text a marker."""
    if not any(OPENING in text for text in strings_in(arguments)):
        return None
    action = action_of(tool, arguments, named)
    if action.kind in _ONLY_LOOK:
        return None
    texts = list(new_texts(action, arguments))
    if action.kind in _ONLY_TALK:  # naming a marker is fine; handing one over as the text is not
        texts = [text for text in texts if text.startswith(OPENING) and text.endswith("]")]
    ids = list(dict.fromkeys(id for text in texts for id in MARKER.findall(text)))
    held = archive.get(conversation, ids) if ids else {}
    if not held:
        return None
    return (
        "Refused: this call holds a jevfold marker, which only stands for folded text. Recall "
        f"{', '.join(id for id in ids if id in held)} for the real text, then call again with that."
    )


def overwrite_refusal(
    archive: Archive,
    conversation: str,
    tool: str,
    arguments: Mapping[str, Any],
    in_view: Callable[[], Sequence[Part] | Visible],
    folder: Path,
    named: NamedKinds = None,
) -> str | None:
    """`folder` is where relative paths start. `in_view` is called only if a file is at stake."""
    at_stake = list(overwritten_files(tool, arguments, folder, named))
    if not at_stake:
        return None
    view = in_view()
    if not isinstance(view, Visible):
        view = Visible.of(view, named)
    written = {_file_at(name, folder) for name in view.written}
    spelled = (path for path, source in overwrites(tool, arguments, named) if not source)
    written_here = {_file_at(name, folder) for name in spelled}
    read = {_file_at(name, folder): lines for name, lines in view.read.items()}
    kept = view.lines | checksums(strings_in(arguments))
    refusals = {}
    for path, name, source in at_stake:
        if source and source not in written and source not in written_here:
            continue  # a backup or a program's output, and not the model's own rewrite
        lines = _lines_of(path)
        if read.get(path, 0) >= len(lines) - 1:
            continue
        copied = set(map(checksum, _lines_of(source))) if source else set()
        unseen = {
            number: line.strip()
            for number, line in enumerate(lines, 1)
            if line.strip() and checksum(line) not in kept and checksum(line) not in copied
        }
        # After a fresh copy, lines that are not in view are another program's changes.
        has_fresh_copy = path in read or path in written
        names = [name, str(path), path.name]
        if unseen and (folded := _folded(archive, conversation, unseen, names, has_fresh_copy)):
            refusals[path] = _wording(path, list(unseen), *folded)
    return "\n".join(refusals.values()) or None


def overwritten_files(
    tool: str, arguments: Mapping[str, Any], folder: Path, named: NamedKinds = None
) -> Iterator[tuple[Path, str, Path | None]]:
    """Each existing file that a call replaces, its name there, and the file that replaces it."""
    for pattern, source in overwrites(tool, arguments, named):
        for name in _matches(pattern, folder):
            for source_name in _matches(source, folder):
                is_folder = source and os.path.isdir(folder / name)  # noqa: PTH112 (never raises)
                target = f"{name}/{Path(source_name).name}" if is_folder else name
                path = _file_at(target, folder)
                if path and os.path.isfile(path):  # noqa: PTH113
                    yield path, target, _file_at(source_name, folder)


def _matches(name: str, folder: Path) -> list[str]:
    """The name itself, as brackets may be part of it, and what it matches as a pattern."""
    if not re.search(r"[*?\[]", name) or "\0" in name:
        return [name]
    found = glob.iglob(os.path.expanduser(name), root_dir=folder)  # noqa: PTH111, PTH207
    return [name, *sorted(islice(found, _MAX_GLOB_MATCHES))]


def _folded(
    archive: Archive,
    conversation: str,
    unseen: Mapping[int, str],
    names: list[str],
    has_fresh_copy: bool,
) -> tuple[Original, bool] | None:
    """An original that shows that the model once saw the file, and whether it has all the lines.

    It holds lines of the file, whichever call brought them. Or it comes from a call on the file,
    which tells even if a formatter has changed every line since.
    """
    wanted = set(map(checksum, unseen.values()))
    long_lines = [line for line in unseen.values() if len(line) >= _TELLING_CHARS]
    telling = set(map(checksum, long_lines)) or wanted
    file_names = "|".join(re.escape(Path(name).name) for name in names)
    naming = re.compile(rf"(?<![\w.-])(?:{file_names})(?![\w.-])")
    # The bare name can be crowded out by other mentions, and a link has a name of its own.
    queries = dict.fromkeys(names, _HITS_BY_NAME)
    queries |= dict.fromkeys(_sample(long_lines or list(unseen.values())), _HITS_BY_LINE)
    checked: set[str] = set()
    found = None
    for query, limit in queries.items():
        for original in archive.search(conversation, query, limit):
            if original.id in checked or original.kind == "media":
                continue
            checked.add(original.id)
            held = checksums([original.text])
            if wanted <= held:
                return original, True
            if len(telling & held) >= min(_TELLING_LINES, len(telling)) or (
                not has_fresh_copy and naming.search(original.source)
            ):
                found = original, False
        if found:
            break
    return found


def _sample(lines: list[str]) -> list[str]:
    """The longest line of each stretch of the file."""
    step = -(-len(lines) // _SAMPLED_LINES)
    return [max(lines[at : at + step], key=len) for at in range(0, len(lines), step)]


def _wording(path: Path, unseen: list[int], original: Original, has_all: bool) -> str:
    recall = f", or recall all of {original.id}" if has_all else ""
    return (
        f"Refused: earlier views of {path.name} were folded, and {len(unseen):,} of its lines, "
        f"between {unseen[0]} and {unseen[-1]}, are not in view. Overwriting it would lose them. "
        f"Read the file first{recall}; or edit only the part that must change."
    )


def _file_at(name: str, folder: Path) -> Path | None:
    try:
        return (folder / Path(name).expanduser()).resolve() if name else None
    except (OSError, ValueError, RuntimeError):  # no file can have that name
        return None


def _lines_of(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            return file.read(_MAX_FILE_BYTES).decode("utf-8-sig", "replace").split("\n")
    except OSError:  # a source that the script has yet to write, or a file that nobody could read
        return []
