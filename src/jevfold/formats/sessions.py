"""Read pi's session files and OpenCode's exports as the Anthropic messages that they would send.

Thinking is left out, because it is signed for a request that these messages only resemble.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from jevfold.formats.anthropic_blocks import call_block, media_block, result_block, text_block
from jevfold.formats.repairs import NO_RESULT

Record = dict[str, Any]
Stretches = list[list[Record]]
"""The history before each of the agent's own compactions, and at the end."""

_SUMMARY = "This session is being continued from a previous conversation. Its summary:\n{}"
_NO_SUMMARY = "There is no summary."  # how jevfold's own compaction begins in pi
_FOLDED_NOT_CLEARED = 1  # jevfold's mark on a result in OpenCode, whose own is a time
_CLEARED = "[Old tool result content cleared]"


def is_pi_session(records: Sequence[Record]) -> bool:
    return bool(records) and records[0].get("type") == "session" and "cwd" in records[0]


def is_opencode_export(value: Mapping[str, Any]) -> bool:
    messages = value.get("messages")
    first = messages[0] if isinstance(messages, list) and messages else None
    return "info" in value and isinstance(first, dict) and first.keys() >= {"info", "parts"}


def pi_stretches(records: Sequence[Record]) -> Stretches:
    entries = _live_entries(records)
    stretches: Stretches = []
    live: list[Record] = []
    summary = None
    for entry in entries:
        if entry.get("type") == "compaction":
            earlier, summary = summary, entry["summary"]
            if entry.get("fromHook") and (summary == earlier or summary.startswith(_NO_SUMMARY)):
                continue
            stretches.append(_pi_messages(live))
            index = entry.get("firstKeptEntryIndex")  # the oldest files have no ids
            first = records[index] if isinstance(index, int) and index < len(records) else None
            id = entry.get("firstKeptEntryId")
            kept = (at for at, e in enumerate(live) if e is first or (id and e.get("id") == id))
            live = [entry, *(e for e in live[next(kept, len(live)) :] if e["type"] != "compaction")]
        else:
            live.append(entry)
    return [*stretches, _pi_messages(live)]


def pi_edited(records: Sequence[Record]) -> list[Record]:
    """As the model sees it: with the edits that pi, or jevfold within it, made to its entries."""
    entries = _live_entries(records)
    edits = {e["targetId"]: e["replacement"] for e in entries if e.get("type") == "context_edit"}

    def edited(entry: Record) -> Record:
        if entry.get("id") not in edits:
            return entry
        if (new := edits[entry["id"]]) is None:
            return entry | {"type": "omitted", "message": None}
        return entry | ({"message": entry["message"] | new} if "message" in entry else new)

    return list(map(edited, records))


def _live_entries(records: Sequence[Record]) -> list[Record]:
    """The path from the newest entry up through its parents."""
    if "parentId" not in records[-1]:
        return list(records[1:])
    waiting, path = {record.get("id"): record for record in records[1:]}, []
    id = records[-1].get("id")
    while entry := waiting.pop(id, None):
        path.append(entry)
        id = entry.get("parentId")
    return path[::-1]


def _pi_messages(entries: list[Record]) -> list[Record]:
    return [m for entry in entries for m in of_pi_entry(entry) if m["content"]]


def of_pi_entry(entry: Record) -> Iterator[Record]:
    message = entry.get("message") or entry
    role, content = message.get("role") or entry.get("type"), message.get("content") or []
    blocks = [text_block(content)] if isinstance(content, str) else [*_pi_blocks(content)]
    if role in ("compaction", "branch_summary"):
        yield {"role": "user", "content": [text_block(_SUMMARY.format(entry["summary"]))]}
    elif role == "assistant" and message.get("stopReason") not in ("aborted", "error"):
        yield {"role": "assistant", "content": blocks}
    elif role in ("user", "custom", "custom_message"):
        yield {"role": "user", "content": blocks}
    elif role == "toolResult":
        result = result_block(message["toolCallId"], blocks, bool(message.get("isError")))
        yield {"role": "user", "content": [result]}
    elif role == "bashExecution" and not message.get("excludeFromContext"):
        ran = f"<bash-stdout>$ {message['command']}\n{message.get('output', '')}</bash-stdout>"
        yield {"role": "user", "content": [text_block(ran)]}


def _pi_blocks(content: list[Record]) -> Iterator[Record]:
    for block in content:
        if block["type"] == "text" and block["text"].strip():
            yield text_block(block["text"])
        elif block["type"] == "toolCall":
            yield call_block(block["id"], block["name"], block.get("arguments") or {})
        elif block["type"] == "image":
            yield media_block("image", block["mimeType"], block["data"])


def opencode_stretches(export: Mapping[str, Any]) -> Stretches:
    stretches: list[list[Record]] = [[]]
    undone = (export["info"].get("revert") or {}).get("messageID")
    for message in export["messages"]:
        info, live = message["info"], stretches[-1]
        if undone and info.get("id") == undone:
            break
        if info.get("summary") is not True:
            live.append(message)
        elif (asked := _compaction_asked(live, info.get("parentID"))) and not info.get("error"):
            ids, first = [m["info"].get("id") for m in live], asked.get("tail_start_id", "")
            tail = live[ids.index(first) :] if first in ids else []
            stretches.append([message, *(m for m in tail if m["info"].get("summary") is not True)])
    return list(map(_opencode_messages, stretches))


def _compaction_asked(messages: list[Record], id: str | None) -> Record | None:
    """None where jevfold compacted: it takes the request away, and its reply is no summary."""
    parts = (part for m in messages if m["info"].get("id") == id for part in m["parts"])
    return next((part for part in parts if part["type"] == "compaction"), None)


def _opencode_messages(saved: list[Record]) -> list[Record]:
    messages: list[Record] = []
    for info, parts in ((message["info"], message["parts"]) for message in saved):
        if info.get("summary") is True:
            summary = "\n".join(part["text"] for part in parts if part["type"] == "text")
            messages.append({"role": "user", "content": [text_block(_SUMMARY.format(summary))]})
        else:
            messages += (m for m in of_opencode_message(info["role"], parts) if m["content"])
    return messages


def of_opencode_message(role: str, parts: list[Record]) -> Iterator[Record]:
    """One message holds every step of a reply, and each call holds its own result."""
    said: list[Record] = []
    results: list[Record] = []
    for part in [*parts, {"type": "step-start"}]:
        if part["type"] == "step-start":
            yield from ({"role": role, "content": said}, {"role": "user", "content": results})
            said, results = [], []
        elif part["type"] == "text" and part["text"].strip() and not part.get("ignored"):
            is_hosts = part.get("synthetic") and not part["text"].startswith("<system-reminder>")
            said.append(
                text_block(
                    f"<system-reminder>\n{part['text']}\n</system-reminder>"
                    if is_hosts
                    else part["text"]
                )
            )
        elif part["type"] == "file" and part["url"].startswith("data:image/"):
            said.append(media_block("image", part["mime"], part["url"].partition(",")[2]))
        elif part["type"] == "tool":
            state = part["state"]
            output = state.get("output", state.get("error") or NO_RESULT)
            pruned = (state.get("time") or {}).get("compacted")
            is_cleared = pruned and pruned != _FOLDED_NOT_CLEARED
            failed = state["status"] != "completed" or (state.get("metadata") or {}).get("exit")
            said.append(call_block(part["callID"], part["tool"], state.get("input") or {}))
            results.append(
                result_block(part["callID"], _CLEARED if is_cleared else output, bool(failed))
            )
