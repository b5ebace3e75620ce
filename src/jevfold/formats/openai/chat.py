"""Chat Completions messages."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from jevfold.core.providers import LOG_REASONING, UNSIGNED
from jevfold.core.view import Call, Edits, Log, Part, Thinking
from jevfold.formats.fields import (
    CIPHERTEXT_CHARS_PER_TOKEN,
    ORIGIN,
    Fields,
    as_mapping,
    cache_marks,
    objects_at,
    string_at,
)
from jevfold.formats.openai.items import ItemsView, Path, Place, Side
from jevfold.formats.openai.tools import read_arguments, write_arguments, write_input

_SIDES: dict[str, Side] = {
    "user": "user",
    "assistant": "assistant",
    "tool": "result",
    "function": "result",
}
# Other providers of this API return reasoning in fields of their own: as text, and signed.
_REASONING_TEXTS = ("reasoning_content", "reasoning")
_GEMINI_DETAILS = "google-gemini-v1"
_REASONING_BLOCKS = ("thinking_blocks", "reasoning_details")


class ChatView(ItemsView):
    NOUN = "message"
    TEXT_TYPE = "text"

    def _side(self, fields: Fields) -> Side:
        return _SIDES.get(str(fields.get("role")), "other")

    def _read(self, place: Place) -> None:
        role = string_at(place.fields, "role", place.where)
        if role == "function":
            name = string_at(place.fields, "name", place.where)
            self._add_result(place, "content", f"function {name}")
        elif role == "tool":
            self._add_result(place, "content", _answered_call(place))
        elif role == "assistant":
            self._add_response(place)
        else:
            self._add_message(place)

    def _add_response(self, place: Place) -> None:
        fields, where = place.fields, place.where
        if thinking := _thinking(place):
            self._add(thinking, place)
        self._add_message(place)
        if unfoldable := {key: fields[key] for key in ("refusal", "audio") if fields.get(key)}:
            self._add_opaque(place, unfoldable)
        if fields.get("function_call"):
            self._add_call(place, fields, "function_call", None, ())
        for number, call in enumerate(objects_at(fields, "tool_calls", where)):
            id = string_at(call, "id", f"a tool call of {where}")
            key = "custom" if call.get("type") == "custom" else "function"
            if key in call or call.get("type") in (None, key):
                self._add_call(place, call, key, id, ("tool_calls", number))
            else:
                self._add_opaque(place, call)

    def _add_call(self, place: Place, holder: Fields, key: str, id: str | None, path: Path) -> None:
        where = f"a tool call of {place.where}"
        body = as_mapping(holder.get(key), f"the {key} of {where}")
        name = string_at(body, "name", where)
        call = Call(place.turn, f"function {name}" if id is None else id, name, {}, place.anchored)
        if key == "custom":
            call = call._replace(arguments={"input": string_at(body, "input", where)})
            self._add(call, place, (*path, key, "input"), write_input)
        else:
            call = call._replace(arguments=read_arguments(body.get("arguments", ""), place.where))
            self._add(call, place, (*path, key, "arguments"), write_arguments)

    def _put_log_call(self, log: Log, path: Path, holder_of: Callable[[Path], Any]) -> None:
        if path[0] == "function_call":
            holder_of(())["function_call"] = _log_call(log)["function"]
        else:
            calls = holder_of(path[:2])
            calls[path[1]] = _log_call(log) | cache_marks(as_mapping(calls[path[1]], "a call"))

    def _log_items(self, log: Log) -> list[Any]:
        role, call = "tool", {"tool_calls": [_log_call(log)]}
        if any(fields["role"] == "function" for fields in self._fields):
            role, call = "function", {"function_call": _log_call(log)["function"]}
        result = self._log_result(log, {"role": role})
        return [self._with_reasoning({"role": "assistant", "content": None} | call), result]

    def _log_result(self, log: Log, old: Fields) -> dict[str, Any]:
        id = {"tool_call_id": log.id} if old["role"] == "tool" else {}
        name = {"name": log.tool} if "name" in old or not id else {}
        return {"role": old["role"], **id, **name} | self._log_text(log, old, "content")

    def _settle(self, output: list[list[Any]], edits: Edits) -> None:
        logged = {self._slots[index].item for index in edits.logs}
        for at, messages in enumerate(output):
            if messages and messages[0] is not self._items[at]:
                messages[0] = self._with_reasoning(messages[0], at in logged)

    def _with_reasoning(self, message: dict[str, Any], has_log: bool = True) -> dict[str, Any]:
        """Give an edited reply what the history's other replies with calls show to be needed."""
        calls, needed = message.get("tool_calls"), self._reasoning_fields
        if not calls or not needed:
            return message
        first = as_mapping(calls[0], "a call")
        added: dict[str, Any] = dict.fromkeys(needed.intersection(_REASONING_TEXTS), LOG_REASONING)
        if "extra_content" in needed and "extra_content" not in first:
            signature = {"extra_content": {"google": {"thought_signature": UNSIGNED}}}
            message = message | {"tool_calls": [{**first, **signature}, *calls[1:]]}
        if _GEMINI_DETAILS in needed:
            detail = {"type": "reasoning.encrypted", "format": _GEMINI_DETAILS, "data": UNSIGNED}
            added["reasoning_details"] = [detail | {"id": first["id"]}]
        return message | {k: v for k, v in added.items() if has_log and not message.get(k)}

    @cached_property
    def _reasoning_fields(self) -> set[str]:
        found: set[str] = set()
        for fields in (fields for fields in self._fields if fields.get("tool_calls")):
            found.update(map(_format, objects_at(fields, "reasoning_details", "a message")))
            found.update(
                {"extra_content"} & objects_at(fields, "tool_calls", "a message")[0].keys()
            )
            if fields.get("reasoning_content") and not fields.get("thinking_blocks"):
                found.add("reasoning_content")
        return found

    def _join_neighbours(self, output: list[list[Any]]) -> None:
        """Strict servers refuse two messages of one role in a row."""
        last: tuple[int, int] | None = None
        for at, messages in enumerate(output):
            place = 0
            while place < len(messages):
                is_new = last and (
                    last[0] != at - 1 or last[1] or self._sides[at - 1] != self._sides[at]
                )
                if last and is_new and (both := _joined(output[last[0]][last[1]], messages[place])):
                    output[last[0]][last[1]] = both
                    del messages[place]
                else:
                    last, place = (at, place), place + 1

    def _remove(self, part: Part, path: Path, holder_of: Callable[[Path], Any]) -> None:
        message = holder_of(())
        if isinstance(part, Thinking):
            for key in (*_REASONING_TEXTS, *_REASONING_BLOCKS):  # an empty one may be refused
                message.pop(key, None)
        elif path[0] == "function_call":
            del message["function_call"]
        elif path == ("content",):
            message["content"] = None
        else:
            del holder_of(path[:2])[path[1]]
            if message.get("tool_calls") == []:  # the API refuses an empty list
                del message["tool_calls"]
            if message.get("content") == []:
                message["content"] = None


