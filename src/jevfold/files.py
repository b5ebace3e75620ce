"""Load a conversation from a file in any format, and write the same format back."""

import gzip
import io
import json
import lzma
import os
import sys
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path
from typing import IO, Any

from jevfold.core.limits import MAX_BYTES
from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.view import View
from jevfold.errors import InputError, UsageError
from jevfold.formats import codex, sessions
from jevfold.formats.claude_code import TranscriptView, is_transcript, session_of
from jevfold.formats.json_values import JsonLines, parse_json
from jevfold.formats.openai import ResponsesView
from jevfold.formats.packing import is_packed, unpacking
from jevfold.formats.recognition import DIALECT_NAMES, Format, format_of, view_of

STDIN = "-"
TARGETS = ("anthropic", "chat", "responses")
"""What a conversation can be converted to."""

_EXPECTED = "a list of messages, a request body, or a session of Claude Code, Codex, pi or OpenCode"
_MESSAGES_KEYS = ("messages", "input", "contents", "history")
_PREFIXES = {name: f"{name}-" for name in ("chat", "responses", *DIALECT_NAMES)}
_NOT_WRITTEN = {
    "codex": "a rollout is written as a list of Responses items, which Codex cannot resume",
    "pi": "a session is written as a list of Anthropic messages, which pi cannot resume",
    "opencode": "an export is written as Anthropic messages, which OpenCode cannot import",
}

_MOST_FORKS = 100
_CHUNK_BYTES = 1 << 20
_UNMEASURED_BYTES = 64_000_000


@dataclass(frozen=True)
class Document:
    format: str
    view: View
    render: Callable[[list[Any]], bytes]
    """Turns what `view.apply` returns into a file of this format."""
    conversation: str | None = None
    """Set if the file itself says which conversation it is."""
    warnings: tuple[str, ...] = ()
    api: Format = "anthropic"
    """Whose messages it holds."""
    has_system_prompt: bool = False
    """It is a request body with one, outside its messages."""


def load(source: str | os.PathLike[str]) -> Document:
    """Read a path, or stdin for "-". It may be compressed with xz, gzip or zstd."""
    with _naming(source):
        return _document(_with_parents(parse_json(_read(source)), Path(source)))


def records_of(path: Path) -> list[dict[str, Any]]:
    """Those of a log. A Codex fork's begin with its parent's."""
    with _naming(path):
        parsed = _with_parents(parse_json(_read(path)), path)
    return parsed.records if isinstance(parsed, JsonLines) else []


def read_bytes(source: str | os.PathLike[str]) -> bytes:
    with _naming(source):
        return _read(source)


def parse(data: bytes) -> Document:
    return _document(parse_json(data))


def stretches(data: bytes) -> list[Document]:
    """Of a Codex rollout, the history before each compaction too. Else just the conversation."""
    parsed = parse_json(data)
    if isinstance(parsed, dict) and sessions.is_opencode_export(parsed):
        return _from_session("opencode", parsed)
    if isinstance(parsed, JsonLines) and sessions.is_pi_session(parsed.records):
        return _from_session("pi", parsed.records)
    if not (isinstance(parsed, JsonLines) and codex.is_rollout(parsed.records)):
        return [_document(parsed)]
    return [_from_rollout(items, None) for items in codex.stretches(parsed.records)]


def convert(document: Document, to: Format | None, keep_thinking: bool = False) -> Document:
    """The same conversation, to be written as a plain list for that API, or else as it came."""
    if to is None:
        if document.format not in _NOT_WRITTEN:
            return document
        return replace(document, warnings=(*document.warnings, _NOT_WRITTEN[document.format]))
    if to not in TARGETS:
        raise UsageError(f"cannot convert to {to!r}; choose from {', '.join(TARGETS)}")
    view, changes = document.view, Counter[str]()
    changes["the request's system prompt, left out"] = int(document.has_system_prompt)
    if isinstance(view, TranscriptView):
        view, left_out = view.as_anthropic(keep_thinking or to != "anthropic")
        changes["thinking that is bound to the client's own request, left out"] = left_out
    if document.api not in (to, "plain"):
        from jevfold.formats.conversion import converted  # few runs need it

        view = converted(view.parts, to, changes)
    render = _turns if to == "anthropic" and view is not document.view else _json
    format, warnings = _PREFIXES.get(to, "") + "messages", document.warnings + _counted(changes)
    return replace(document, format=format, view=view, render=render, warnings=warnings, api=to)


