"""Chat Completions messages."""

from collections.abc import Callable
from typing import Any

from jevfold.core.view import Call, Log, Part, Thinking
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
        return [{"role": "assistant", "content": None} | call, result]

    def _log_result(self, log: Log, old: Fields) -> dict[str, Any]:
        id = {"tool_call_id": log.id} if old["role"] == "tool" else {}
        name = {"name": log.tool} if "name" in old or not id else {}
        return {"role": old["role"], **id, **name} | self._log_text(log, old, "content")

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
            # Emptied, because some providers refuse calls that come without the field.
            message |= {key: "" for key in _REASONING_TEXTS if isinstance(message.get(key), str)}
            for key in _REASONING_BLOCKS:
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
    return Thinking(place.turn, text, hidden // CIPHERTEXT_CHARS_PER_TOKEN)
