"""What a shell script or a patch does to files.

Whatever is not plainly a read, a search, an edit or a write is a "run", so a script that is called
a read or a search changes nothing.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from jevfold.core.agents.shell import PRINTERS, Command, commands_in, joined

Verb = Literal["read", "search", "edit", "write", "run"]

_MAX_COMMANDS = 50
_READERS = {"cat", "nl", "head", "tail", "sed", "bat", "Get-Content"}
_SEARCHERS = {"grep", "egrep", "rg", "find", "ls", "Select-String", "Get-ChildItem"}
_PATCHERS = {"apply_patch", "applypatch"}
_FILTERS = {"wc", "cut", "tr", "sort", "true", "pwd"}
_KNOWN = {*_READERS, *_SEARCHERS, *_PATCHERS, *PRINTERS, *_FILTERS, "tee", "perl", "mkdir", "cd"}
# A log is a command's output: it may show failing tests, and a later look is no fresh copy of it.
_LOGS = (".log", ".out", ".output")
_FLAGS_WITH_VALUE = {
    "head": ("-n", "-c"),
    "tail": ("-n", "-c"),
    "nl": ("-b", "-w", "-s", "-v"),
    "bat": ("-r", "-l"),
    "Get-Content": ("-TotalCount", "-Tail", "-Encoding"),
}
_ACTING_FLAG = re.compile(r"-(?:exec|ok|delete|fprint|fls|-pre\b|-output|o$)")
_FIRST_WORD = re.compile(r"\s*(?:cd [^\s;&]+ *(?:&&|;|\n)\s*)?([\w-]+)")
_IN_PLACE = re.compile(r"-[0pnEr]{0,6}i|--in-place")
_LINE_RANGES = re.compile(r"(?:(?:\d++|\$|/[^/]*+/)(?:,(?:\+?\d++|\$|/[^/]*+/))?[pq];? ?)++")
_HUNK = re.compile(r"^(?:@@|\*\*\* Update File:).*+((?:\n(?:[ +-].*+|$))++)", re.MULTILINE)
_SED_PATTERN = re.compile(r"\bs([/|#,@])(?:(?!\1)[^\\\n]|\\.)*+\1|/(?:[^/\\\n]|\\.)*+/d\b")
_SEARCH_BLOCK = re.compile(r"^[<-]{3,}+ SEARCH\b.*?(?:^={3,}|\Z)", re.MULTILINE | re.DOTALL)
# Python or JavaScript that writes a string literal to a path that is one too.
_WRITE_IN_PROGRAM = re.compile(
    r"""(?:\bopen|\bPath|\bwriteFile(?:Sync)?)\((['"])(?P<path>[^'"\n]{1,500}+)\1
    (?:,\ ?['"]w['"][^()\n]{0,40}+\)(?:\ as\ \w++:\s++\w++)?\.write\(
    |\)\.write_text\(|,(?!\ ?['"][rwaxbt+]++['"]))
    \s*+[rf]?['"`]""",
    re.VERBOSE,
)
_PATCHED_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: ([^\n\r]+)")


class Effect(NamedTuple):
    verb: Verb
    path: str = ""
    """The first file that it changes, or else the first that it reads."""


class Overwrite(NamedTuple):
    path: str
    source: str = ""
    """The file that is copied or moved over it. Without one, the call spells out the new text."""


_RUN = Effect("run")


def effect_of_script(script: str) -> Effect:
    """A script that changes a file and then runs something is a run, with that file's path."""
    if script.startswith("*** Begin Patch"):
        return effect_of_patch(script)
    first = _FIRST_WORD.match(script)
    if first is None or first[1] not in _KNOWN:  # most scripts, which are spared the parsing
        return _RUN
    change = look = None
    for count, command in enumerate(commands_in(script)):
        effect = _effect(command) if count < _MAX_COMMANDS else _RUN
        if effect is None:
            continue
        if effect.verb == "run":
            return Effect("run", change.path if change else "")
        if effect.verb in ("edit", "write"):
            change = change or effect
        else:
            look = look or effect
    return change or look or _RUN


def overwrites_of_commands(commands: Iterable[Command]) -> Iterator[Overwrite]:
    """Every file that is replaced by spelled-out text or by another file, wherever in a script."""
    emptied: set[str] = set()
    for command in commands:
        name, folder = command.name, command.folder
        if name in _PATCHERS:
            yield from (Overwrite(joined(folder, p)) for p in added_files(_patch_of(command)))
        elif command.spells:
            yield from map(Overwrite, command.truncated)
            yield from (Overwrite(path) for path in command.appended if path in emptied)
        elif name in ("", ":", "true"):
            emptied.update(command.truncated)
        elif name in ("cp", "mv", "cat"):
            files = [joined(folder, word) for word in _operands(name, command.words)]
            targets = command.truncated if name == "cat" else files[-1:]
            yield from (Overwrite(t, source) for t in targets for source in files if source != t)
        elif name.startswith(("python", "node")):
            writes = _WRITE_IN_PROGRAM.finditer(command.given or "\n".join(command.words))
            yield from (Overwrite(joined(folder, write["path"])) for write in writes)


def without_old_text(text: str, is_script: bool) -> str:
    """Leave out what a patch, a search-and-replace block or `sed` only expects to find."""

    def added_lines(hunk: re.Match[str]) -> str:
        return "\n".join(line for line in hunk[1].split("\n") if line.startswith("+"))

    text = _SEARCH_BLOCK.sub("", _HUNK.sub(added_lines, text))
    return _SED_PATTERN.sub("", text) if is_script and re.search(r"\b(?:sed|perl) ", text) else text


def effect_of_patch(patch: str) -> Effect:
    found = _PATCHED_FILE.search(patch)
    if found is None:
        return Effect("edit")
    return Effect("write" if found[1] == "Add" else "edit", found[2].strip())


def added_files(patch: str) -> list[str]:
    return [path.strip() for verb, path in _PATCHED_FILE.findall(patch) if verb == "Add"]


def patched_files(patch: str) -> list[str]:
    return [path.strip() for _, path in _PATCHED_FILE.findall(patch)]


def old_sides(patch: str) -> list[str]:
    """Of each hunk, the lines of context and those that it removes."""
    sides = (
        "\n".join(line[1:] for line in hunk.split("\n") if line[:1] in (" ", "-"))
        for hunk in _HUNK.findall(patch)
    )
    return list(filter(None, sides))


def _patch_of(command: Command) -> str:
    return command.given or "".join(command.words)


def _effect(command: Command) -> Effect | None:
    """None for a command that only shapes the output of others, or prepares for them."""
    name, words = command.name, command.words
    if name not in _KNOWN or not command.is_plain:
        return _RUN
    if name in _PATCHERS:
        verb, path = effect_of_patch(_patch_of(command))
        return Effect(verb, joined(command.folder, path))
    if name in ("sed", "perl") and any(map(_IN_PLACE.match, words)):
        return Effect("edit", joined(command.folder, words[-1]))
    if command.truncated:
        return Effect("write", command.truncated[-1])
    if command.appended:
        return Effect("edit", command.appended[-1])
    if name == "perl" or (name in ("find", "rg", "sort") and _acts(name, words)):
        return _RUN
    if name in _SEARCHERS:
        return Effect("search")
    if name not in _READERS:
        return None
    operands = _operands(name, words)
    if name == "sed" and not (operands and _LINE_RANGES.fullmatch(operands.pop(0))):
        return _RUN
    if operands and operands[0].endswith(_LOGS):
        return _RUN
    return Effect("read", joined(command.folder, operands[0])) if operands else None


def _acts(name: str, words: list[str]) -> bool:
    return any(_ACTING_FLAG.match(word) and (word != "-o" or name == "sort") for word in words)


def _operands(name: str, words: list[str]) -> list[str]:
    takes_value = _FLAGS_WITH_VALUE.get(name, ())
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word and word[0] != "-" and before not in takes_value
    ]
