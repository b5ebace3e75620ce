"""OpenAI's Chat Completions, which many other servers speak too."""

from jevfold.hosts.proxy.apis.base import Api, Json, Reply
from jevfold.hosts.proxy.events import DONE, encoded

# Some servers repeat these in every delta. All other strings arrive in pieces.
_SENT_WHOLE = ("role", "type", "id", "name", "format")
_OUTPUT_ONLY = ("annotations",)
_BETWEEN_ROUNDS = "\n\n"


class Chat(Api):
    name = "openai-chat"
    format = "chat"
    route = "/chat/completions"

    def can_fold(self, body: Json) -> bool:
        return body.get("n") in (None, 1) and not body.get("functions")

    def new_reply(self) -> Reply:
        return _Reply()


class _Reply(Reply):
    OUTPUT_TOKENS = "completion_tokens"

    def __init__(self) -> None:
        super().__init__()
        self._shown: Json = {}
        self._head: Json = {}
        """The first chunk's id, model and so on, which every later chunk repeats."""
        self._has_usage_chunk = False
        """Only a client that asked for it expects a chunk with no choice."""

    def begin_round(self, hidden_tool: str | None) -> None:
        super().begin_round(hidden_tool)
        self._message: Json = {}
        self._calls: dict[object, Json] = {}
        self._places: dict[object, int] = {}
        """The index that the client knows each shown call by."""
        self._open: dict[object, object] = {}
        """The call that a delta with this index goes on with."""
        self._choice: Json = {}

    def take_event(self, event: Json) -> Json | None:
        if self.error_in(event):
            return event
        if not self._head.get("id"):
            self._head = {k: v for k, v in event.items() if k not in ("choices", "usage")}
        self._count(event)
        self._has_usage_chunk |= bool(event.get("usage")) and not event.get("choices")
        choice: Json = next(iter(event.get("choices") or ()), {})
        shown = self._take(choice, choice.get("delta") or {})
        if not self.is_spliced:
            return event
        if not any(shown.values()):
            return None
        return self._head | {"choices": [choice | {"delta": shown, "finish_reason": None}]}

    def take_whole(self, response: Json) -> None:
        self._head, choice = response, response["choices"][0]
        self._count(response)
        calls = enumerate(choice["message"].get("tool_calls") or ())
        numbered = [call | {"index": index} for index, call in calls]
        self._take(choice, choice["message"] | {"tool_calls": numbered})
        self.has_ended = True

    def messages(self) -> list[Json]:
        fields = {k: v for k, v in self._message.items() if k not in _OUTPUT_ONLY}
        calls = {"tool_calls": list(self._calls.values())} if self._calls else {}
        return [{"role": "assistant", "content": None} | fields | calls]

    def hidden_calls(self) -> list[Json]:
        return [call for key, call in self._calls.items() if key not in self._places]

    def closing(self) -> bytes:
        choice = {"index": 0, "delta": {}, "finish_reason": self._finish_reason()}
        chunks = [self._head | {"choices": [choice]}]
        if self._has_usage_chunk:
            chunks.append(self._head | {"choices": []})
        if self._usage:
            chunks[-1]["usage"] = self._total_usage()
        return b"".join(map(encoded, chunks)) + b"data: " + DONE + b"\n\n"

    def whole(self) -> Json:
        calls = [self._calls[key] for key in self._places]
        message = {"content": None} | self._shown | ({"tool_calls": calls} if calls else {})
        choice = self._choice | {"message": message, "finish_reason": self._finish_reason()}
        usage = {"usage": self._total_usage()} if self._usage else {}
        return self._head | {"choices": [choice]} | usage

    def failure(self, error: Json) -> bytes:
        return encoded({"error": error})

    def _take(self, choice: Json, delta: Json) -> Json:
        """Returns the part of the delta that the client sees."""
        fields = {key: value for key, value in delta.items() if key != "tool_calls"}
        opens_text = fields.get("content") and not self._message.get("content")
        _merge(self._message, fields)
        if self.is_spliced and "role" in self._shown:
            fields.pop("role", None)
        if opens_text and self._shown.get("content") and isinstance(fields["content"], str):
            fields["content"] = _BETWEEN_ROUNDS + fields["content"]
        _merge(self._shown, fields)
        calls = list(filter(None, map(self._take_call, delta.get("tool_calls") or ())))
        self.has_output |= bool(self._calls) or any(v for k, v in fields.items() if k != "role")
        if reason := choice.get("finish_reason"):
            self._choice, self.has_ended = choice, True
            self.is_cut_short = reason not in ("tool_calls", "stop")
        return fields | {"tool_calls": calls} if calls else fields

    def _take_call(self, delta: Json) -> Json | None:
        # Some servers leave the index out, and some give every call the same one.
        index = delta.get("index")
        key = self._open[index] = delta.get("id") or self._open.get(index, index)
        if key not in self._calls:
            self._calls[key] = {}
            if not self._hides((delta.get("function") or {}).get("name")):
                self._places[key], self.has_client_calls = len(self._places), True
        _merge(self._calls[key], {k: v for k, v in delta.items() if k != "index"})
        return delta | {"index": self._places[key]} if key in self._places else None

    def _count(self, holder: Json) -> None:
        self._usage = holder.get("usage") or self._usage
        self.input_tokens = self._usage.get("prompt_tokens")

    def _finish_reason(self) -> str:
        reason = self._choice.get("finish_reason") or "stop"
        return "stop" if reason == "tool_calls" and not self.has_client_calls else reason


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, dict):
            _merge(whole.setdefault(key, {}), value)
        elif isinstance(value, list):
            _merge_entries(whole.setdefault(key, []), value)
        elif isinstance(value, str) and key not in _SENT_WHOLE:
            whole[key] = whole.get(key, "") + value
        elif value is not None:
            whole[key] = whole.get(key) or value


def _merge_entries(entries: list[object], more: list[object]) -> None:
    """An entry goes on with the one before it if both have the same index and type."""
    for entry in more:
        last = entries[-1] if entries else None
        if not isinstance(entry, dict):
            entries.append(entry)
        elif (
            isinstance(last, dict)
            and "index" in entry
            and all(last.get(key) == entry.get(key) for key in ("index", "type", "id"))
        ):
            _merge(last, entry)
        else:
            entries.append(dict(entry))
