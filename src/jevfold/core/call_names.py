"""The short name that a log's entry gives a call: its path, its command or its arguments."""

import re
from collections import Counter

from jevfold.core.agents.tools import COMMAND_KEYS, DESCRIPTION_KEYS, FILE_KINDS, ToolKind
from jevfold.core.history import History, Unit

NAME_CHARS = 72
_EXACT_CHARS = 30  # a command is recognised by how it starts
_ARGUMENT_CHARS, _MOST_ARGUMENTS = 60, 4
_SHOWS_ARGUMENTS = (ToolKind.OTHER, ToolKind.SEARCH, ToolKind.TODO, ToolKind.RECALL)
_LEADING_CD = re.compile(r"cd (\S+)\s*(?:&&|;|\n)\s*")
_FEWEST_PATHS_FOR_ROOT = 3
_SEPARATOR = re.compile("/")
_AGENTS_OWN = re.compile(r"/\.(?:claude|codex)/(?!worktrees)")  # plans and notes, not the project
_PATH_CHARS = 300


def common_folder(history: History) -> str:
    """The deepest folder that holds two thirds of the files which calls name by a full path."""
    paths = {u.path for u in history.calls if u.path.startswith("/") and u.path.isprintable()}
    paths = {path for path in paths if not _AGENTS_OWN.search(path)}
    folders = Counter(
        path[: found.end()] for path in paths for found in _SEPARATOR.finditer(path, 3, _PATH_CHARS)
    )
    least = max(_FEWEST_PATHS_FOR_ROOT, 2 * len(paths) / 3)
    return max((folder for folder, count in folders.items() if count >= least), key=len, default="")


def call_name(unit: Unit, history: History, root: str) -> str:
    """One line, with `root` left out of paths."""
    if unit.script and not unit.script.startswith("*** Begin Patch"):
        return _command(unit, history, root)
    if unit.tool_kind in FILE_KINDS:
        return one_line((unit.path or unit.target).removeprefix(root), _PATH_CHARS)
    if command := history.argument(unit, COMMAND_KEYS):  # a tool of unknown kind that runs one
        return one_line(command.strip().partition("\n")[0], NAME_CHARS)
    words = [one_line(unit.target.removeprefix(root), NAME_CHARS)]
    if unit.tool_kind in _SHOWS_ARGUMENTS or not unit.target:
        others = (history.pieces[at] for at in unit.pieces if at != unit.target_piece)
        words += [
            f"{piece.name}={one_line(piece.text.removeprefix(root), _ARGUMENT_CHARS)}"
            for piece in others
            if piece.kind == "argument" and piece.divisible and not piece.name.startswith("-")
            if 0 < len(piece.text) <= _ARGUMENT_CHARS + len(root)
        ][:_MOST_ARGUMENTS]
    return " ".join(filter(None, words))


def one_line(text: str, width: int) -> str:
    shown = text[:width] if text.isprintable() else " ".join(text[:width].split())
    return shown + "…" * (len(text) > width)


def _command(unit: Unit, history: History, root: str) -> str:
    script, folder = unit.script.strip(), ""
    if cd := _LEADING_CD.match(script):
        script, folder = script[cd.end() :], f"{cd[1]}/".removeprefix(root).removesuffix("/")
    line, _, more = script.partition("\n")
    width = NAME_CHARS
    if root and root in line:
        width += len(root) * (0 <= line.find(root) < _EXACT_CHARS)
        line = line[:_EXACT_CHARS] + line[_EXACT_CHARS:].replace(root, "")
    name = one_line(line, width) + " …" * (bool(more) and len(line) <= width)
    if more:  # the first line of a script says little
        said = history.argument(unit, DESCRIPTION_KEYS)
        name += f" # {one_line(said, NAME_CHARS)}" * bool(said)
    return f"cd {one_line(folder, NAME_CHARS)} && {name}" if folder else name
