"""The process behind the shim. It answers each line of JSON with one, until its input ends."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jevfold.archive import SqliteArchive, own_archive
from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.view import Call, Part, Result, Text, Voice
from jevfold.errors import JevfoldError, UsageError
from jevfold.hosts.claude_code.settings import in_force
from jevfold.recalling import recall_media, recall_page
from jevfold.session import auto_recall, guard

PROTOCOL = 1

Request = Mapping[str, Any]
Answer = dict[str, Any]


def serve(lines: Iterable[bytes], write: Callable[[bytes], None]) -> None:
    for line in lines:
        request = json.loads(line)
        answer = without_surrogates(_answer(request)) | {"id": request["id"]}
        write(json.dumps(answer).encode() + b"\n")
        if answer.get("outcome") == "folded":  # while the client stores the new rows
            with suppress(JevfoldError):  # the next search tries again, and reports
                own_archive().index(request["conversation"])


def _answer(request: Request) -> Answer:
    try:
        if request["protocol"] != PROTOCOL:
            raise UsageError("the plugin and the package differ in version; run `jevfold install`")
        return _OPERATIONS[request["op"]](request, own_archive(), request["conversation"])
    except JevfoldError as error:
        return {"error": str(error)}
    except Exception as error:  # the user is told, and the client carries on without us
        return {"error": f"{type(error).__name__}: {error}"}


def _settings(request: Request, archive: SqliteArchive, conversation: str) -> Answer:
    return vars(in_force(request).settings.plugin)


def _compact(request: Request, archive: SqliteArchive, conversation: str) -> Answer:
    from jevfold.hosts.claude_code.compaction import compact

    answer = compact(request, archive, conversation)
    if answer["outcome"] == "folded":
        _note_transcript(request, archive, conversation)
    return answer


def _preview(request: Request, archive: SqliteArchive, conversation: str) -> Answer:
    from jevfold.hosts.claude_code.compaction import preview

    return {"text": preview(request, archive, conversation)}


def _archive(request: Request, archive: SqliteArchive, conversation: str) -> Answer:
    from jevfold.hosts.claude_code.compaction import archive_whole

    archive_whole(request, archive, conversation)
    _note_transcript(request, archive, conversation)
    archive.index(conversation)
    return {}


def _open(request: Request, archive: SqliteArchive, conversation: str) -> Answer:
    if request.get("earlier") not in (None, conversation):
        archive.continue_from(conversation, request["earlier"])
    is_archived = bool(archive.contents(conversation))
    if is_archived:
        _note_transcript(request, archive, conversation)
        archive.index(conversation)  # or the next prompt would wait for it
    return {"isArchived": is_archived}


def _note_transcript(request: Request, archive: SqliteArchive, conversation: str) -> None:
    """Keep the originals as long as the transcript."""
    if request["transcriptPath"]:
        archive.note_transcript(conversation, request["transcriptPath"], request["project"])


def _recall(request: Request, archive: SqliteArchive, conversation: str) -> Answer:
    query = request.get("query", "")
    media = recall_media(archive, conversation, query) or {}
    text = recall_page(archive, conversation, query, request.get("lines"))
    return {"text": text, "image": media if media.get("type") == "image" else None}


def _hint(request: Request, archive: SqliteArchive, conversation: str) -> Answer:
    text, offered = request["text"], set(request["offered"])
    if "call" in request:
        text = auto_recall.about_failure(text, request["input"])
    if "view" not in request:
        return {"needsView": bool(auto_recall.names_in(text, offered))}
    in_view = "\n".join(
        "\n".join(map(str, part.arguments.values())) if isinstance(part, Call) else part.text
        for part in _parts(request["view"], without_call=request.get("call"))
    )
    found = auto_recall.suggest(archive, conversation, text, in_view, offered)
    return {"text": found.text, "keys": found.keys} if found else {}


def _guard(request: Request, archive: SqliteArchive, conversation: str) -> Answer:
    call, folder = (request["tool"], request["input"]), Path(request["cwd"])
    if "view" not in request:
        refusal = guard.marker_refusal(archive, conversation, *call)
        needs_view = not refusal and bool(guard.overwritten_files(*call, folder))
        return {"refusal": refusal, "needsView": needs_view}
    parts: list[Part] = [*_parts(request["view"], without_call=request["call"])]
    return {"refusal": guard.overwrite_refusal(archive, conversation, *call, parts, folder)}


def _status(request: Request, archive: SqliteArchive, conversation: str) -> Answer:
    from importlib.metadata import version

    (settings, warning), usage = in_force(request), request["usage"]
    entries, early = archive.contents(conversation), settings.plugin.compact_at_percent
    size = f"{usage['tokens']:,} tokens" if usage.get("tokens") else "not measured yet"
    lines = [
        f"Version {version('jevfold')} is active. "
        f"Judge: {settings.judge}. Profile: {settings.profile}.",
        f"Context: {size}; the client compacts at {usage['threshold']:,}.",
        f"Archive: {len(entries):,} originals of this conversation "
        f"({sum(entry.bytes for entry in entries) / 1000:,.0f} KB), in {archive.path}",
        f"Automatic recall: {'on' if settings.plugin.auto_recall else 'off'}. "
        f"Early compaction: {f'at {early:g}%' if early else 'off'}.",
        warning,
    ]
    return {"text": "\n".join(filter(None, lines))}


def _parts(blocks: Iterable[Request], without_call: str | None) -> Iterator[Text | Call | Result]:
    """Enough of a view to tell what the model can see, without the estimator's slow import."""
    for block in blocks:
        if block["type"] == "text":
            yield Text(0, Voice.HOST, block["text"])
        elif block["type"] == "tool_use" and block["id"] != without_call:
            yield Call(0, block["id"], block["name"], block["input"])
        elif block["type"] == "tool_result":
            content = block.get("content") or ""
            if not isinstance(content, str):
                content = "\n".join(inner.get("text", "") for inner in content)
            yield Result(0, block["tool_use_id"], content, bool(block.get("is_error")))


_OPERATIONS: dict[str, Callable[[Request, SqliteArchive, str], Answer]] = {
    "settings": _settings,
    "compact": _compact,
    "preview": _preview,
    "archive": _archive,
    "open": _open,
    "recall": _recall,
    "hint": _hint,
    "guard": _guard,
    "status": _status,
}
