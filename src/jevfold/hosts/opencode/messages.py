"""Read OpenCode's messages as Anthropic's, and write edited ones back.

Stored plans are keyed by what is read here. So it must not hold what a fork renews, such as the ids
of messages, nor what OpenCode changes later, such as the mark on a result that it has pruned.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from jevfold.core.providers import UNSIGNED
from jevfold.formats.anthropic_blocks import (
    Block,
    call_block,
    media_block,
    result_block,
    text_block,
    thinking_block,
)

Message = Mapping[str, Any]

_OPENING, _CLOSING = "<system-reminder>", "</system-reminder>"
_RIDER = f"\n\n{_OPENING}\nInstructions from: "
_INTERRUPTED = "[Tool execution was interrupted]"
_GO_ON = f"{_OPENING}\nOld tool output has been folded. Continue with the task.\n{_CLOSING}"


def in_context(messages: Sequence[Message]) -> list[int]:
    """The indexes of the messages that OpenCode sends: from its newest real summary on.

    The reply that jevfold puts in place of a summary is left out.
    """
    asking = {m["info"]["id"]: at for at, m in enumerate(messages) if _compaction_in(m)}
    places = list(range(len(messages)))
    summaries = (
        (info["time"]["created"], at, asking[info["parentID"]])
        for at, info in enumerate(message["info"] for message in messages)
        if _is_summary(info) and info["parentID"] in asking and info.get("finish")
    )
    # By time, because a request has the newest first, and its verbatim tail may hold an older one.
    if newest := max(summaries, default=None):
        _, end, start = newest
        first = _compaction_in(messages[start]).get("tail_start_id")
        tail = next((at for at in range(start) if messages[at]["info"]["id"] == first), start)
        places = [*places[start : end + 1], *places[tail:start], *places[end + 1 :]]
    return [at for at in places if _is_sent(messages[at], asking)]


def _compaction_in(message: Message) -> Message:
    return next((part for part in message["parts"] if part["type"] == "compaction"), {})


def _is_summary(info: Message) -> bool:
    return info.get("summary") is True and not info.get("error")


def _is_sent(message: Message, asking: Mapping[str, int]) -> bool:
    info = message["info"]
    if info.get("summary") is True:
        return _is_summary(info) and info["parentID"] in asking
    if error := info.get("error"):
        has_said = any(p["type"] not in ("step-start", "reasoning") for p in message["parts"])
        return error["name"] == "MessageAbortedError" and has_said
    return any(not part.get("ignored") for part in message["parts"])


def read(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Each message has the `place` of its source, and each block the number of its `part`."""
    history: list[dict[str, Any]] = []
    prompts: set[str] = set()
    for place, message in enumerate(messages):
        role, parts = message["info"]["role"], message["parts"]
        # After an overflow OpenCode repeats the prompt, though the work on it is still in view.
        stamps = {part["metadata"]["jevfold"]["prompt"] for part in parts if _is_stamped(part)}
        is_repeated, prompts = bool(stamps & prompts), prompts | stamps
        steps = [([text_block(_GO_ON)], [])] if is_repeated else _steps(role, parts)
        for said, answered in steps:
            pair = ((role, said), ("user", answered))
            history += (
                {"role": r, "content": blocks, "place": place} for r, blocks in pair if blocks
            )
    return history


def _is_stamped(part: Message) -> bool:
    return "jevfold" in (part.get("metadata") or {})


def _is_reminder(part: Message) -> bool:
    """OpenCode adds these to the newest prompt alone, as in plan mode, so they come and go."""
    return bool(part.get("synthetic")) and part.get("text", "").lstrip().startswith(_OPENING)


def _steps(role: str, parts: Sequence[Message]) -> Iterator[tuple[list[Block], list[Block]]]:
    """What was said in each step, and what answered it."""
    said: list[Block] = []
    results: list[Block] = []
    riders: list[Block] = []
    for number, part in enumerate([*parts, {"type": "step-start"}]):
        tag = {"part": number}
        if part["type"] == "step-start":
            yield said, results + riders
            said, results, riders = [], [], []
        elif part["type"] == "tool" and not (part.get("metadata") or {}).get("providerExecuted"):
            said.append(call_block(part["callID"], part["tool"], part["state"]["input"]) | tag)
            result, rider = _result(part)
            results.append(result | tag)
            riders += [text_block(rider) | {"rider": part["callID"]}] if rider else []
        elif block := _block(role, part):
            said.append(block | tag)


def _block(role: str, part: Message) -> Block | None:
    kind = part["type"]
    if kind == "text" and role == "assistant":
        return text_block(part["text"])
    if kind == "text" and part["text"] and not part.get("ignored") and not _is_reminder(part):
        is_hosts = part.get("synthetic")
        return text_block(f"{_OPENING}\n{part['text']}\n{_CLOSING}" if is_hosts else part["text"])
    if kind == "reasoning":
        is_signed = bool(_providers_with(part, "signature", "redactedData"))
        return thinking_block(part["text"], "" if is_signed else None)
    if kind == "file" and part["mime"] not in ("text/plain", "application/x-directory"):
        return _media(part)
    if kind in ("compaction", "subtask", "tool"):
        return {"type": "fixed", "text": str(part.get("state", {}).get("output", ""))}
    return None


