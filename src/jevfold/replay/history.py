"""Read conversations as the stretches of Anthropic messages that the agent worked through.

The rows of a Claude Code transcript count in file order, rewound branches too: all of them are
evidence of what an agent reuses.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from jevfold import files
from jevfold.conversations import LocalConversation
from jevfold.core.view import Edits
from jevfold.errors import InputError
from jevfold.formats.claude_code import is_transcript
from jevfold.formats.json_values import JsonLines, parse_json
from jevfold.formats.recognition import view_of
from jevfold.formats.sessions import is_opencode_export
from jevfold.replay.text import Block, Message, all_blocks, blocks, text_of

_SUFFIXES = tuple(map("".join, product((".jsonl", ".json"), ("", ".xz", ".gz", ".zst"))))
_Row = dict[str, Any]

Source = Path | LocalConversation
"""A file, or a conversation that an agent keeps in a database."""


class Summary(NamedTuple):
    """What Claude Code's built-in compaction left in place of a stretch."""

    text: str
    preserved: str
    """The newest messages, which recent versions keep word for word."""
    trigger: str
    context_tokens: int | None
    """The client's own count before it, with system prompt and tool schemas."""
    seconds: float | None
    is_timed: bool
    """The client recorded the duration. Otherwise it is the wait since the last message."""


@dataclass(frozen=True)
class Stretch:
    """A conversation from its start or one compaction to its end or the next."""

    path: Path
    owner: str
    messages: list[Message]
    summary: Summary | None = None
    """The built-in summary that it opens with."""
    trigger: str = ""
    """Why Claude Code compacted just before it: "manual" or "auto"."""


def read_stretches(*paths: Path) -> Iterator[Stretch]:
    """Every stretch of the given files, and of the conversations anywhere under the folders."""
    for path in transcripts(*paths):
        try:
            yield from stretches_in(path)
        except InputError:
            if path in paths:
                raise


def transcripts(*paths: Path) -> list[Path]:
    """Each file once, under the first of its names."""
    found: dict[Path, Path] = {}
    for path in paths:
        within = (p for p in path.rglob("*") if p.name.endswith(_SUFFIXES) and p.is_file())
        for file in sorted(within) if path.is_dir() else [path]:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def path_of(source: Source) -> Path:
    """What to call it in a report."""
    return source if isinstance(source, Path) else source.path / source.id


def stretches_in(source: Source) -> list[Stretch]:
    """The main conversation of a file in any format, split wherever its host compacted it."""
    return stretches_and_rows(source)[0]


