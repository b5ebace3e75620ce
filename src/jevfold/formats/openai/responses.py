"""Responses items.

The API ties reasoning to the items of its response. It refuses reasoning without the item that
followed it, and an item that has a server's id without its reasoning. So when reasoning leaves,
those items lose their ids; and where one of them must have its id, the reasoning stays.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count, takewhile
from typing import Any

from jevfold.core.providers import UNSIGNED, provider_of
from jevfold.core.view import Call, Edits, Log, Media, Opaque, Result, Thinking
from jevfold.errors import InputError
from jevfold.formats.fields import (
    CIPHERTEXT_CHARS_PER_TOKEN,
    Fields,
    as_mapping,
    cache_marks,
    is_from_program,
    objects_at,
    string_at,
)
from jevfold.formats.media import Attachment, media_of
from jevfold.formats.openai.items import ItemsView, Path, Place, Side, Write
from jevfold.formats.openai.tools import (
    joined_argv,
    read_arguments,
    split_argv,
    write_arguments,
    write_input,
)

# The tools of the API's own: their name, and the field that holds their arguments.
_BUILT_IN = {
    "shell_call": ("shell", "action"),
    "local_shell_call": ("local_shell", "action"),
    "apply_patch_call": ("apply_patch", "operation"),
}
CALLS = ("function_call", "custom_tool_call", *_BUILT_IN)
OUTPUTS = tuple(f"{call}_output" for call in CALLS)
_MAY_LACK_ID = ("message", "function_call", "custom_tool_call", "shell_call", "apply_patch_call")
_LISTS = ("command", "commands")
_CIPHERTEXT_SHARE = 3  # a third of it, counted as text, costs about what it decrypts to


class ResponsesView(ItemsView):
    NOUN = "item"
    TEXT_TYPE = "input_text"

    def __init__(self, items: Sequence[Any]) -> None:
        self._must_stay: set[int] = set()
        super().__init__(items)

    def _side(self, fields: Fields) -> Side:
        type, role = type_of(fields), fields.get("role")
        if type == "message":
            return "user" if role == "user" else "assistant" if role == "assistant" else "other"
        if type.endswith(("_output", "_approval_response")):
            return "result"
        return "assistant" if type.endswith("_call") or type == "reasoning" else "other"

    def _read(self, place: Place) -> None:
        fields, type = place.fields, type_of(place.fields)
        if place.at in self._must_stay:
            place = place._replace(anchored=True)
        if type == "message":
            if fields.get("role") == "tool" or fields.get("tool_calls"):
                raise InputError(f"{place.where} is a chat message among Responses items")
            self._add_message(place)
        elif type == "reasoning":
            self._add_reasoning(place)
        elif type in CALLS:
            self._add_call(place, type)
        elif type in OUTPUTS:
            self._add_output(place, type)
        else:
            self._add_unknown(place, type)

    def _add_reasoning(self, place: Place) -> None:
        """Neighbouring reasoning items are one part, because they can only leave together."""
        if place.at and type_of(self._fields[place.at - 1]) == "reasoning":
            return
        run = self._reasoning_from(place.at)
        text = "\n".join(
            str(entry.get("text") or "")
            for at in run
            for key in ("summary", "content")
            for entry in objects_at(self._fields[at], key, f"item {at}")
        )
        hidden = "".join(str(self._fields[at].get("encrypted_content") or "") for at in run)
        if self._is_needed(run.stop):
            self._must_stay.add(run.stop)
            self._add(Opaque(place.turn, text + _stand_in(hidden)), place)
        else:
            # The Agents SDK says which provider's reasoning an item carries.
            provider = provider_of(str(_provider_data(place.fields).get("model") or "gpt-"))
            if provider.needs_reasoning:
                self._must_stay.update(takewhile(self._is_assistants, count(run.stop)))
            tokens = len(hidden) // CIPHERTEXT_CHARS_PER_TOKEN
            self._add(Thinking(place.turn, text, tokens, *provider[1:]), place)

    def _is_assistants(self, at: int) -> bool:
        return self._sides[at : at + 1] == ["assistant"]

    def _reasoning_from(self, start: int) -> range:
        stop = start
        while stop < len(self._fields) and type_of(self._fields[stop]) == "reasoning":
            stop += 1
        return range(start, stop)

    def _tied_to_reasoning(self, start: int) -> Iterator[int]:
        for at in range(start, len(self._fields)):
            if self._sides[at] == "user" or type_of(self._fields[at]) == "reasoning":
                return
            yield at

    def _is_needed(self, start: int) -> bool:
        for at in self._tied_to_reasoning(start):
            fields = self._fields[at]
            if self._sides[at] == "result":
                break
            if fields.get("id") and (
                type_of(fields) not in _MAY_LACK_ID or is_from_program(fields)
            ):
                return True
        return False

    def _add_call(self, place: Place, type: str) -> None:
        fields, where = place.fields, place.where
        id, pinned = string_at(fields, "call_id", where), is_from_program(fields)
        arguments: Fields
        write: Write
        if type in _BUILT_IN:
            name, key = _BUILT_IN[type]
            arguments = _read_action(as_mapping(fields.get(key), f"the {key} of {where}"))
            pinned |= isinstance(arguments.get("env"), Mapping)  # no marker may stand there
            write = _write_action
        elif type == "custom_tool_call":
            name, key, write = string_at(fields, "name", where), "input", write_input
            arguments = {"input": string_at(fields, "input", where)}
        else:
            name, key, write = string_at(fields, "name", where), "arguments", write_arguments
            arguments = read_arguments(fields.get("arguments", ""), where)
        call = Call(place.turn, id, name, arguments, place.anchored, pinned)
        self._add(call, place, (key,), write)

    def _add_output(self, place: Place, type: str) -> None:
        fields, pinned = place.fields, is_from_program(place.fields)
        id = answered_by(fields) or f"no call, {place.where}"
        if type != "shell_call_output" or not fields.get("output"):
            self._add_result(place, "output", id, pinned or type == "shell_call_output")
            return
        outputs = objects_at(fields, "output", place.where)
        outcomes = [as_mapping(o.get("outcome") or {}, "an outcome") for o in outputs]
        failed = any(o.get("exit_code") or o.get("type") == "timeout" for o in outcomes)
        for number, output in enumerate(outputs):
            for stream in ("stdout", "stderr") if output.get("stderr") else ("stdout",):
                text = string_at(output, stream, f"an output of {place.where}")
                result = Result(place.turn, id, text, failed, place.anchored, pinned)
                self._add(result, place, ("output", number, stream))

    def _add_unknown(self, place: Place, type: str) -> None:
        fields = place.fields
        if type == "item_reference":  # it may stand for reasoning
            self._must_stay.add(place.at + 1)
        if picture := _picture_in(fields, type):
            media = Media(place.turn, "image", {}, picture.tokens(), None, True, True)
            self._add(media, place)
        elif isinstance(hidden := fields.get("encrypted_content"), str):
            self._add(Opaque(place.turn, _stand_in(hidden)), place)
        else:
            self._add_opaque(place, fields)

    def _put_log_call(self, log: Log, path: Path, holder_of: Callable[[Path], Any]) -> None:
        item = holder_of(())
        call = self._log_items(log)[0] | cache_marks(item)
        item.clear()
        item.update(call)

    def _log_items(self, log: Log) -> list[Any]:
        namespace, _, name = log.tool.rpartition(".")  # no function's own name can hold a dot
        call: dict[str, Any] = {"type": "function_call", "call_id": log.id, "name": name}
        if namespace:
            call["namespace"] = namespace
        if signed := self._signed_data:
            call["provider_data"] = {"model": signed.get("model"), "thought_signature": UNSIGNED}
        return [call | {"arguments": write_arguments("", log.arguments)}, self._log_result(log, {})]

    @cached_property
    def _signed_data(self) -> Fields:
        return next((d for d in map(_provider_data, self._fields) if "thought_signature" in d), {})

    def _log_result(self, log: Log, old: Fields) -> dict[str, Any]:
        head = {"type": "function_call_output", "call_id": log.id}
        return head | self._log_text(log, old, "output")

    def _settle(self, output: list[list[Any]], edits: Edits) -> None:
        # Reasoning cannot stay before a log, which is not the item that followed it.
        logged = (index for index in edits.logs if isinstance(self.parts[index], Call))
        for index in edits.removed | {index - 1 for index in logged if index}:
            if isinstance(self.parts[index], Thinking):
                run = self._reasoning_from(self._slots[index].item)
                output[run.start : run.stop] = ([] for _ in run)
                for at in self._tied_to_reasoning(run.stop):
                    fields = self._fields[at]
                    is_tied = self._sides[at] == "assistant" and type_of(fields) in _MAY_LACK_ID
                    if is_tied and fields.get("id") and output[at]:
                        output[at] = [_without_id(as_mapping(output[at][0], "an item"))]

    def _note(self, text: str) -> dict[str, Any]:
        return {"type": "message", **super()._note(text)}


def _provider_data(item: Fields) -> Fields:
    data = item.get("provider_data")
    return data if isinstance(data, Mapping) else {}


def type_of(item: Fields) -> str:
    return str(
        item.get("type") or ("item_reference" if item.keys() <= {"id", "type"} else "message")
    )


def answered_by(output: Fields) -> str | None:
    id = output.get("call_id")
    if id is None and output.get("type") == "local_shell_call_output":
        id = output.get("id")
    return id if isinstance(id, str) else None


def _read_action(action: Fields) -> Fields:
    """A list of one command is shown as that command."""
    return {
        key: value[0] if key in _LISTS and isinstance(value, list) and len(value) == 1 else value
        for key, value in split_argv(action).items()
        if value is not None and value != {}
    }


def _write_action(old: object, arguments: Fields) -> Any:
    return {**as_mapping(old, "an action")} | {
        key: [value] if key in _LISTS and isinstance(value, str) else value
        for key, value in joined_argv(arguments).items()
    }


def _without_id(item: Fields) -> dict[str, Any]:
    if type_of(item) != "message":
        return {key: value for key, value in item.items() if key != "id"}
    message = {key: value for key, value in item.items() if key not in ("id", "status")}
    # The schema knows an assistant's message without an id only as plain text.
    if isinstance(content := item.get("content"), list | tuple) and len(content) == 1:
        block = as_mapping(content[0], "a text")
        if block.get("type") == "output_text" and not block.get("annotations"):
            message["content"] = block["text"]
    return message


def _picture_in(item: Fields, type: str) -> Attachment | None:
    if type == "image_generation_call" and isinstance(item.get("result"), str):
        return Attachment("image", item["result"])
    is_screenshot = type == "computer_call_output" and isinstance(item.get("output"), Mapping)
    return media_of(item["output"]) if is_screenshot else None


def _stand_in(ciphertext: str) -> str:
    return ciphertext[: len(ciphertext) // _CIPHERTEXT_SHARE]