def _joined(earlier: Any, later: Any) -> dict[str, Any] | None:
    """One message, if they have one role and the earlier has nothing to lose but its content."""
    first, second = as_mapping(earlier, "a message"), as_mapping(later, "a message")
    own = {key for key, value in first.items() if value and key not in ("content", ORIGIN)}
    if first["role"] not in ("user", "assistant") or any(first[k] != second.get(k) for k in own):
        return None
    content: list[Any] = []
    for given in (first.get("content") or [], second.get("content") or []):
        content += [{"type": "text", "text": given}] if isinstance(given, str) else given
    return {**second, "content": content or None}


def _log_call(log: Log) -> dict[str, Any]:
    function = {"name": log.tool, "arguments": write_arguments("", log.arguments)}
    return {"id": log.id, "type": "function", "function": function}


def _answered_call(place: Place) -> str:
    ids = place.fields.get("tool_call_ids")  # as SWE-agent saves it
    if isinstance(ids, list) and len(ids) == 1 and "tool_call_id" not in place.fields:
        return str(ids[0])
    return string_at(place.fields, "tool_call_id", place.where)


def _thinking(place: Place) -> Thinking | None:
    fields = place.fields
    texts = [text for key in _REASONING_TEXTS if isinstance(text := fields.get(key), str) and text]
    blocks = [b for key in _REASONING_BLOCKS for b in objects_at(fields, key, place.where)]
    texts += (str(b.get("thinking") or b.get("text") or b.get("summary") or "") for b in blocks)
    if not texts:
        return None
    hidden = sum(len(str(block.get("data") or "")) for block in blocks)
    text = "\n".join(dict.fromkeys(filter(None, texts)))
    is_claudes = bool(fields.get("thinking_blocks")) or any("claude" in _format(b) for b in blocks)
    tokens = hidden // CIPHERTEXT_CHARS_PER_TOKEN
    return Thinking(place.turn, text, tokens, is_bound=is_claudes, is_needed=not is_claudes)


def _format(detail: Fields) -> str:
    return str(detail.get("format"))