def write(path: Path, data: bytes, private: bool = True) -> None:
    """All or nothing. A name that ends in .xz or .gz is compressed."""
    data = _packed(data, path.suffix)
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


@contextmanager
def _naming(source: str | os.PathLike[str]) -> Iterator[None]:
    name = "stdin" if source == STDIN else os.fspath(source)
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except MemoryError:
        raise InputError(f"{name}: it does not fit in memory") from None


def _read(source: str | os.PathLike[str]) -> bytes:
    if source == STDIN:
        return _unpacked(sys.stdin.buffer)
    with Path(source).open("rb") as stream:
        return _unpacked(stream)


def _with_parents(parsed: Any, path: Path) -> Any:
    """A Codex fork's rollout holds only what came after the fork."""
    for _ in range(_MOST_FORKS):
        base = codex.base_of(parsed.records) if isinstance(parsed, JsonLines) else None
        if base is None:
            break
        folder = next((p.parent for p in path.resolve().parents if p.name in codex.FOLDERS), None)
        pattern = f"rollout-*{base.thread}.jsonl*"
        near = (
            found for name in codex.FOLDERS if folder for found in (folder / name).rglob(pattern)
        )
        parent = next(chain(path.parent.glob(pattern), near), None)
        if parent is None:
            raise InputError(
                f"it is a fork, and the rollout of its parent {base.thread} is missing"
            )
        earlier = parse_json(_read(parent)[: base.end])
        records = earlier.records if isinstance(earlier, JsonLines) else [earlier]
        parsed = parsed._replace(records=codex.continued(records, parsed.records))
    return parsed


def _document(parsed: Any) -> Document:
    if isinstance(parsed, dict):
        if sessions.is_opencode_export(parsed):
            return _from_session("opencode", parsed)[-1]
        if parsed.keys() >= {"sessionId", "projectHash"}:
            raise InputError("it is a Gemini CLI session, which jevfold does not read")
        key = next((key for key in _MESSAGES_KEYS if key in parsed), None)
        if key is not None and "role" not in parsed:
            return _from_request(parsed, key)
        parsed = JsonLines([parsed], [], "")
    if isinstance(parsed, JsonLines):
        return _from_log(parsed)
    if not isinstance(parsed, list):
        raise InputError(f"expected {_EXPECTED}")
    are_records = all(isinstance(item, dict) and "role" not in item for item in parsed)
    if are_records and (document := _from_records(parsed)):  # as `jq --slurp` leaves a log
        return replace(document, render=_json)
    return _from_messages(parsed, "messages", _json)


def _from_log(log: JsonLines) -> Document:
    if document := _from_records(log.records):
        if not log.damaged:
            return document
        listed = ", ".join(map(str, log.damaged[:5])) + (", ..." if log.damaged[5:] else "")
        warning = f"not JSON, and left out: line {listed}"
        return replace(document, warnings=(warning, *document.warnings))
    if log.damaged:
        raise InputError(f"expected {_EXPECTED} ({log.first_fault})")
    if format_of(log.records) == "anthropic" and not any("role" in r for r in log.records):
        raise InputError(f"expected {_EXPECTED}")
    return _from_messages(log.records, "message-lines", _lines)


