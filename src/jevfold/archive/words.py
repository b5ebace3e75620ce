"""What counts as a word, and how well a text answers a query. A query has no syntax."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

MAX_QUERY_CHARACTERS = 2000
_MAX_QUERY_WORDS = 32
_MAX_WORD = 80
_QUOTES = "\"'`"
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
_RUN = rf"([{_CJK}]+)|([^\W{_CJK}]+)"  # slow to compile, and storing does not need it
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_COLOUR = re.compile(rb"\x1b\[[0-9;]{0,40}m")
# JSON inside JSON doubles the backslashes.
_ESCAPED_CHARACTERS = re.compile(r"\\\\{0,7}u[0-9a-fA-F]{4}(?:\\{1,8}u[0-9a-fA-F]{4}){0,999}")
_ESCAPED_SPACE = re.compile(r"\\\\{0,7}[nrt]")
_PUNCTUATION_TO_SPACE = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else ord(" ")
    for byte in range(256)
)


def as_read(text: str) -> str:
    """The text as a model reads it: JSON's escapes resolved, and accents joined to their letters.

    The lines stay the same. `C:\\new` only looks escaped, so search tries both forms.
    """
    if "\\" in text:
        text = _ESCAPED_SPACE.sub(" ", _ESCAPED_CHARACTERS.sub(_unescaped, text))
        text = text.replace('\\"', '"').replace("\\/", "/").replace("\\\\", "\\")
    return unicodedata.normalize("NFC", text)


def with_reading(text: str) -> str:
    """The text, followed by `as_read` of it if that differs."""
    read = as_read(text)
    return text if read == text else f"{text}\n{read}"


def lowered(text: str) -> str:
    """In lower case and just as long. Of all letters, only "İ" would otherwise become two."""
    return text.replace("İ", "i").lower()


def _unescaped(escapes: re.Match[str]) -> str:
    code_units = bytes.fromhex(escapes[0].replace("\\", "").replace("u", ""))
    return code_units.decode("utf-16-be", "replace").replace("\n", " ")


def chunks_of(text: str) -> list[bytes]:
    """A quick first cut at ASCII punctuation, so that `words_of` sees each distinct chunk once."""
    plain = _COLOUR.sub(b" ", text.encode("utf-8", "replace"))
    return plain.translate(_PUNCTUATION_TO_SPACE).split()


def words_of(chunk: bytes, asked: bool = False) -> list[str]:
    """Identifiers whole and in parts, and CJK in pairs. Single CJK characters are indexed too."""
    text = chunk.decode()
    if text.isascii():
        return _identifier(text)
    return list(dict.fromkeys(_mixed_script(text, asked)))


def _mixed_script(text: str, asked: bool) -> Iterator[str]:
    for run in re.finditer(_RUN, text):
        if cjk := run[1]:
            yield from map(str.__add__, cjk, cjk[1:])
            yield from cjk if len(cjk) == 1 or not asked else ""
        else:
            yield from _identifier(run[2])


def _identifier(name: str) -> list[str]:
    """`refresh_token` and `refreshToken` give the same three words."""
    whole = name[:_MAX_WORD].replace("_", "").lower()
    if whole == name or len(name) > _MAX_WORD:
        return [whole] if whole else []
    spaced = name if name.islower() or name.isupper() else _HUMP.sub(" ", name)
    parts = spaced.replace("_", " ").lower().split()
    return [whole, *parts] if len(parts) > 1 else parts


def run_together(text: str) -> str:
    return lowered(text).replace("_", "")


def _asked_words(text: str) -> list[str]:
    return [word for chunk in chunks_of(text) for word in words_of(chunk, asked=True)]


def _longest(words: Iterable[str]) -> list[str]:
    return sorted(dict.fromkeys(words), key=len, reverse=True)[:_MAX_QUERY_WORDS]


class Query:
    def __init__(self, text: str, needs_all_words: bool = False) -> None:
        self.needs_all_words = needs_all_words
        self.literal = text[:MAX_QUERY_CHARACTERS].strip()
        composed = unicodedata.normalize("NFC", self.literal)
        self.phrase = lowered(composed.strip(_QUOTES)) or composed
        self._composed, self.words = composed, _longest(_asked_words(composed))
        self.terms = _longest(composed.strip(_QUOTES).split())
        """What stands between its spaces, as it was typed."""
        self.needles = list(dict.fromkeys(map(lowered, [self.phrase, *self.terms, *self.words])))
        """What to look for in a `lowered` text."""

    def literal_forms(self) -> list[str]:
        """As it was given, with composed letters, and with decomposed ones."""
        forms = self.literal, self._composed, unicodedata.normalize("NFD", self.literal)
        return list(dict.fromkeys(forms))

    @cached_property
    def spellings(self) -> list[tuple[list[str], list[str]]]:
        """For each name in the query, its words when it is run together and when it is split.

        A text has the name if it has either: `gitHub` is in "github" and in "git_hub_token".
        """
        names = _longest(chunk.decode() for chunk in chunks_of(self._composed))
        split = (_asked_words(_HUMP.sub(" ", name).replace("_", " ")) for name in names)
        joined = (_asked_words(run_together(name)) for name in names)
        return [pair for pair in zip(joined, split, strict=True) if all(pair)]

    def lacking(self, text: str) -> list[str]:
        """Those of its names, run together, that are not in the text."""
        plain = run_together(text)
        return [name for name in self._names if name not in plain]

    def is_in_one_line(self, text: str) -> bool:
        lines = run_together(text).split("\n")
        for name in self._names:
            lines = [line for line in lines if name in line]
        return bool(lines)

    @property
    def _names(self) -> list[str]:
        return [word for joined, _ in self.spellings for word in joined]

    def bonus(self, source: str, text: str, weights: Mapping[str, float]) -> float:
        """What an index of words cannot see: the exact phrase, the source, and repetition."""
        damping = 0.5 + len(text) / 2000
        source, text = lowered(with_reading(source)), lowered(with_reading(text))
        exact = self.phrase in text or self.phrase in source
        bonus = sum(weights.values()) if exact else 0.0
        for word, weight in weights.items():
            count = text.count(word)
            bonus += weight * (0.2 * count / (count + damping) + 0.2 * (word in source))
        return bonus
