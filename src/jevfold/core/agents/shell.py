"""Split a shell script into its simple commands, without running anything.

The reader follows quotes, here-documents, pipes, groups, substitutions, `cd`, `sh -c` and the
variables that the script sets. It takes every branch as run, and reads a broken script as far as
it can, so that the guard misses no write.

It is our own because tree-sitter-bash rejects valid scripts that the guard must read, such as
`cat > f <<< text` and two here-documents on one line, and parses all of a script where ranking
needs only its first commands.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

PRINTERS = {"echo", "printf"}

_MAX_DEPTH = 30
_MAX_PATH = 4096
_MAX_VALUES = 200
_PASS_TEXT_ON = {"cat", "tee", "sed", "tr", "sort", "head", "tail", "base64", "envsubst"}
_SHELLS = {"sh", "bash", "zsh", "dash"}
_OPENERS = {"{", "if", "for", "while", "until", "case"}
_CLOSERS = {"}", "fi", "done", "esac", ")"}
_PREFIXES = {"{", "!", "if", "then", "elif", "else", "while", "until", "do"}
_PREFIXES |= {"time", "sudo", "env", "command", "export"}
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_TRUNCATES = {">", "1>", "&>", ">|", "1>|"}
_APPENDS = {">>", "1>>", "&>>"}
# Most words need no more than this. The others match nothing here, and are read piece by piece.
_TOKEN = re.compile(
    r"""(?:[^\S\n]++|\\\r?\n|\#[^\n]*+)*+(?:
        (?P<redirect>&>>?|\d*+(?:<<<|<<-?|[<>]&|>>|>\||<>|[<>](?!\()))[ \t]*
      | (?:(?P<bare>[^\s;&|<>()'"\\$`]++)|'(?P<single>[^']*+)'|"(?P<double>[^"\\$`]*+)")
        (?![^\s;&|)])
      | (?P<sign>&&|\|\||\|&|[;&|\n()]|\Z)
    )?""",
    re.VERBOSE,
)
_ANYWHERE = r"""(?P<sum>\$\(\([^()\n]*\)\))|(?P<nested>\$\()|(?P<quote>")|\\\r?\n
    |(?P<ticks>`[^`]*`)"""
_IN_QUOTES = re.compile(
    _ANYWHERE + r"""|\\(?P<escaped>["\\$`])|(?P<plain>(?:[^"\\$`]++|\\[^"\\$`\r\n])++|.)""",
    re.VERBOSE | re.DOTALL,
)
_IN_WORD = re.compile(
    _ANYWHERE
    + r"""|\\(?P<escaped>\W)|(?P<process>[<>]\()|'(?P<literal>[^']*)'
    |\$'(?P<coded>(?:[^'\\]|\\.)*+)'|(?P<plain>[^\s;&|<>()'"\\$`]+|[\\$])|(?P<unclosed>['`])""",
    re.VERBOSE | re.DOTALL,
)
_REST_OF_LINE = re.compile(r"(?:[^\n\\]++|\\\r?.)*+", re.DOTALL)


@dataclass(slots=True)
class Command:
    """A program and its arguments. The end of a group, such as `done`, is a command too."""

    name: str = ""
    words: list[str] = field(default_factory=list)
    folder: str = ""
    """Where it runs, from where the script started."""
    truncated: list[str] = field(default_factory=list)
    """The files that its output replaces, by `>` or `tee`."""
    appended: list[str] = field(default_factory=list)
    given: str | None = None
    """The here-document on its standard input. It is empty if a pipe brings spelled-out text."""
    spells: bool = False
    """Its output is text that the script spells out, as with `echo` or `cat <<EOF`."""
    is_plain: bool = True
    """It stands alone: not in a subshell or the background, with no prefix or substitution."""


def commands_in(script: str) -> Iterator[Command]:
    """In the order in which they run. The script is read only as far as they are asked for."""
    return _Reader(script).commands()


def joined(folder: str, path: str) -> str:
    path = path.removeprefix("./")
    is_absolute = path[:1] in "/~$" or path[1:2] == ":"
    return path if is_absolute or not folder else f"{folder.rstrip('/')}/{path}"


class _Reader:
    def __init__(self, text: str, folder: str = "", depth: int = 0) -> None:
        self._text, self._at, self._depth = text, 0, depth
        self._folder = folder
        self._earlier_folders: list[str] = []
        self._variables = {"HOME": ["~"], "PWD": ["."]}
        self._documents_end = 0  # where the here-documents of the current line end
        self._printed = 0  # how many commands have printed spelled-out text
        self._groups: list[int] = []  # that count, at the start of each open group
        self._is_piped = False  # whether the next command is given spelled-out text
        self._ready: list[Command] = []

    def commands(self) -> Iterator[Command]:
        while self._at < len(self._text):
            self._read_command()
            yield from self._ready
            self._ready.clear()

    def _read_command(self) -> str:
        """Returns the sign that ends it."""
        command = Command(given="" if self._is_piped else None, is_plain=not self._depth)
        self._is_piped, words = False, command.words
        while token := _TOKEN.match(self._text, self._at):
            self._at, kind = token.end(), token.lastgroup
            if kind is None:
                words.append(self._read_word(command))
            elif kind == "redirect":
                self._read_redirect(token[kind], command)
            elif kind != "sign":
                words.append(token[kind])
            elif (sign := token[kind]) == "(":
                command.is_plain = False
                self._finish(command)
                self._groups.append(self._printed)
                self._read_subshell()
                words = [")"]
                command = Command(words=words, is_plain=False)
            else:
                if sign == "\n":
                    self._at = max(self._at, self._documents_end)
                    if not (words or command.truncated):
                        continue  # a pipe goes on in the next line
                command.is_plain &= sign not in ("&", ")")
                self._is_piped = self._finish(command) and sign in ("|", "|&")
                return sign
        raise AssertionError("the pattern matches everywhere")

    def _read_subshell(self) -> None:
        if self._depth < _MAX_DEPTH:
            folder, self._depth = self._folder, self._depth + 1
            while self._read_command() not in (")", ""):
                pass
            self._folder, self._depth = folder, self._depth - 1

    def _read_word(self, command: Command) -> str:
        pieces, is_quoted = [], False
        while piece := (_IN_QUOTES if is_quoted else _IN_WORD).match(self._text, self._at):
            self._at, kind = piece.end(), piece.lastgroup
            if kind in ("nested", "process", "sum", "ticks", "unclosed"):
                command.is_plain = False
            if kind == "quote":
                is_quoted = not is_quoted
            elif kind in ("nested", "process"):
                self._read_subshell()
                pieces.append("." if self._text.startswith("pwd)", piece.end()) else "$()")
            elif kind:
                pieces.append(piece[kind])
        command.is_plain &= not is_quoted
        return "".join(pieces)

    def _read_redirect(self, sign: str, command: Command) -> None:
        word = self._read_word(command)
        if word == "/dev/null" or sign.endswith("&"):
            return
        if sign in _TRUNCATES:
            command.truncated.append(word)
        elif sign in _APPENDS:
            command.appended.append(word)
        elif "<<" in sign:
            command.given = word if "<<<" in sign else self._read_document(word, "-" in sign)
        else:
            command.is_plain = False

    def _read_document(self, delimiter: str, is_indented: bool) -> str:
        text, start = self._text, self._documents_end
        if start <= self._at and (line := _REST_OF_LINE.match(text, self._at)):
            start = line.end() + 1
        indent = r"\t*" if is_indented else ""
        last_line = re.compile(rf"\n{indent}{re.escape(delimiter)}\r?(?:\n|\Z)")
        end = last_line.search(text, start - 1)
        self._documents_end = end.end() if end else len(text)
        return text[start : end.start() + 1 if end else None]

    def _finish(self, command: Command) -> bool:
        """Follow what it does to the shell. Returns whether it prints spelled-out text."""
        if not (command.words or command.truncated or command.appended):
            return False
        program, *words = self._without_prefixes(command.words) or [""]
        name = program.rpartition("/")[2]
        command.is_plain &= command.words[:1] == [name]
        command.name, command.words, command.folder = name, words, self._folder
        command.spells = name in PRINTERS or (name in _PASS_TEXT_ON and command.given is not None)
        self._ready.append(command)
        if name in _CLOSERS and self._groups:
            command.spells = self._groups.pop() < self._printed
        elif name == "for" and words[1:2] == ["in"]:
            self._assign(words[0], words[2:])
        elif name in ("cd", "pushd", "popd"):
            self._change_folder("-" if name == "popd" else (words or ["~"])[-1])
        elif name in _SHELLS and self._depth < _MAX_DEPTH:
            inner = command.given or "\n".join(words)
            self._ready += _Reader(inner, self._folder, self._depth + 1).commands()
        prints = command.spells and not (command.truncated or command.appended)
        self._printed += prints
        if name == "tee":
            appends = any(re.fullmatch(r"-\w*a\w*|--append", word) for word in words)
            files = (word for word in words if not word.startswith("-"))
            (command.appended if appends else command.truncated).extend(files)
        if name in ("cp", "mv", "cat"):
            command.words = [value for word in words for value in self._expanded(word)]
        if command.truncated or command.appended:
            command.truncated = self._paths(command.truncated)
            command.appended = self._paths(command.appended)
        return prints

    def _without_prefixes(self, words: list[str]) -> list[str]:
        for at, word in enumerate(words):
            if word in _OPENERS:
                self._groups.append(self._printed)
            if assignment := _ASSIGNMENT.fullmatch(word):
                self._assign(assignment[1], [assignment[2]])
            elif word not in _PREFIXES and not word.startswith("-"):
                return words[at:]
        return []

    def _assign(self, name: str, words: list[str]) -> None:
        values = [value for word in words for value in self._expanded(word)]
        self._variables[name] = values[:_MAX_VALUES]

    def _change_folder(self, word: str) -> None:
        """If only running the script would tell the new folder, the old one is kept."""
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
