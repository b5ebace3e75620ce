"""Split a PowerShell script into commands, as far as the guard needs: what it writes and copies.

Its quoting differs too much from a POSIX shell's to share a reader. The commands come out under
their POSIX names, so that what they mean is still decided in one place.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from jevfold.core.agents.shell import Command, joined

_MAX_VALUE = 4096
_TOKEN = re.compile(
    r"""(?:[^\S\n]++|`\r?\n|<\#.*?(?:\#>|\Z)|\#[^\n]*+)*+(?:
        @(?P<quote>['"])[ \t]*\r?\n(?P<here>.*?)(?:^(?P=quote)@|\Z)
      | '(?P<single>(?:[^']++|'')*+)'?
      | "(?P<double>(?:[^"`]++|`.|"")*+)"?
      | (?P<redirect>[\d*]?>>?(?:&\d)?)
      | (?P<sign>&&|\|\||[;|\n{}]|\Z)
      | (?P<word>-\w++:|(?:\$\{\w+\}|[^\s;|&{}()'",>=@])++|=)
      | .
    )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_OWN_WORDS = re.compile(
    r"\b(?:Set-Content|Out-File|Tee-Object|(?:New|Copy|Move)-Item|Write-Output|Set-Location)\b"
    r"""|::WriteAll|(?<![$\w])@['"]\r?\n|^\s*(?:"[^"\n]*"|'[^'\n]*') *>""",
    re.IGNORECASE,
)
_POSIX_NAMES = {
    **dict.fromkeys(("echo", "write", "write-output"), "echo"),
    **dict.fromkeys(("cp", "cpi", "copy", "copy-item"), "cp"),
    **dict.fromkeys(("mv", "mi", "move", "move-item"), "mv"),
    **dict.fromkeys(("cd", "sl", "chdir", "set-location", "pushd", "push-location"), "cd"),
    **dict.fromkeys(
        ("set-content", "sc", "out-file", "tee-object", "tee", "new-item", "ni"), "tee"
    ),
}
_WRITE_ALL = re.compile(r"\[(?:system\.)?io\.file\]::writeall(?:text|lines)")
_PATH_OPTIONS = ("-path", "-literalpath", "-filepath")
_SWITCHES = {"-force", "-nonewline", "-append", "-recurse", "-passthru", "-noclobber"}


class _Word(NamedTuple):
    text: str
    is_text: bool
    """It is a string that the script spells out, directly or through a variable."""


def looks_like_powershell(script: str) -> bool:
    """Some agents have one shell tool, which runs PowerShell on Windows."""
    return "<<" not in script and _OWN_WORDS.search(script) is not None


def commands_in(script: str) -> Iterator[Command]:
    variables = {"pwd": _Word(".", False), "home": _Word("~", False)}
    folder, is_piped = "", False
    words: list[_Word] = []
    for token in _TOKEN.finditer(script):
        kind = token.lastgroup
        if kind is None or (token[kind] == "\n" and kind == "sign" and not words):
            continue
        if kind != "sign":
            words.append(_word(token[kind], kind, variables, len(words)))
            continue
        if len(words) > 2 and words[1] == ("=", False):
            variables[words[0].text.lower().lstrip("$")] = words[2]
        elif words:
            command = _command(words, folder, is_piped)
            if command.name == "cd" and command.words and "$" not in command.words[0]:
                folder = joined(folder, command.words[0])[:_MAX_VALUE]
            is_piped = token[kind] == "|" and command.spells
            yield command
        words = []


def _word(text: str, kind: str, variables: dict[str, _Word], place: int) -> _Word:
    if kind in ("here", "single"):
        return _Word(text[:_MAX_VALUE], True)
    if kind == "word" and text[0] == "$" and (known := variables.get(text[1:].lower())):
        # At the start of a command it may be about to get a new value, so its name is kept.
        return known if place else _Word(text, known.is_text)

    def value(variable: re.Match[str]) -> str:
        return variables.get(variable[1].lower(), variable)[0]

    return _Word(_VARIABLE.sub(value, text[:_MAX_VALUE])[:_MAX_VALUE], kind == "double")


def _command(words: list[_Word], folder: str, is_piped: bool) -> Command:
    first, rest = words[0], iter(words[1:])
    options: dict[str, _Word] = {}
    operands = []
    for word in rest:
        key = word.text.lower().rstrip(":")
        if not word.is_text and (key.startswith("-") or key.endswith(">")):
            options[key] = word if key in _SWITCHES else next(rest, word)
        else:
            operands.append(word)
    operands[:0] = (options[key] for key in _PATH_OPTIONS if key in options)
    operands += (
        options[key] for key in ("-destination", "-value", "-inputobject") if key in options
    )
    name = "tee" if _WRITE_ALL.fullmatch(first.text.lower()) else first.text.lower()
    paths = [word.text.replace("\\", "/") for word in operands]
    command = Command("echo" if first.is_text else _POSIX_NAMES.get(name, name), paths, folder)
    if command.name == "tee":
        command.spells = is_piped or (len(operands) > 1 and operands[1].is_text)
        files = command.appended if "-append" in options else command.truncated
        files += (joined(folder, path) for path in paths[:1])
    else:
        command.spells = command.name == "echo"
    for sign in options.keys() & (">", "1>", "*>"):
        command.truncated.append(joined(folder, options[sign].text.replace("\\", "/")))
    return command
