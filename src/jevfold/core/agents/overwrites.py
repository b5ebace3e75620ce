"""The files that a call replaces with text that it spells out.

`commands` gives up at the first thing that it does not know, which is cheap and right for ranking.
The guard must miss nothing, so this reads a script to its end, and takes every branch as run.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jevfold.core.agents.commands import PATCHERS, PRINTERS, added_files, joined
from jevfold.core.agents.tools import PATCH_KEYS, ToolKind, action_of, first_text, folder_of

_MAX_DEPTH = 30
_MAX_PATH = 4096
_MAX_VALUES = 200
_PASS_TEXT_ON = {"cat", "tee", "sed", "tr", "sort", "head", "tail", "base64", "envsubst"}
_SHELLS = {"sh", "bash", "zsh", "dash"}
_OPENERS = {"{", "if", "for", "while", "until", "case"}
_CLOSERS = {"}", "fi", "done", "esac", ")"}
_PREFIX = re.compile(r"[{!]|if|then|elif|else|while|until|do|time|sudo|env|command|export|-.*")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_TRUNCATES = re.compile(r"[1&]?>\|?")
_APPENDS = re.compile(r"[1&]?>>")
_OPERATOR = re.compile(
    r"""(?:[^\S\n]|\\\r?\n|\#[^\n]*)*+(?:
        (?P<redirect>&>>?|\d*+(?:<<<|<<-?|[<>]&|>>|>\||<>|[<>](?!\()))[ \t]*
      | (?P<sign>&&|\|\||\|&|[;&|\n()]|\Z)
    )?""",
    re.VERBOSE,
)
_ANYWHERE = r"""(?P<sum>\$\(\([^()\n]*\)\))|(?P<nested>\$\()|(?P<quote>")|\\\r?\n
    |\\(?P<escaped>\W)|(?P<ticks>`[^`]*`)"""
_IN_QUOTES = re.compile(_ANYWHERE + r"""|(?P<plain>[^"\\$`]+|.)""", re.VERBOSE | re.DOTALL)
_IN_WORD = re.compile(
    _ANYWHERE
    + r"""|(?P<process>[<>]\()|'(?P<literal>[^']*)'|\$'(?P<coded>(?:[^'\\]|\\.)*+)'
    |(?P<plain>[^\s;&|<>()'"\\$`]+|['\\$`])""",
    re.VERBOSE | re.DOTALL,
)
_REST_OF_LINE = re.compile(r"(?:[^\n\\]|\\\r?.)*+", re.DOTALL)


def overwritten_paths(tool: str, arguments: Mapping[str, Any]) -> list[str]:
    action = action_of(tool, arguments)
    paths = [action.path] if action.kind is ToolKind.WRITE and not action.script else []
    found = []
    if action.script and not action.script.startswith("*** Begin Patch"):
        found = _Script(action.script).overwritten()
    elif action.script or action.kind in (ToolKind.WRITE, ToolKind.EDIT):
        found = added_files(action.script or first_text(arguments, PATCH_KEYS))
    paths += (joined(folder_of(arguments), path) for path in found)
    return list(dict.fromkeys(filter(None, paths)))


@dataclass
class _Command:
    words: list[str] = field(default_factory=list)
    truncated: list[str] = field(default_factory=list)
    appended: list[str] = field(default_factory=list)
    given: str | None = None
    """The spelled-out text on its standard input, if there is any."""


class _Script:
    def __init__(self, text: str, folder: str = "", depth: int = 0) -> None:
        self._text, self._at, self._depth = text, 0, depth
        self._folder, self._earlier_folders = folder, list[str]()
        self._variables = {"HOME": ["~"], "PWD": ["."]}
        self._documents_end = 0
        """Where the here-documents of the current line end."""
        self._printed = 0
        """How many commands have sent spelled-out text to their standard output."""
        self._groups: list[int] = []
        """That count, at the start of each open group."""
        self._emptied: set[str] = set()
        self._found: list[str] = []

    def overwritten(self) -> list[str]:
        while self._at < len(self._text):  # the pattern of a `case` ends like a subshell
            self._read_commands()
        return self._found

    def _read_commands(self) -> None:
        """Up to the end, or to a closing parenthesis."""
        command = _Command()
        while token := _OPERATOR.match(self._text, self._at):
            self._at, sign = token.end(), token["sign"]
            if token["redirect"]:
                self._read_redirect(token["redirect"], command)
            elif sign is None:
                command.words.append(self._read_word())
            else:
                if sign == "\n":
                    self._at = max(self._at, self._documents_end)
                if sign == "\n" and not (command.words or command.truncated):
                    continue  # a pipe goes on in the next line
                prints = self._follow(command)
                if sign in (")", ""):
                    return
                command = _Command(given="" if prints and sign in ("|", "|&") else None)
                if sign == "(":
                    self._groups.append(self._printed)
                    self._read_subshell()
                    command.words.append(")")

    def _read_subshell(self) -> None:
        if self._depth < _MAX_DEPTH:
            folder, self._depth = self._folder, self._depth + 1
            self._read_commands()
            self._folder, self._depth = folder, self._depth - 1

    def _read_word(self) -> str:
        pieces, is_quoted = [], False
        while piece := (_IN_QUOTES if is_quoted else _IN_WORD).match(self._text, self._at):
            self._at, kind = piece.end(), piece.lastgroup
            if kind == "quote":
                is_quoted = not is_quoted
            elif kind in ("nested", "process"):
                self._read_subshell()
                pieces.append("." if self._text.startswith("pwd)", piece.end()) else "$()")
            elif kind:
                pieces.append(piece[kind])
        return "".join(pieces)

    def _read_redirect(self, sign: str, command: _Command) -> None:
        word = self._read_word()
        if _TRUNCATES.fullmatch(sign):
            command.truncated.append(word)
        elif _APPENDS.fullmatch(sign):
            command.appended.append(word)
        elif "<<" in sign:
            command.given = word if "<<<" in sign else self._read_document(word, "-" in sign)

    def _read_document(self, delimiter: str, is_indented: bool) -> str:
        text, start = self._text, self._documents_end
        if start <= self._at and (line := _REST_OF_LINE.match(text, self._at)):
            start = line.end() + 1
        indent = r"\t*" if is_indented else ""
        end = re.compile(rf"(?m)^{indent}{re.escape(delimiter)}\r?(?:\n|\Z)").search(text, start)
        self._documents_end = end.end() if end else len(text)
        return text[start : end.start() if end else None]

    def _follow(self, command: _Command) -> bool:
        """Note what the command does. Returns whether it prints spelled-out text."""
        name, *words = self._without_prefixes(command.words) or [""]
        name = name.rpartition("/")[2]
        spells = name in PRINTERS or (name in _PASS_TEXT_ON and command.given is not None)
        if name in _CLOSERS and self._groups:
            spells = self._groups.pop() < self._printed
        elif name == "for" and words[1:2] == ["in"]:
            self._assign(words[0], words[2:])
        elif name in ("cd", "pushd", "popd"):
            self._change_folder("-" if name == "popd" else (words or ["~"])[-1])
        elif name in PATCHERS:
            self._found += self._paths(added_files(command.given or "".join(words)))
        elif name in _SHELLS and self._depth < _MAX_DEPTH:
            inner = command.given or "\n".join(words)
            self._found += _Script(inner, self._folder, self._depth + 1).overwritten()
        prints = spells and not (command.truncated or command.appended)
        self._printed += prints
        if name == "tee":
            appends = any(re.fullmatch(r"-\w*a\w*|--append", word) for word in words)
            files = (word for word in words if not word.startswith("-"))
            (command.appended if appends else command.truncated).extend(files)
        truncated = self._paths(command.truncated)
        if spells:
            self._found += [*truncated, *self._emptied.intersection(self._paths(command.appended))]
        elif name in ("", ":", "true"):
            self._emptied.update(truncated)
        return prints

    def _without_prefixes(self, words: list[str]) -> list[str]:
        for at, word in enumerate(words):
            if word in _OPENERS:
                self._groups.append(self._printed)
            if assignment := _ASSIGNMENT.fullmatch(word):
                self._assign(assignment[1], [assignment[2]])
            elif not _PREFIX.fullmatch(word):
                return words[at:]
        return []

    def _assign(self, name: str, words: list[str]) -> None:
        values = [value for word in words for value in self._expanded(word)]
        self._variables[name] = values[:_MAX_VALUES]

    def _change_folder(self, word: str) -> None:
        """Where only running the script would tell, it is taken to stay."""
        before = self._folder
        if word == "-":
            self._folder = self._earlier_folders.pop() if self._earlier_folders else before
            return
        self._earlier_folders.append(before)
        self._folder = next((p[:_MAX_PATH] for p in self._paths([word]) if "$" not in p), before)

    def _paths(self, words: list[str]) -> list[str]:
        return [joined(self._folder, path) for word in words for path in self._expanded(word)]

    def _expanded(self, word: str) -> list[str]:
        """With each value that the script has given its variables. Others stay as they are."""
        texts, at = [""], 0
        word = word[:_MAX_PATH]
        for variable in _VARIABLE.finditer(word):
            values, between = self._variables.get(variable[1]), word[at : variable.start()]
            if values:
                texts = [(t + between + v)[:_MAX_PATH] for t in texts for v in values]
                texts, at = texts[:_MAX_VALUES], variable.end()
        return [text + word[at:] for text in texts]
