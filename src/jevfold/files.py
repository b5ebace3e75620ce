"""Load a conversation from a file in any format, and write the same format back."""

import gzip
import io
import json
import lzma
import os
import sys
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import IO, Any

from jevfold.core.limits import MAX_BYTES, MAX_DEPTH, MAX_LINES, check_depth, check_limit
from jevfold.core.surrogates import without_surrogates
from jevfold.core.view import View
from jevfold.errors import InputError, UsageError
from jevfold.formats.anthropic import AnthropicView
from jevfold.formats.claude_code import TranscriptView, is_transcript, session_of
from jevfold.formats.recognition import view_of

STDIN = "-"
_EXPECTED = "a JSON list of messages, a request body or a Claude Code transcript"
_XZ, _GZIP = b"\xfd7zXZ\x00", b"\x1f\x8b"


@dataclass(frozen=True)
class Document:
    format: str
    view: View
    render: Callable[[list[Any]], bytes]
    """Turns what `view.apply` returns into a file of this format."""
    conversation: str | None = None
    """Set if the file itself says which conversation it is."""
    warnings: tuple[str, ...] = ()


def load(source: str | os.PathLike[str]) -> Document:
    """Read a path, or stdin for "-". It may be compressed with xz or gzip."""
    name = "stdin" if source == STDIN else os.fspath(source)
    try:
        if source == STDIN:
            return parse(_read(sys.stdin.buffer))
        with Path(source).open("rb") as stream:
            return parse(_read(stream))
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    except (InputError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{name}: {error}") from error


def parse(data: bytes) -> Document:
    try:
        return _parse(data)
    except RecursionError:
        raise InputError(f"it is nested more than {MAX_DEPTH} levels deep") from None
    except UnicodeError as error:
        raise InputError(f"it is not Unicode text ({error}); save it as UTF-8") from error


def as_anthropic(document: Document, keep_thinking: bool = False) -> Document:
    """The same conversation, to be written as a plain list of Anthropic messages."""
    if isinstance(document.view, AnthropicView):
        return replace(document, format="messages", render=_json)
    if not isinstance(document.view, TranscriptView):
        raise UsageError("only a Claude Code transcript can be turned into Anthropic messages")
    view, left_out = document.view.as_anthropic(keep_thinking)
    warnings = document.warnings
    if left_out:
        warnings += (f"thinking that is bound to the client's own request, left out: {left_out}",)
    return replace(document, format="messages", view=view, render=_turns, warnings=warnings)


def write(path: Path, data: bytes, private: bool = True) -> None:
    """All or nothing. A name that ends in .xz or .gz is compressed."""
    if path.suffix in (".xz", ".gz"):
        data = (
            lzma.compress(data, preset=1) if path.suffix == ".xz" else gzip.compress(data, mtime=0)
        )
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        path.write_bytes(data)
        return
    real = path.resolve()
    try:
        descriptor, draft = tempfile.mkstemp(dir=real.parent, prefix=".jevfold-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if not private and real.exists():
            Path(draft).chmod(real.stat().st_mode)
        Path(draft).replace(real)
    finally:
        Path(draft).unlink(missing_ok=True)


def _read(stream: IO[bytes]) -> bytes:
    data = stream.read(MAX_BYTES + 1)
    if data.startswith((_XZ, _GZIP)):
        opened = lzma.LZMAFile if data.startswith(_XZ) else gzip.open
        with opened(io.BytesIO(data)) as unpacked:
            data = unpacked.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
    return data


def _parse(data: bytes) -> Document:
    try:
        whole = json.loads(data)
    except ValueError as error:
        return _from_lines(data, error)
    if isinstance(whole, list):
        is_records = all(isinstance(item, dict) and "role" not in item for item in whole)
        if is_records and is_transcript(whole):  # as `jq --slurp` leaves it
            return replace(_from_records(whole, ()), render=_json)
        return Document("messages", view_of(whole), _json)
    if not isinstance(whole, dict) or not ("messages" in whole or is_transcript([whole])):
        raise InputError(f"expected {_EXPECTED}")
    if "messages" not in whole:
        return _from_records([whole], ())
    view, rest = view_of(whole["messages"]), whole | {"messages": None}
    check_depth(rest, "the request")
    return Document(
        "request", view, lambda new: _json(without_surrogates(rest) | {"messages": new})
    )


def _from_lines(data: bytes, as_one_value: ValueError) -> Document:
    # Bad bytes are kept apart here, because a torn line can end inside a character.
    text = data.decode(json.detect_encoding(data), "surrogateescape")
    if not text.strip():
        raise InputError(f"it is empty; expected {_EXPECTED}")
    check_limit(text.count("\n"), MAX_LINES, "lines")
    records, damaged = [], []
    for number, line in enumerate(text.split("\n"), 1):  # not splitlines: JSON may hold U+2028
        if (record := _record(line)) is not None:
            records.append(record)
            if isinstance(as_one_value, UnicodeError):
                line.encode()
        elif line.strip():
            damaged.append(number)
    if is_transcript(records):
        listed = ", ".join(map(str, damaged[:5])) + (", ..." if damaged[5:] else "")
        return _from_records(
            records, (f"not JSON, and left out: line {listed}",) if damaged else ()
        )
    if records and not damaged and "role" in records[0]:
        return Document("message-lines", view_of(records), _lines)
    if isinstance(as_one_value, UnicodeError):
        raise as_one_value
    raise InputError(f"expected {_EXPECTED}" + (f" ({as_one_value})" if damaged else ""))


def _record(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line) if "{" in line else None
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def _from_records(records: list[dict[str, Any]], warnings: tuple[str, ...]) -> Document:
    view = TranscriptView(records)
    warnings += tuple(f"{repair}: {count}" for repair, count in view.repairs.items())
    return Document("claude-code", view, _lines, session_of(records), warnings)


def _json(value: object) -> bytes:
    return (json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n").encode()


def _lines(records: list[Any]) -> bytes:
    return b"".join(map(_json, records))


def _turns(messages: list[Any]) -> bytes:
    return _json(
        [
            {"role": role, "content": [block for message in turn for block in message["content"]]}
            for role, turn in groupby(messages, lambda message: message["role"])
        ]
    )
