"""Hide credentials from whatever leaves the machine.

A text is masked whole and cut afterwards, because half a key matches no pattern. A secret that
one place gives away by its name is hidden in all others too. Masking too much costs a judge
little, so the patterns lean that way. Each must take linear time.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from jevfold.core.history import History, Unit
from jevfold.core.text.surrogates import encodable

MASK = "[masked]"

_SECRET_NAME = (
    r"(?:(?i:pass(?:word|wd|phrase|code)|secret|token|credentials?|cookie|signature"
    r"|(?:api|access|private|account|auth|license|master|session)[ _-]?key|[?&._-]key|_pat|_dsn)"
    r"|(?<![A-Za-z])(?i:pass|pwd|pw|auth|sig)|[a-z](?:Key|Pass)|KEY|PASS)(?![a-z])[\w-]{0,30}+"
)
_QUOTED = r"""\\?["'`]{1,3}(?P<quoted>(?:[^"'`\\\n]|\\[^"\n]|(?<=\w)["'`](?=\w)){1,500}+)"""
_BARE = r"""(?P<bare>[^\s"'`=>][^\s"'`]{0,500}+)"""
_VALUE = f"(?:{_QUOTED}|{_BARE})"
_BY_CONTEXT = [
    re.compile(pattern)
    for pattern in (
        r"(?i:authorization|cookie)\\?[\"']?: *\\?[\"']?(?P<header>[^\n'\\]{1,4000})",
        r"(?:[Bb]earer|Basic) +(?P<token>[\w.~+/=-]{8,})",
        r"://[^\s/:@]{0,100}:(?P<password>[^\s/]{1,200})@",
        r"https?://(?P<token>[^\s/:@]{8,200})@",
        r":(?P<password>[^\s/:]{1,200})@(?:tcp|unix)\(",
        rf"""{_SECRET_NAME}\\?["']?\]?[ \t]{{0,40}}(?:: ?\w{{1,12}} =|=>|:=|={{1,3}}|:)"""
        rf"[ \t]{{0,40}}(?:[|>]-?\r?\n[ \t\d→]{{0,40}})?{_VALUE}",
        r"(?i:pass(?:word|phrase))(?: =|:) \[masked\] (?P<more_words>[^\n]{1,200})",
        rf"""\(["']\w{{0,40}}?{_SECRET_NAME}["'], ?{_QUOTED}""",
        rf"\b(?:ENV|setx|setenv|set -g?x) \w{{0,40}}?{_SECRET_NAME} +{_VALUE}",
        r"(?:密码|密碼|口令|密钥|パスワード|비밀번호) ?[:：=是は] ?(?P<password>[!-~]{1,200})",
        rf"{_SECRET_NAME}>(?P<element>[^<\n]{{1,500}})</",
        rf"""{_SECRET_NAME}["']?,?\s{{1,40}}["']?value["']? ?[:=] ?{_VALUE}""",
        rf"--[\w-]{{0,30}}?(?:password|secret|token|key) +{_VALUE}",
        rf"(?i:(?:password|passphrase|secret|token|api key) (?:is|was):?|identified by) {_VALUE}",
        rf"(?:\blogin \S{{1,100}}\s{{1,20}}password|PASSWORD|sshpass -p) {_VALUE}",
        r"(?:mysql|mariadb|docker login)[^\n]{0,200}? -p ?[\"']?(?P<password>[^\s\"']{1,200})",
        rf"redis-cli[^\n]{{0,200}}? -a {_VALUE}",
        r"(?: -u|--user)[ =][\"']?[^\s:]{1,100}:(?P<password>[^\s\"']{1,200})",
    )
]
_BY_SHAPE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"
    r"|(?<![\w-])(?:(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|npm_|pypi-"
    r"|whsec_|AIza|ya29\.|SG\.|eyJ)[\w.-]{16,}|A[KS]IA[A-Z0-9]{16})"
)
_LONG_RUN = re.compile(r"[A-Za-z0-9+/_-]{20,}")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{20,}")
_IS_SECRET_NAME = re.compile(_SECRET_NAME + "$").search
_SHORTEST_KNOWN, _LONGEST_KNOWN = 6, 500
_ORDINARY = re.compile(r"[A-Za-z_.-]+|[\d.]+|[$<{\[/~].*|.*[(\[].*")  # a word, a number or code


