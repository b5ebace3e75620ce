"""Parse a file that holds one JSON value, or a log of many."""

import gc
import io
import json
import re
from typing import Any, NamedTuple

from jevfold.core.limits import MAX_DEPTH, MAX_LINES, check_limit
from jevfold.errors import InputError

MAX_PUNCTUATION = 30_000_000
"""Commas and opening brackets. Parsed, `[{},{},...]` takes 25 times its size in memory."""
MAX_DAMAGED_LINES = 1000

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_WRAPPING_LEVELS = 3  # the limit is for a message, which a record or a request holds
_BETWEEN_RECORDS = re.compile(rb"\}[ \t\r]*+\n\s*+\{")  # which no single value can hold
_INDENTED = re.compile(rb"\s*+\{\r?\n")
_SPACE = re.compile(r"[\s\ufeff\0]*")  # joined files bring a BOM each, and a crash leaves NULs
_decode_at = json.JSONDecoder().raw_decode


class JsonLines(NamedTuple):
    records: list[dict[str, Any]]
    damaged: list[int]
    """The numbers of lines that could not be read."""
    first_fault: str


def parse_json(data: bytes) -> Any:
    """The value, or else a `JsonLines`."""
    try:
        parsed = _parse(data)
    except UnicodeError as error:
        raise InputError(f"it is not Unicode text ({error}); save it as UTF-8") from error
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    # A fast check of the depth: the garbage collector lists the children of a whole level at once.
    level = parsed.records if isinstance(parsed, JsonLines) else [parsed]
    for _ in range(MAX_DEPTH + _WRAPPING_LEVELS):
        level = gc.get_referents(*level)
    if level:
        raise InputError(_TOO_DEEP)
    return parsed


def _parse(data: bytes) -> Any:
    if (encoding := json.detect_encoding(data)) != "utf-8":
        data = data.decode(encoding, "surrogatepass").encode(errors="surrogatepass")
    if len(data) > MAX_PUNCTUATION:
        check_limit(sum(map(data.count, b",[{")), MAX_PUNCTUATION, "commas and brackets")
    if not data or data.isspace():
        raise InputError("it is empty")
    is_list = re.match(rb"\s*+\[", data) is not None
    if is_list or not _BETWEEN_RECORDS.search(data):
        try:
            return json.loads(data)
        except ValueError as error:
            if is_list or _INDENTED.match(data):
                raise _explained(error) from error
    check_limit(data.count(b"\n"), MAX_LINES, "lines")
    if not _INDENTED.match(data):
        return _log(data)
    records: list[dict[str, Any]] = []  # as `jq .` prints a log
    try:
        _add_records(data.decode(errors="surrogatepass"), records)
    except ValueError as error:
        raise _explained(error) from error
    return JsonLines(records, [], "")


def _log(data: bytes) -> JsonLines:
    records: list[dict[str, Any]] = []
    damaged, first_fault = [], ""
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            _add_records(_text(line), records)
        except ValueError as error:
            if isinstance(error, UnicodeError):
                raise
            damaged.append(number)
            first_fault = first_fault or _located(error, number)
            if len(damaged) > MAX_DAMAGED_LINES:
                raise InputError(f"it is not JSON ({first_fault})") from error
    return JsonLines(records, damaged, first_fault)


def _text(line: bytes) -> str:
    try:
        return line.decode(errors="surrogatepass")
    except UnicodeError:
        if line.lstrip().startswith(b"{"):  # a torn line can end inside a character
            json.loads(line.decode(errors="replace"))
        raise


def _add_records(text: str, records: list[dict[str, Any]]) -> None:
    """Writers do forget the newline between two."""
    at = 0
    while (at := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        record, at = _decode_at(text, at)
        if not isinstance(record, dict):
            raise ValueError("it is no JSON object")
        records.append(record)


def _located(error: ValueError, line: int) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"line {line} column {error.pos + 1}: {error.msg}"
    return f"line {line}: {error}"


def _explained(error: ValueError) -> Exception:
    return error if isinstance(error, UnicodeError) else InputError(f"it is not JSON ({error})")