def _from_records(records: list[dict[str, Any]]) -> Document | None:
    if codex.is_rollout(records):
        (items,) = deque(codex.stretches(records), maxlen=1)
        return _from_rollout(items, codex.session_of(records))
    if sessions.is_pi_session(records):
        return _from_session("pi", records, as_edited=True)[-1]
    if any(isinstance(m := r.get("message"), dict) and "parts" in m for r in records):
        raise InputError("it is a Qwen Code session, or one like it, which jevfold does not read")
    if records and "projectHash" in records[0]:
        raise InputError("it is a Gemini CLI session, which jevfold does not read")
    if not is_transcript(records):
        return None
    view = TranscriptView(records)
    return Document("claude-code", view, _lines, session_of(records), _counted(view.repairs))


def _from_session(format: str, saved: Any, as_edited: bool = False) -> list[Document]:
    """One for each stretch. Conversion gives each call a result and an id of its own."""
    from jevfold.formats.conversion import converted

    try:
        id = saved[0].get("id") if format == "pi" else saved["info"].get("id")
        read = sessions.pi_stretches if format == "pi" else sessions.opencode_stretches
        saved = sessions.pi_edited(saved) if as_edited else saved
        found = read(saved)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"a message of this {format} session is malformed ({error!r})") from error
    documents = []
    for messages in found:
        repairs: Counter[str] = Counter()
        view = converted(view_of(messages, "anthropic").parts, "anthropic", repairs)
        name = id if isinstance(id, str) and id else None
        documents.append(Document(format, view, _turns, name, _counted(repairs)))
    return documents


def _from_rollout(items: list[dict[str, Any]], session: str | None) -> Document:
    repairs: Counter[str] = Counter()
    view = ResponsesView(codex.repaired(items, repairs))
    return Document("codex", view, _json, session, _counted(repairs), "responses")


def _from_request(request: dict[str, Any], key: str) -> Document:
    rest, messages = request | {key: None}, request[key]
    is_text = key == "input" and isinstance(messages, str)

    def render(new: list[Any]) -> bytes:
        value = new[0]["content"] if is_text and len(new) == 1 else new
        return _json(without_surrogates(rest) | {key: value})

    if is_text:
        messages = [{"type": "message", "role": "user", "content": messages}]
    has_system_prompt = bool(request.get("system") or request.get("instructions"))
    return replace(_from_messages(messages, "request", render), has_system_prompt=has_system_prompt)


def _from_messages(messages: Any, holder: str, render: Callable[[list[Any]], bytes]) -> Document:
    view, api = view_of(messages), format_of(messages)
    return Document(_PREFIXES.get(api, "") + holder, view, render, api=api)


def _counted(changes: Counter[str]) -> tuple[str, ...]:
    return tuple(f"{change}: {count}" for change, count in changes.items() if count)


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


def _unpacked(stream: IO[bytes]) -> bytes:
    with suppress(io.UnsupportedOperation):  # a stream in memory has no descriptor
        _check_size(os.fstat(stream.fileno()).st_size)
    data = _read_up_to(stream, MAX_BYTES)
    _check_size(len(data))
    if not is_packed(data):
        return data
    with unpacking(io.BytesIO(data)) as inner:
        data = _read_up_to(inner, min(_UNMEASURED_BYTES, MAX_BYTES))
        if inner.read(1) or len(data) > MAX_BYTES:
            _check_size(inner.seek(MAX_BYTES + 1))  # seeking unpacks, and keeps nothing
            inner.seek(0)
            data = inner.read()
    return data


def _packed(data: bytes, suffix: str) -> bytes:
    if suffix == ".xz":
        return lzma.compress(data, preset=1)
    return gzip.compress(data, mtime=0) if suffix == ".gz" else data


def _read_up_to(stream: IO[bytes] | io.BufferedIOBase, size: int) -> bytes:
    """All, or a little more than the size. One large read would reserve that much memory."""
    buffer = io.BytesIO()
    while buffer.tell() <= size and buffer.write(stream.read(_CHUNK_BYTES)):
        pass
    return buffer.getvalue()


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
