"""Tell whether a shell script only reads, searches, edits or writes files, and which.

Nothing is run or expanded. Whatever is not plainly one of those is a "run", so a script that is
called a read or a search changes nothing.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

Verb = Literal["read", "search", "edit", "write", "run"]

_MAX_TOKENS = 200
_READERS = {"cat", "nl", "head", "tail", "sed", "bat", "Get-Content"}
_SEARCHERS = {"grep", "egrep", "rg", "find", "ls", "Select-String", "Get-ChildItem"}
PATCHERS = {"apply_patch", "applypatch"}
PRINTERS = {"echo", "printf"}
_FILTERS = {"wc", "cut", "tr", "sort", "true", "pwd"}
_KNOWN = {*_READERS, *_SEARCHERS, *PATCHERS, *PRINTERS, *_FILTERS, "tee", "perl", "mkdir", "cd"}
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
_TOKEN = re.compile(
    r"""(?:[ \t\r]|\\\n)*+(?:
        (?P<quiet>\#[^\n]*|[12&]?>\ ?/dev/null|[12]?>&[12])
      | <<-?\ ?["']?(?P<heredoc>[\w.-]+)["']?
      | (?P<sign>&&|\|\||>>|[;|\n>]|\Z)
      | (?P<word>(?:[^\s;&|<>()`'"\\]++|'[^']*+'|"(?:[^"\\`$]++|\\.|\$(?!\())*+"|\\.)++)
    )""",
    re.VERBOSE | re.DOTALL,
)
_IN_PLACE = re.compile(r"-[0pnEr]{0,6}i|--in-place")
_LINE_RANGES = re.compile(r"(?:(?:\d++|\$|/[^/]*+/)(?:,(?:\+?\d++|\$|/[^/]*+/))?[pq];? ?)++")
_HUNK = re.compile(r"^(?:@@|\*\*\* Update File:).*+((?:\n(?:[ +-].*+|$))++)", re.MULTILINE)
_PATCHED_FILE = re.compile(r"\*\*\* (Add|Update|Delete) File: ([^\n\r]+)")


class Effect(NamedTuple):
    verb: Verb
    path: str = ""
    """The first file that it changes, or else the first that it reads."""


class _Command(NamedTuple):
    words: list[str]
    redirect: str = ""
    output: str = ""
    heredoc: str = ""


_RUN = Effect("run")


def effect_of_script(script: str) -> Effect:
    """A script that changes a file and then runs something is a run, with that file's path."""
    if script.startswith("*** Begin Patch"):
        return effect_of_patch(script)
    first = _FIRST_WORD.match(script)
    if first is None or first[1] not in _KNOWN:  # most scripts, which are spared the parsing
        return _RUN
    folder, change, look = "", None, None
    for command in _commands(script):
        effect = _effect(command) if command else _RUN
        if effect is None:
            if command and command.words[0] == "cd":
                folder = joined(folder, command.words[-1])
        elif effect.verb == "run":
            return Effect("run", change.path if change else "")
        elif effect.verb in ("edit", "write"):
            change = change or Effect(effect.verb, joined(folder, effect.path))
        elif look is None:
            look = Effect(effect.verb, joined(folder, effect.path))
    return change or look or _RUN


def effect_of_patch(patch: str) -> Effect:
    found = _PATCHED_FILE.search(patch)
    if found is None:
        return Effect("edit")
    return Effect("write" if found[1] == "Add" else "edit", found[2].strip())


def added_files(patch: str) -> list[str]:
    return [path.strip() for verb, path in _PATCHED_FILE.findall(patch) if verb == "Add"]


def old_sides(patch: str) -> list[str]:
    """Of each hunk, the lines of context and those that it removes."""
    sides = (
        "\n".join(line[1:] for line in hunk.split("\n") if line[:1] in (" ", "-"))
        for hunk in _HUNK.findall(patch)
    )
    return list(filter(None, sides))


def joined(folder: str, path: str) -> str:
    path = path.removeprefix("./")
    is_absolute = path[:1] in "/~$" or path[1:2] == ":"
    return path if is_absolute or not folder else f"{folder.rstrip('/')}/{path}"


def _commands(script: str) -> Iterator[_Command | None]:
    """Its simple commands, and then None if the rest is beyond this parser."""
    words: list[str] = []
    redirect = output = heredoc = ""
    at = 0
    for _ in range(_MAX_TOKENS):
        token = _TOKEN.match(script, at)
        if token is None:
            break
        at, kind = token.end(), token.lastgroup
        if kind == "word" and redirect and not output:
            output = _unquoted(token[kind])
        elif kind == "word":
            words.append(_unquoted(token[kind]))
        elif kind == "heredoc":
            script, heredoc = _without_heredoc(script, at, token[kind])
        elif kind == "sign" and token[kind] in (">", ">>"):
            redirect = token[kind]
        elif kind == "sign":
            if words or redirect:
                yield _Command(words or ["true"], redirect, output, heredoc)
            if at == len(script):
                return
            words, redirect, output, heredoc = [], "", "", ""
    yield None


def _without_heredoc(script: str, at: int, delimiter: str) -> tuple[str, str]:
    start = script.find("\n", at)
    if start < 0:
        return script, ""
    end = script.find(f"\n{delimiter}\n", start)
    if end < 0:
        return script[:start], script[start:]
    return script[:start] + script[end + 1 + len(delimiter) :], script[start:end]


def _unquoted(word: str) -> str:
    return word[1:-1] if word[0] in "'\"" and word[-1] == word[0] else word


def _effect(command: _Command) -> Effect | None:
    """None for a command that only shapes the output of others, or prepares for them."""
    name, *words = command.words
    if name not in _KNOWN:
        return _RUN
    if name in PATCHERS:
        return effect_of_patch(command.heredoc or "".join(words))
    if name in ("sed", "perl") and any(map(_IN_PLACE.match, words)):
        return Effect("edit", words[-1])
    if command.redirect:
        return Effect("write" if command.redirect == ">" else "edit", command.output)
    if name == "tee" and words:
        return Effect("edit" if "-a" in words else "write", words[-1])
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
    return Effect("read", operands[0]) if operands else None


def _acts(name: str, words: list[str]) -> bool:
    return any(_ACTING_FLAG.match(word) and (word != "-o" or name == "sort") for word in words)


def _operands(name: str, words: list[str]) -> list[str]:
    takes_value = _FLAGS_WITH_VALUE.get(name, ())
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word and word[0] != "-" and before not in takes_value
    ]
