"""Anthropic Messages: read them into parts, and apply edits to the original objects."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.limits import MAX_BLOCKS, MAX_MESSAGES, check_depth, check_limit
from jevfold.core.promises import Promise, upholds
from jevfold.core.view import (
    Call,
    Edits,
    Log,
    Media,
    Opaque,
    Part,
    Result,
    ServerSummary,
    Text,
    Thinking,
    Voice,
)
from jevfold.errors import InputError
from jevfold.formats.fields import (
    CIPHERTEXT_CHARS_PER_TOKEN,
    as_mapping,
    cache_marks,
    extra_fields,
    is_from_program,
    objects_at,
)
from jevfold.formats.media import image_tokens, pdf_tokens

Block = Mapping[str, Any]

_ROLES = ("user", "assistant", "system")
_MEDIA = ("image", "document")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


class _Address(NamedTuple):
    message: int
    block: int
    inner: int | None = None
    """The place in a result's own list of blocks."""


@dataclass
class _Turn:
    role: str
    messages: list[int] = field(default_factory=list)
    anchored: bool = False
    takes_notes: bool = True
    last_result: _Address | None = None


class AnthropicView:
    """By a message's index, `voices` says who wrote it and `pinned` that it must not change."""

    def __init__(
        self,
        messages: Sequence[Any],
        voices: Mapping[int, Voice] | None = None,
        pinned: Collection[int] = (),
    ) -> None:
        check_limit(len(messages), MAX_MESSAGES, "messages")
        self._messages = messages
        self._blocks: list[list[Block]] = []
        self._turns: list[_Turn] = []
        self._addresses: list[_Address] = []
        self._block_count = 0
        self._has_citations = False
        self.parts: list[Part] = []
        self._fields = [self._add_message(at, message) for at, message in enumerate(messages)]
        check_depth(self._fields, "the conversation")
        self._mark_anchors()
        for number, turn in enumerate(self._turns):
            for at in turn.messages:
                for place in range(len(self._blocks[at])):
                    voice = voices.get(at) if voices else None
                    self._add_block(_Address(at, place), number, voice, at in pinned)

    def apply(self, edits: Edits) -> list[Any]:
        inserted, output = self.insertions(edits), []
        for at, message in enumerate(self.rewrite(edits)):
            output += [] if message is None else [message]
            output += inserted.get(at, ())
        return output

    def insertions(self, edits: Edits) -> dict[int, list[dict[str, Any]]]:
        """The messages of the inserted logs, by the index of the message that they follow."""
        inserted: dict[int, list[dict[str, Any]]] = defaultdict(list)
        for index, log in edits.inserted_logs(self.parts):
            if turn := self._turn_for_note(index):
                inserted[turn.messages[-1]] += [
                    {"role": "assistant", "content": [_log_call(log)]},
                    {"role": "user", "content": [_log_result(log)]},
                ]
        return inserted

    def extra_fields(self, edits: Edits) -> str:
        return extra_fields(self._fields[at] for at in self.losing_messages(edits))

    def losing_messages(self, edits: Edits) -> list[int]:
        return sorted({self._addresses[index].message for index in edits.removed})

    @upholds(Promise.VALID)
    def rewrite(self, edits: Edits) -> list[Any]:
        """One entry for each input message: itself, an edited copy, or None if nothing is left."""
        changed: dict[int, dict[int, Block | None]] = defaultdict(dict)
        texts: dict[tuple[int, int], dict[int | None, str]] = defaultdict(dict)
        for index, text in edits.texts.items():
            at, place, inner = self._addresses[index]
            texts[at, place][inner] = text
        for (at, place), by_inner in texts.items():
            changed[at][place] = _edited(self._blocks[at][place], by_inner)
        for index, arguments in edits.arguments.items():
            at, place, _ = self._addresses[index]
            changed[at][place] = {**self._blocks[at][place], "input": arguments}
        for index in edits.removed:
            at, place, _ = self._addresses[index]
            changed[at][place] = None
        for index, log in edits.logs_by_part(self.parts).items():
            at, place, _ = self._addresses[index]
            changed[at][place] = _logged(self._blocks[at][place], log)
        self._follow_documents(changed)
        notes: dict[int, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for index in sorted(edits.notes):
            if address := self._place_for_note(index):
                notes[address.message][address.block] += edits.notes[index]
        output = list(self._messages)
        for at in {*changed, *notes}:
            output[at] = self._rebuilt(at, changed[at], notes[at])
        return output

    def _follow_documents(self, changed: dict[int, dict[int, Block | None]]) -> None:
        """A citation counts the documents in the request, so it must follow those that stay."""
        if not self._has_citations:
            return
        indexes: dict[int, int | None] = {}
        staying = 0
        for at, blocks in enumerate(self._blocks):
            for place, block in enumerate(blocks):
                new = changed[at].get(place, block) if at in changed else block
                left = [id(document) for document in _documents(new or {})]
                for document in _documents(block):
                    indexes[len(indexes)] = staying if id(document) in left else None
                    staying += id(document) in left
                if new and (followed := _recited(new, indexes)) is not new:
                    changed[at][place] = followed

    def _add_message(self, at: int, message: Any) -> Block:
        where = f"message {at}"
        fields = as_mapping(message, where)
        role, content = fields.get("role"), fields.get("content")
        if role not in _ROLES:
            raise InputError(f"{where} has the role {role!r}; expected one of {', '.join(_ROLES)}")
        if isinstance(content, str):
            content = [{"type": "text", "text": content}]
        elif not isinstance(content, (list, tuple)):
            raise InputError(f"the content of {where} must be text or a list of blocks")
        self._block_count += len(content)
        check_limit(self._block_count, MAX_BLOCKS, "blocks or more")
        blocks = [as_mapping(block, f"a block of {where}") for block in content]
        self._blocks.append(blocks)
        if not self._turns or self._turns[-1].role != role:
            self._turns.append(_Turn(role))
        self._turns[-1].messages.append(at)
        return {**fields, "content": blocks}

    def _mark_anchors(self) -> None:
        """Find the turns that must keep their place, and those that can take a note.

        A system message needs the turns beside it. While a server's tool call is open, the API
        accepts only results from the user.
        """
        open_calls: set[str] = set()
        for number, turn in enumerate(self._turns):
            turn.takes_notes = turn.role == "user" and not open_calls
            for at in turn.messages if turn.role == "assistant" else ():
                for block in self._blocks[at]:
                    if block.get("type") in _SERVER_CALLS:
                        open_calls.add(str(block.get("id")))
                    elif "tool_use_id" in block:
                        open_calls.discard(str(block["tool_use_id"]))
            if turn.takes_notes is False and turn.role == "user":
                turn.anchored = True
                if any(
                    b.get("type") != "tool_result" for m in turn.messages for b in self._blocks[m]
                ):
                    open_calls.clear()  # the call was abandoned, and no longer binds anything
            if turn.role == "system":
                for neighbour in self._turns[max(0, number - 1) : number + 2]:
                    neighbour.anchored = True
        for turn in reversed(self._turns):  # no later turn could hold a note of their removal
            if turn.takes_notes:
                break
            turn.anchored = True

    def _add_block(self, address: _Address, number: int, voice: Voice | None, pinned: bool) -> None:
        block, turn = self._blocks[address.message][address.block], self._turns[number]
        kind, part = (block.get("type"), turn.role), None
        if kind == ("compaction", "assistant") and block.get("content"):
            self.parts.clear()
            self._addresses.clear()
            return self._add(address, ServerSummary(*_opaque(number, block)))
        self._has_citations |= kind == ("text", "assistant") and bool(block.get("citations"))
        if kind == ("tool_result", "user"):
            return self._add_result(address, number, pinned)
        if kind == ("text", "assistant"):
            text = _string(block, "text", address)
            part = Text(number, Voice.ASSISTANT, text, turn.anchored, pinned)
        elif kind == ("text", "user"):
            text = _string(block, "text", address)
            part = Text(number, voice or voice_of_user_text(text), text, turn.anchored, pinned)
        self._add(address, part or _other_part(block, address, number, turn, pinned))
        return None

    def _add_result(self, address: _Address, number: int, pinned: bool) -> None:
        block = self._blocks[address.message][address.block]
        call_id, content = _string(block, "tool_use_id", address), block.get("content") or ""
        self._turns[number].last_result = address
        failed = bool(block.get("is_error")) or block.get("status") == "failed"
        anchored = self._turns[number].anchored or block.get("status") == "running"
        if isinstance(content, str):
            return self._add(address, Result(number, call_id, content, failed, anchored, pinned))
        if not isinstance(content, list | tuple):
            raise InputError(f"a result in message {address.message} must be text or a list")
        inner = [as_mapping(item, f"a result in message {address.message}") for item in content]
        # Removing a block that we do not know, such as a loaded tool, could change behaviour.
        anchored |= any(item.get("type") not in ("text", *_MEDIA) for item in inner)
        if inner[0].get("type") != "text":
            self._add(address, Result(number, call_id, "", failed, anchored, pinned))
        for place, item in enumerate(inner):
            part: Part
            if item.get("type") == "text":
                text = _string(item, "text", address)
                part = Result(number, call_id, text, failed, anchored, pinned)
            elif item.get("type") in _MEDIA:
                part = Media(number, item["type"], item, _cost(item), call_id, anchored, pinned)
            else:
                part = _opaque(number, item)
            self._add(address._replace(inner=place), part)
        return None

    def _add(self, address: _Address, part: Part) -> None:
        self._addresses.append(address)
        self.parts.append(part)

    def _place_for_note(self, index: int) -> _Address | None:
        """The block that a note follows. In its turn, results must come first."""
        if (turn := self._turn_for_note(index)) is None:
            return None
        place = _Address(turn.messages[0], -1)
        if turn is self._turns[self.parts[index].turn]:
            place = self._addresses[index]._replace(inner=None)
        return max(place, turn.last_result or place, key=lambda address: address[:2])

    def _turn_for_note(self, index: int) -> _Turn | None:
        later = (self._turns[n] for n in range(self.parts[index].turn, len(self._turns)))
        return next((turn for turn in later if turn.takes_notes), None)

    def _rebuilt(
        self, at: int, changed: Mapping[int, Block | None], notes: Mapping[int, list[str]]
    ) -> dict[str, Any] | None:
        message = self._messages[at]
        is_mapping = isinstance(message, (dict, Mapping))
        fields = message if is_mapping else {"role": message.role}
        given = fields["content"] if is_mapping else message.content
        content: list[Any] = [_text_block(note) for note in notes.get(-1, ())]
        for place, block in enumerate(self._blocks[at] if isinstance(given, str) else given):
            if (kept := changed.get(place, block)) is not None:
                content.append(kept)
            content += map(_text_block, notes.get(place, ()))
        if isinstance(given, str) and len(content) == 1:
            return {**fields, "content": content[0]["text"]}
        return {**fields, "content": content} if content else None


def _other_part(block: Block, address: _Address, number: int, turn: _Turn, pinned: bool) -> Part:
    kind = block.get("type")
    if turn.role == "user" and kind in _MEDIA:
        return Media(number, kind, block, _cost(block), None, turn.anchored, pinned)
    if turn.role == "assistant" and kind == "tool_use":
        id, name = _string(block, "id", address), _string(block, "name", address)
        arguments = block.get("input")
        if not isinstance(arguments, (dict, Mapping)):
            raise InputError(f"the input of call {id} in message {address.message} is no object")
        return Call(number, id, name, arguments, turn.anchored, pinned or is_from_program(block))
    if turn.role == "assistant" and kind in ("thinking", "redacted_thinking"):
        text = str(block.get("thinking") or "")
        # Where the text is withheld, the encrypted copy is the only sign of its length.
        hidden = "" if text else str(block.get("data") or block.get("signature") or "")
        is_signed = block.get("signature", "") is not None  # None: its format signs nothing
        return Thinking(number, text, len(hidden) // CIPHERTEXT_CHARS_PER_TOKEN, is_signed)
    return _opaque(number, block)


def _documents(block: Block) -> list[Any]:
    inner = block.get("content") if block.get("type") == "tool_result" else [block]
    items = inner if isinstance(inner, list | tuple) else ()
    return [item for item in items if as_mapping(item, "a block").get("type") == "document"]


def _recited(block: Block, indexes: Mapping[int, int | None]) -> Block:
    given = objects_at(block, "citations", "a text") if block.get("type") == "text" else []
    citations = []
    for citation in given:
        old = citation.get("document_index")
        new = indexes.get(old, old) if isinstance(old, int) else old
        if new is not None or old is None:
            citations.append(citation if new == old else {**citation, "document_index": new})
    return block if citations == given else {**block, "citations": citations or None}


def _edited(block: Block, texts: Mapping[int | None, str]) -> Block:
    """The keys of `texts` are indexes into a result's content, or None for the block itself."""
    if block["type"] != "tool_result":
        return _with_text(block, texts[None])
    given = block.get("content") or ""
    if isinstance(given, str):
        return {**block, "content": texts[None]}
    content: list[Any] = [_text_block(texts[None])] if None in texts else []
    for place, item in enumerate(given):
        if place not in texts:
            content.append(item)
        elif texts[place]:  # the API refuses an empty text
            content.append(_with_text(as_mapping(item, "a result"), texts[place]))
    return {**block, "content": content}


def _logged(old: Block, log: Log) -> Block:
    if old["type"] == "tool_use":
        return _log_call(log) | cache_marks(old)
    given = old.get("content") or ""
    inner = [] if isinstance(given, str) else [as_mapping(item, "a result") for item in given]
    return _log_result(log) | cache_marks(*inner, old)


def _log_call(log: Log) -> dict[str, Any]:
    return {"type": "tool_use", "id": log.id, "name": log.tool, "input": dict(log.arguments)}


def _log_result(log: Log) -> dict[str, Any]:
    return {"type": "tool_result", "tool_use_id": log.id, "content": log.text}


def _with_text(block: Block, text: str) -> Block:
    if block["type"] == "text":
        return {**block, "text": text}
    return _text_block(text) | cache_marks(block)


def _text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _opaque(turn: int, block: Block) -> Opaque:
    if block.get("type") == "text":
        return Opaque(turn, str(block.get("text")))
    return Opaque(turn, json.dumps(block, ensure_ascii=False, default=str))


def _cost(block: Block) -> int:
    source = block.get("source")
    source = source if isinstance(source, Mapping) else {}
    if block["type"] == "image":
        return image_tokens(source.get("data"))
    if source.get("type") in ("text", "content"):
        from jevfold.core.text.tokens import estimate_tokens  # reading seldom needs numpy

        return estimate_tokens(str(source.get("data") or source.get("content")))
    return pdf_tokens(source.get("data"))


def _string(block: Block, key: str, address: _Address) -> str:
    value = block.get(key)
    if not isinstance(value, str):
        raise InputError(
            f"a {block['type']} block in message {address.message} needs a {key} string"
        )
    return value