def stretches_and_rows(source: Source) -> tuple[list[Stretch], list[_Row]]:
    path = path_of(source)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is no regular file, and it would have to be read twice")
    data = files.read_bytes(source) if isinstance(source, Path) else source.read()
    with naming(path):
        rows = _rows(data)
        owner = _owner(path, rows)
        read = _of_claude_code(rows) if is_transcript(rows) else _of_others(data)
        found = [
            Stretch(path, owner, _well_formed(messages), summary, trigger)
            for messages, summary, trigger in read
        ]
        for stretch in found:  # refuse now what the engine would refuse at a cut
            view_of(stretch.messages)
    return [stretch for stretch in found if stretch.messages], rows


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn whatever is wrong in a file's records into an error that names the file."""
    try:
        yield
    except (InputError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as e:
        raise InputError(f"{path}: a message is malformed ({e!r})") from e


def _rows(data: bytes) -> list[_Row]:
    """The records of a log. A list of messages or a request body has none."""
    parsed = parse_json(data)
    if isinstance(parsed, dict) and is_opencode_export(parsed):
        return [parsed]
    rows = parsed.records if isinstance(parsed, JsonLines) else parsed
    is_list = isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
    return [row for row in rows if "role" not in row] if is_list else []


def _owner(path: Path, rows: list[_Row]) -> str:
    """Whose work this is: `owner` in a file named `owner__repo__id`, else the project's folder."""
    if len(parts := path.name.split("__")) >= 3:
        return parts[0]
    if rows and rows[0].get("type") == "session_meta":  # Codex files its rollouts by date
        return str(rows[0]["payload"].get("cwd"))
    if rows and is_opencode_export(rows[0]):
        return str(rows[0]["info"].get("directory"))
    return path.resolve().parent.name


def _of_others(data: bytes) -> Iterator[tuple[list[Message], None, str]]:
    for document in files.stretches(data):
        messages = files.convert(document, "anthropic").view.apply(Edits())
        spoken = (m for m in messages if m["role"] in ("user", "assistant"))
        yield [{"role": m["role"], "content": blocks(m)} for m in spoken], None, ""


def _of_claude_code(rows: list[_Row]) -> Iterator[tuple[list[Message], Summary | None, str]]:
    spoken: list[_Row] = []
    by_id: dict[str, _Row] = {}
    boundary: _Row = {}
    previous: _Row = {}
    for row in [*rows, {"subtype": "compact_boundary"}]:
        if row.get("isSidechain") or row.get("uuid") in by_id:
            continue
        if row.get("uuid"):
            by_id[row["uuid"]] = row
        if row.get("subtype") == "compact_boundary":
            summary = _summary(previous, boundary, spoken[0], by_id) if spoken else None
            yield _in_request_order(spoken), summary, _trigger(boundary)
            boundary, previous, spoken = row, spoken[-1] if spoken else {}, []
        elif _is_spoken(row):
            spoken.append(row)


def _is_spoken(row: _Row) -> bool:
    return row.get("type") in ("user", "assistant") and isinstance(row.get("message"), dict)


def _summary(previous: _Row, boundary: _Row, first: _Row, by_id: dict[str, _Row]) -> Summary | None:
    if not (previous and first.get("isCompactSummary")):
        return None
    facts = boundary.get("compactMetadata") or {}
    ids = (facts.get("preservedMessages") or {}).get("uuids") or []
    preserved = [by_id[id]["message"] for id in ids if _is_spoken(by_id.get(id, {}))]
    is_timed = isinstance(facts.get("durationMs"), int | float)
    seconds = facts["durationMs"] / 1000 if is_timed else None
    if not is_timed and facts.get("trigger") == "auto":  # before a manual one, a person paused
        seconds = _seconds_between(previous, boundary)
    return Summary(
        "\n".join(map(text_of, blocks(first["message"]))),
        "\n".join(map(text_of, all_blocks(preserved))),
        _trigger(boundary),
        facts["preTokens"] if isinstance(facts.get("preTokens"), int) else None,
        seconds,
        is_timed,
    )


def _trigger(boundary: _Row) -> str:
    return str((boundary.get("compactMetadata") or {}).get("trigger", ""))


def _seconds_between(earlier: _Row, later: _Row) -> float | None:
    try:
        start, end = (datetime.fromisoformat(row["timestamp"]) for row in (earlier, later))
        return (end - start).total_seconds() if end > start else None
    except (KeyError, TypeError, ValueError):
        return None


def _in_request_order(rows: Iterable[_Row]) -> list[Message]:
    """A response is logged block by block, and early results can land between its blocks."""
    messages: list[Message] = []
    exchanges: dict[object, tuple[list[Block], list[Block]]] = {}
    awaited: dict[str, list[Block]] = {}
    for at, row in enumerate(rows):
        content = blocks(row["message"])
        if row["type"] == "assistant":
            key = row["message"].get("id") or at
            if key not in exchanges:
                exchanges[key] = ([], [])
                messages.append({"role": "assistant", "content": exchanges[key][0]})
                messages.append({"role": "user", "content": exchanges[key][1]})
            response, results = exchanges[key]
            response += content
            awaited |= {b["id"]: results for b in content if b["type"] == "tool_use"}
            continue
        for block in content:
            if block["type"] != "tool_result":
                messages.append({"role": "user", "content": [block]})
            elif block["tool_use_id"] in awaited:
                awaited.pop(block["tool_use_id"]).append(block)
    return messages


def _well_formed(messages: list[Message]) -> list[Message]:
    """Leave out thinking, media and unpaired calls, and join neighbours of one role."""
    every = all_blocks(messages)
    paired = {b["id"] for b in every if b["type"] == "tool_use"} & {
        b["tool_use_id"] for b in every if b["type"] == "tool_result"
    }
    joined: list[Message] = []
    for message in messages:
        kept = [
            {**b, "content": text_of(b)} if b["type"] == "tool_result" else b
            for b in message["content"]
            if b.get("text", "").strip() or b.get("tool_use_id", b.get("id")) in paired
        ]
        if kept and joined and joined[-1]["role"] == message["role"]:
            joined[-1]["content"] += kept
        elif kept:
            joined.append({"role": message["role"], "content": kept})
    if joined and joined[0]["role"] != "user":
        joined.insert(0, {"role": "user", "content": [{"type": "text", "text": "Continue."}]})
    return joined