def _media(file: Message) -> Block:
    kind = "image" if file["mime"].startswith("image/") else "document"
    return media_block(kind, file["mime"], file["url"].partition(",")[2])


def _result(part: Message) -> tuple[Block, str]:
    """A file's nested AGENTS.md rides on the result that read it, but must outlast that."""
    state, rider = part["state"], ""
    metadata = state.get("metadata") or {}
    text = state.get("output", metadata.get("output") if metadata.get("interrupted") else None)
    text = state.get("error", _INTERRUPTED) if text is None else text
    if metadata.get("loaded") and (at := text.find(_RIDER)) >= 0:
        text, rider = text[:at], text[at:].lstrip()
    media = [_media(file) | {"file": n} for n, file in enumerate(state.get("attachments") or ())]
    failed = state["status"] != "completed" or bool(metadata.get("exit"))
    return result_block(part["callID"], [text_block(text), *media], failed), rider


def rows_for(
    sent: Sequence[Message], history: Sequence[Message], messages: Sequence[Message]
) -> list[dict[str, Any]]:
    """The messages to send. A row has a `role`, the `place` of its source, and `parts`.

    A number among the parts stands for that part of the source, unchanged.
    """
    was_read = {_key(message, block): block for message in history for block in message["content"]}
    same = {_key(m, b) for m in sent for b in m["content"] if was_read.get(_key(m, b)) == b}
    with_riders = {key[2] for key in was_read.keys() - same if key[1] == "rider"}
    rows: list[dict[str, Any]] = []
    whole: set[str] = set()
    place = 0
    for at, message in enumerate(sent):
        place = message.get("place", place)
        own, parts = messages[place]["parts"], list[Any]()
        for block in message["content"]:
            is_same = _key(message, block) in same
            if block["type"] == "tool_use":
                result, answer = _result_of(block, sent[at + 1 :])
                is_same &= _key(answer, result) in same and block["id"] not in with_riders
                whole.update([block["id"]] * is_same)
                parts.append(block["part"] if is_same else _tool_part(block, result, own))
            elif block["type"] != "tool_result" and block.get("rider") not in whole:
                is_own = is_same and "part" in block
                parts.append(block["part"] if is_own else text_block(block["text"]))
        if message["role"] == "user" == messages[place]["info"]["role"] and "place" in message:
            parts += [number for number, part in enumerate(own) if _is_reminder(part)]
        rows += [{"role": message["role"], "place": place, "parts": parts}] if parts else []
    return rows


def _key(message: Message, block: Block) -> tuple[Any, ...]:
    if "rider" in block:
        return message.get("place"), "rider", block["rider"]
    return message.get("place"), block["type"], block.get("part")


def _result_of(call: Block, later: Sequence[Message]) -> tuple[Block, Message]:
    answers = takewhile(lambda message: message["role"] == "user", later)
    return next((b, m) for m in answers for b in m["content"] if b.get("tool_use_id") == call["id"])


def _tool_part(call: Block, result: Block, own: Sequence[Message]) -> dict[str, Any]:
    """A shortened call, or a log."""
    old = own[call["part"]] if "part" in call else {"state": {}}
    content = result["content"]
    blocks = [text_block(content)] if isinstance(content, str) else content
    text = "\n".join(block["text"] for block in blocks if block["type"] == "text")
    state = {"input": call["input"], "time": {}, "metadata": {}}
    if old["state"].get("status") == "error":
        state |= {"status": "error", "error": text}
    else:
        files = [old["state"]["attachments"][b["file"]] for b in blocks if b["type"] != "text"]
        state |= {"status": "completed", "output": text, "attachments": files}
    signed = (name for part in own for name in _providers_with(part, "thoughtSignature"))
    metadata = old.get("metadata") or {name: {"thoughtSignature": UNSIGNED} for name in signed}
    part = {"type": "tool", "tool": call["name"], "callID": call["id"], "state": state}
    return part | ({"metadata": metadata} if metadata else {})


def _providers_with(part: Message, *fields: str) -> list[str]:
    """A part's metadata has a table of fields for each provider."""
    tables = (part.get("metadata") or {}).items()
    return [name for name, table in tables if isinstance(table, dict) and table.keys() & fields]


def shortened_calls(rows: Sequence[Message], messages: Sequence[Message]) -> list[str]:
    """The ids of the calls that these rows do not show whole."""
    whole = {(row["place"], n) for row in rows for n in row["parts"] if isinstance(n, int)}
    return [
        part["callID"]
        for place, message in enumerate(messages)
        for number, part in enumerate(message["parts"])
        if part["type"] == "tool" and (place, number) not in whole
    ]
