"""Lay a result in JSON out as lines, so that it is judged, searched and quoted like plain text.

    {"exit_code": 1, "output": "E   Br\\u00fccke\\n1 failed"}

reads as

    {"exit_code": 1, "output":
    E   Brücke
    1 failed
    }

and a list of records gets a line for each. Only line breaks and escapes change. The archive keeps
the text as it came, but line numbers count these lines, so the layout is part of the stored format.
"""

import json
import re
from collections.abc import Iterator

_LONG_LINE = 200
_LONG_LINE_AMONG_OTHERS = 1000  # JSON that has lines of its own keeps them as far as it can
_LONGEST_RECORD = 1500
_BREAKS_IN_A_RECORD = 5
_MAX_NESTING = 3  # of JSON inside a string of JSON
# A host may put a few short lines first, such as the time that the call took.
_OPENING = re.compile(r'(?:[^\n]{0,200}+\n){0,6}?(?=[\[\s]{0,20}+\{\s*+"|\[[\[\s]{0,20}+")')
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{\[]|, ?')
_LINE_BREAK = re.compile(r'"(?:[^"\\]++|\\[^n])*+\\n')
_NON_ASCII = re.compile(r"\\\\|(?:\\u(?!00[0-9])[0-9a-fA-F]{4})++")
_decode = json.JSONDecoder(strict=False).raw_decode


def readable(text: str, nesting: int = 0) -> str:
    """The very same object, unless the text is JSON that gains by it."""
    may_gain = (len(text) > _LONG_LINE or "\\u" in text) and text.rstrip().endswith(("}", "]"))
    if not may_gain or (opening := _OPENING.match(text)) is None:
        return text
    lines = text[opening.end() :].split("\n")
    longest = _LONG_LINE_AMONG_OTHERS if any(lines[1:]) else _LONG_LINE
    laid_out = opening[0] + "\n".join(
        "\n".join(filter(None, _lines(line, nesting))) if len(line) > longest else _unescaped(line)
        for line in lines
    )
    return text if laid_out == text else laid_out


def _lines(text: str, nesting: int) -> Iterator[str]:
    start = at = 0
    ends_record = False
    while token := _TOKEN.search(text, at):
        at, first = token.end(), token[0][0]
        if first == '"':
            if (inner := _text_of(token[0], nesting)) is not None:
                yield _unescaped(text[start : token.start()].rstrip())
                yield inner.removesuffix("\n")
                start = at + text.startswith(",", at) + text.startswith(", ", at)
                at = start
        elif first == ",":
            if ends_record or at - start > _LONGEST_RECORD // 3:
                yield _unescaped(text[start:at].rstrip())
                start, ends_record = at, False
        elif token.start() and (length := _record_length(text, token.start())):
            at = token.start() + length
            ends_record = length > _LONG_LINE // 10
        elif first == "[":
            yield _unescaped(text[start:at])
            start = at
    yield _unescaped(text[start:])


def _record_length(text: str, start: int) -> int:
    """0 if the list or object that starts here holds too much for one line."""
    try:
        length = _decode(text[start : start + _LONGEST_RECORD])[1]
    except (ValueError, RecursionError):
        return 0
    return length if text.count("\\n", start, start + length) <= _BREAKS_IN_A_RECORD else 0


def _text_of(string: str, nesting: int) -> str | None:
    """What a string holds, if that is lines or more JSON."""
    holds_json = len(string) > _LONG_LINE and string[1] in "{[" and nesting < _MAX_NESTING
    if not (holds_json or _LINE_BREAK.match(string)):
        return None
    try:
        text: str = _decode(string)[0]
        text.encode()
    except ValueError:  # it was cut short, or holds half a character
        return None
    return readable(text, nesting + 1) if holds_json else text


def _unescaped(text: str) -> str:
    def characters(escapes: re.Match[str]) -> str:
        decoded: str = json.loads(f'"{escapes[0]}"')
        is_kept = decoded == "\\" or re.search("[\ud800-\udfff]", decoded)
        return escapes[0] if is_kept else decoded

    return _NON_ASCII.sub(characters, text) if "\\u" in text else text
