"""Codex rollouts: a log of Responses items and events, replayed as Codex does on resume."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.view import Voice
from jevfold.formats import codex_kept
from jevfold.formats.openai.responses import CALLS, OUTPUTS, answered_by, type_of
from jevfold.formats.openai.tools import FAILED
from jevfold.formats.repairs import NO_RESULT, ORPHANS, TRAILING_THINKING, UNANSWERED

Record = dict[str, Any]

FOLDERS = ("sessions", "archived_sessions")
_THREAD = re.compile(r"[\w-]+")
_RECORDS = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_OLDEST_HEAD = {"id", "timestamp", "instructions"}
_SEARCHED_RECORDS = 20
_ANSWERED_AS_FUNCTIONS = ("function_call", "local_shell_call")
_NEVER_SENT = ("ghost_snapshot",)


def is_rollout(records: Sequence[Record]) -> bool:
    if records and records[0].keys() >= _OLDEST_HEAD:
        return True
    return any("payload" in r and r.get("type") in _RECORDS for r in records[:_SEARCHED_RECORDS])


def session_of(records: Sequence[Record]) -> str | None:
    """The first id, because a forked session goes on with its parent's records."""
    metas = (_payload(r) for r in records if r.get("type") == "session_meta")
    id = next(metas, records[0]).get("id")
    return id if isinstance(id, str) and id else None


class Base(NamedTuple):
    """The parent of a fork, and how many bytes of its rollout the fork continues."""

    thread: str
    end: int | None


def base_of(records: Sequence[Record]) -> Base | None:
    """That of the oldest rollout among the records, if it has not been put before them yet."""
    metas = (_payload(record) for record in records if record.get("type") == "session_meta")
    base = next((meta["history_base"] for meta in metas if meta.get("history_base")), None)
    if not isinstance(base, dict) or not _THREAD.fullmatch(str(base.get("thread_id"))):
        return None
    end = base.get("end_byte_offset")
    return Base(base["thread_id"], end if isinstance(end, int) else None)


def continued(parent: Sequence[Record], fork: Sequence[Record]) -> list[Record]:
    """One rollout, under the fork's id."""
    metas = [record for record in fork if record.get("type") == "session_meta"]
    own = [meta | {"payload": _payload(meta) | {"history_base": None}} for meta in metas]
    return [*own, *parent, *(record for record in fork if record.get("type") != "session_meta")]


def stretches(records: Sequence[Record]) -> Iterator[list[Record]]:
    """The model's history just before each compaction, and at the end."""
    return map(codex_kept.unpacked, stored_histories(records))


def stored_histories(records: Sequence[Record]) -> Iterator[list[Record]]:
    """The same as Codex holds it, with jevfold's own compaction item."""
    history = _History()
    for record in records:
        type, payload = record.get("type"), _payload(record)
        if type == "compacted":
            yield history.items
            history = history.compacted(payload)
        elif type == "event_msg" and payload.get("type") == "thread_rolled_back":
            history.roll_back(payload.get("num_turns"))
        elif type == "response_item":
            history.add(payload)
        elif type and "payload" not in record:  # the oldest rollouts hold bare items
            history.add(record)
    yield history.items


def repaired(items: Sequence[Record], repairs: Counter[str]) -> list[Record]:
    """With an output for each call, a call for each output, and an answer after all reasoning."""
    answered = {answered_by(item) for item in items if type_of(item) in OUTPUTS}
    called: set[str | None] = set()
    kept: list[Record] = []
    for item in items:
        type = type_of(item)
        if type in OUTPUTS and answered_by(item) not in called:
            repairs[ORPHANS] += 1
            continue
        if type in OUTPUTS or item.get("role") not in (None, "assistant"):
            _drop_trailing_reasoning(kept, repairs)
        kept.append(item)
        if type in CALLS and (id := answered_by(item)):
            called.add(id)
            if id not in answered:
                repairs[UNANSWERED] += 1
                kept.append(_stand_in(type, id))
    _drop_trailing_reasoning(kept, repairs)
    return kept


def _payload(record: Record) -> Record:
    payload = record.get("payload")
    return payload if isinstance(payload, dict) else {}


class _History:
    def __init__(self) -> None:
        self.items: list[Record] = []
        self._prompts: list[int] = []

    def add(self, item: object) -> None:
        if isinstance(item, dict) and item and item.get("type") not in _NEVER_SENT:
            if _is_prompt(item):
                self._prompts.append(len(self.items))
            self.items.append(item)

    def roll_back(self, turns: object) -> None:
        if isinstance(turns, int) and turns > 0 and self._prompts:
            del self.items[self._prompts[-turns:][0] :]
            del self._prompts[-turns:]

    def compacted(self, payload: Record) -> "_History":
        """Older versions log only the summary, which follows what the user typed."""
        after, replacement = _History(), payload.get("replacement_history")
        if isinstance(replacement, list):
            for item in replacement:
                after.add(item)
            return after
        summary = [{"type": "input_text", "text": str(payload.get("message") or "")}]
        after.items = [self.items[at] for at in self._prompts]
        after._prompts = list(range(len(after.items)))
        after.items.append({"type": "message", "role": "user", "content": summary})
        return after


def _is_prompt(item: Record) -> bool:
    content = item.get("content")
    if item.get("role") != "user" or not isinstance(content, list):
        return False
    texts = (str(block.get("text", "")) for block in content if isinstance(block, dict))
    return any(voice_of_user_text(text) is Voice.TYPED for text in texts)


def _drop_trailing_reasoning(kept: list[Record], repairs: Counter[str]) -> None:
    while kept and type_of(kept[-1]) == "reasoning":
        repairs[TRAILING_THINKING] += 1
        kept.pop()


def _stand_in(call_type: str, id: str) -> Record:
    type = "function_call" if call_type in _ANSWERED_AS_FUNCTIONS else call_type
    output: Record = {"type": f"{type}_output", "call_id": id, "output": NO_RESULT + FAILED}
    if type == "shell_call":
        output["output"] = [{"stdout": "", "stderr": NO_RESULT, "outcome": {"type": "timeout"}}]
    return output | {"status": "failed"} if type == "apply_patch_call" else output