class Masker:
    def __init__(self, texts: Iterable[str], environ: Mapping[str, str], key: str = "") -> None:
        """`texts` are all that may give a secret away, whether or not they will be sent."""
        self._known: set[str] = set()
        self._lengths_by_start: dict[str, set[int]] = defaultdict(set)
        self._masked: dict[str, str] = {}
        if key:
            self._remember(key)
        for name, value in environ.items():
            if _IS_SECRET_NAME(name):
                self._learn(value)
        for text in texts:
            self._without_patterns(text)

    def excerpt(self, text: str, head: int, tail: int = 0) -> str:
        """The masked text, or if that is longer, so many characters from each end."""
        text = self._without_patterns(text)
        start, end = head + _LONGEST_KNOWN, len(text) - tail - _LONGEST_KNOWN
        shown = text[:start] + text[max(start, end) :]
        hidden = self._known_places(shown)
        left_out = len(text) - head - tail
        if left_out <= 0:
            return _hiding(shown, hidden)
        rest = len(shown) - tail
        gap = f" [{left_out} more characters] "
        return _hiding(shown[:head], hidden[:head]) + gap + _hiding(shown[rest:], hidden[rest:])

    def arguments(self, arguments: Iterable[tuple[str, str]]) -> str:
        """A call's input as one text for `excerpt`. An argument's name may be the only hint."""
        lines = []
        for name, text in arguments:
            if is_secret := _IS_SECRET_NAME(name):
                self._learn(text)
            value = MASK if is_secret else self._without_patterns(text)
            lines.append(f"{self._without_patterns(name)}={value}")
        joined = "\n".join(lines)
        return self._masked.setdefault(joined, joined)

    def _without_patterns(self, text: str) -> str:
        if text not in self._masked:
            masked = _BY_SHAPE.sub(MASK, encodable(text))
            for pattern in _BY_CONTEXT:
                masked = pattern.sub(self._without_value, masked)
            masked = _LONG_RUN.sub(lambda run: MASK if _looks_random(run[0]) else run[0], masked)
            self._masked[text] = self._masked[masked] = masked
        return self._masked[text]

    def _without_value(self, found: re.Match[str]) -> str:
        group = found.lastgroup or 0
        self._learn(found[group].rstrip(",;.)}"))
        start, end = found.span(group)
        return found.string[found.start() : start] + MASK + found.string[end : found.end()]

    def _learn(self, value: str) -> None:
        if _SHORTEST_KNOWN <= len(value) <= _LONGEST_KNOWN and not _ORDINARY.fullmatch(value):
            self._remember(value)

    def _remember(self, value: str) -> None:
        self._known.add(value)
        self._lengths_by_start[value[:_SHORTEST_KNOWN]].add(len(value))

    def _known_places(self, text: str) -> bytearray:
        hidden = bytearray(len(text))
        for at in range(len(text)) if self._known else ():
            for length in self._lengths_by_start.get(text[at : at + _SHORTEST_KNOWN], ()):
                if text[at : at + length] in self._known:
                    hidden[at : at + length] = b"\1" * length
        return hidden


def _hiding(text: str, hidden: bytearray) -> str:
    runs = re.finditer(b"(\1+)|\0+", hidden)
    return "".join(MASK if run[1] else text[run.start() : run.end()] for run in runs)


def _looks_random(run: str) -> bool:
    if any(not (part.isalpha() or part.isdigit()) for part in _UNBROKEN.findall(run)):
        return True
    upper, lower = sum(map(str.isupper, run)), sum(map(str.islower, run))
    return len(run) >= 30 and min(upper, lower) > len(run) // 5


_NAME_CHARS = 80
_MESSAGE_CHARS = 400


class MaskedHistory:
    """The only way from a history to text that may leave: every method masks what it returns."""

    def __init__(self, history: History, environ: Mapping[str, str], key: str) -> None:
        self._history = history
        self._masker = Masker((piece.text for piece in history.pieces), environ, key)
        self._inputs = {unit.number: self._whole_input(unit) for unit in history.calls}

    def goal(self, prompts: int, chars: int) -> list[str]:
        typed = [unit for unit in self._history.units if unit.kind == "typed"]
        return [self.text(unit, chars) for unit in typed[max(len(typed) - prompts, 0) :]]

    def text(self, unit: Unit, head: int, tail: int = 0) -> str:
        return self._masker.excerpt(self._history.pieces[unit.pieces.start].text, head, tail)

    def tool(self, unit: Unit) -> str:
        return self._masker.excerpt(unit.tool, _NAME_CHARS)

    def input(self, unit: Unit, chars: int) -> str:
        return self._masker.excerpt(self._inputs[unit.number], chars)

    def outcome(self, unit: Unit) -> str:
        pieces = self._history.pieces
        size = sum(len(pieces[number].text) for number in self._history.pieces_of(unit, "result"))
        media = len(self._history.pieces_of(unit, "media"))
        extra = f" and {media} images or documents" if media else ""
        return f"{'failed' if unit.failed else 'ok'}, {size} characters{extra}"

    def result(self, unit: Unit, chars: int) -> str:
        """Two thirds from the start, and the rest from the end, where errors and totals stand."""
        pieces = self._history.pieces
        text = "\n".join(pieces[number].text for number in self._history.pieces_of(unit, "result"))
        return self._masker.excerpt(text, chars - chars // 3, chars // 3)

    def message(self, text: str) -> str:
        """A server's words, fit for a report. It may repeat the key, or what it was sent."""
        line = " ".join(self._masker.excerpt(text, _MESSAGE_CHARS).split())
        return "".join(filter(str.isprintable, line))

    def _whole_input(self, unit: Unit) -> str:
        numbers = self._history.pieces_of(unit, "argument")
        numbers.sort(key=lambda number: number != unit.target_piece)
        pieces = (self._history.pieces[number] for number in numbers)
        return self._masker.arguments((piece.name, piece.text) for piece in pieces)
