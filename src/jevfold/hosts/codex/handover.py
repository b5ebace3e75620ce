"""Before uninstalling, make each conversation one that Codex can go on with alone.

A rollout may hold our compaction item, which the API cannot read, or more history than a window
takes, which the proxy had folded. So it gets one more compaction, to what the proxy would
send. The records before it stay as they are.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from jevfold import files
from jevfold.archive import own_archive
from jevfold.conversations.codex import rollouts
from jevfold.errors import JevfoldError
from jevfold.formats import codex, codex_kept
from jevfold.formats.codex import Record
from jevfold.hosts.codex.history import compactor, unpacked
from jevfold.settings.home import codex_folder


def open_threads() -> list[str]:
    """Those that a running Codex may write to."""
    locks = (codex_folder() / "thread-writer-locks").glob("[!.]*.lock")
    return [lock.stem for lock in locks if _is_locked(lock)]


def hand_over() -> Iterator[str]:
    """Yields what went wrong with each rollout that could not be handed over."""
    for folder in codex.FOLDERS:
        for thread, path in rollouts(codex_folder() / folder).items():
            try:
                _hand_over(thread, path)
            except (JevfoldError, OSError) as error:
                yield str(error)


def _hand_over(thread: str, path: Path) -> None:
    is_archived = False
    with suppress(JevfoldError):
        is_archived = own_archive(read_only=True).holds(thread)
    data = files.read_bytes(path)
    if not (is_archived or codex_kept.PREFIX.encode() in data or b'"history_base":{' in data):
        return
    records = files.records_of(path)
    *_, stored = codex.stored_histories(records)
    history = unpacked(stored, thread)
    if is_archived:
        with suppress(JevfoldError):  # unfolded, it may still fit
            history = compactor().prepare(history, thread)
    if history != stored:
        added = b"".join(_compaction_to(history, records))
        # Codex reads a plain rollout in preference to a packed one.
        plain = path.with_name(path.name.removesuffix(".zst"))
        files.write(plain, data + b"\n" * (not data.endswith(b"\n")) + added, private=False)
        if plain != path:
            path.unlink()


def _compaction_to(history: list[Record], records: list[Record]) -> Iterator[bytes]:
    """Codex's own is followed by what the model has been told, or it would all be told again."""
    payload = {"message": "", "replacement_history": list(map(_in_blocks, history))}
    states = [record for record in records if record.get("type") == "world_state"]
    start = max((at for at, state in enumerate(states) if state["payload"].get("full")), default=0)
    contexts = [record for record in records if record.get("type") == "turn_context"]
    added = [{"type": "compacted", "payload": payload}, *states[start:], *contexts[-1:]]
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    last = max(record.get("ordinal", -1) for record in records)
    for ordinal, record in enumerate(added, last + 1):
        stamp = {"timestamp": now} | ({"ordinal": ordinal} if last >= 0 else {})
        yield json.dumps(stamp | record | stamp, separators=(",", ":")).encode() + b"\n"


def _in_blocks(item: Record) -> Record:
    """The API takes a message's text as a string, but Codex would skip the whole record for it."""
    if not isinstance(text := item.get("content"), str):
        return item
    type = "output_text" if item.get("role") == "assistant" else "input_text"
    return item | {"content": [{"type": type, "text": text}]}


def _is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            if sys.platform == "win32":  # where a lock forbids reading
                file.read(1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return True
    except FileNotFoundError:
        pass
    return False
