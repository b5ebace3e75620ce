"""Anthropic's Messages."""

from jevfold.hosts.loop.calls import arguments_of
from jevfold.hosts.loop.fingerprints import as_blocks
from jevfold.hosts.proxy.apis.base import Api, Json, Reply
from jevfold.hosts.proxy.events import encoded

_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_CACHE_SECONDS = {"5m": 300, "1h": 3600}
_MARKED_MESSAGES = 4


class Messages(Api):
    name = "anthropic"
    format = "anthropic"
    route = "/v1/messages"
    no_tool = {"type": "none"}  # noqa: RUF012
    signs_thinking = True

    def can_fold(self, body: Json) -> bool:
        return not body.get("thread")

    def new_reply(self) -> Reply:
        return _Reply()

    def cache_seconds(self, body: Json) -> float | None:
        """That of the last mark, because it is the one that covers the history."""
        newest = body["messages"][-_MARKED_MESSAGES:]
        holders = [*(block for message in newest for block in as_blocks(message["content"])), body]
        marks = [mark for holder in holders if (mark := holder.get("cache_control"))]
        return _CACHE_SECONDS.get(marks[-1].get("ttl", "5m")) if marks else None

    def result_messages(self, results: list[Json]) -> list[Json]:
        return [{"role": "user", "content": results}] if results else []


class _Reply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._shown: list[Json] = []
        self._has_started = False

    def begin_round(self, hidden_tool: str | None) -> None:
        super().begin_round(hidden_tool)
        self._blocks: dict[int, Json] = {}
        self._places: dict[int, int] = {}
        """The index that the client knows each shown block by."""
        self._arguments: dict[int, str] = {}
        self._end: Json = {}

    def take_event(self, event: Json) -> Json | None:
        match event.get("type"):
            case "message_start":
                self._count(event["message"])
                is_repeat, self._has_started = self._has_started, True
                return None if is_repeat else event
            case "content_block_start":
                self._add(event["index"], dict(event["content_block"]))
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_stop":
                if arguments := self._arguments.get(event["index"]):
                    self._blocks[event["index"]]["input"] = arguments_of(arguments)
            case "message_delta":
                self._count(event)
                self._finish(event, event["delta"])
                return None if self.is_spliced else event
            case "message_stop":
                return None if self.is_spliced else event
            case _:
                return event
        if not self.is_spliced:
            return event
        place = self._places.get(event["index"])
        return None if place is None else event | {"index": place}

    def take_whole(self, response: Json) -> None:
        self._count(response)
        for index, block in enumerate(response["content"]):
            self._add(index, block)
        self._finish(response, response)

    def messages(self) -> list[Json]:
        # The API sends empty texts, and refuses to take them back.
        blocks = [b for b in self._blocks.values() if b["type"] != "text" or b["text"].strip()]
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def hidden_calls(self) -> list[Json]:
        return [block for index, block in self._blocks.items() if index not in self._places]

    def closing(self) -> bytes:
        end = self._end | {"delta": self._ending(self._end["delta"]), "usage": self._total_usage()}
        return encoded(end) + encoded({"type": "message_stop"})

    def whole(self) -> Json:
        return self._ending(self._end) | {"content": self._shown, "usage": self._total_usage()}

    def failure(self, error: Json) -> bytes:
        return encoded({"type": "error", "error": {"type": "api_error"} | error})

    def _add(self, index: int, block: Json) -> None:
        self._blocks[index], self.has_output = block, True
        is_call = block["type"] == "tool_use"
        if not (is_call and self._hides(block["name"])):
            self._places[index] = len(self._shown)
            self._shown.append(block)
            self.has_client_calls |= is_call

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        for key, value in delta.items():
            if key == "partial_json":
                self._arguments[index] = self._arguments.get(index, "") + value
            elif key == "citation":
                block["citations"] = [*(block.get("citations") or ()), value]
            elif key != "type":
                block[key] = (block.get(key) or "") + value if isinstance(value, str) else value

    def _count(self, holder: Json) -> None:
        self._usage |= {k: v for k, v in (holder.get("usage") or {}).items() if v is not None}
        # The first count stands, because a later one adds up the server's own tool rounds.
        self.input_tokens = self.input_tokens or sum(self._usage.get(k, 0) for k in _INPUT_COUNTS)

    def _finish(self, end: Json, fields: Json) -> None:
        self._end, self.has_ended = end, True
        self.is_cut_short = fields.get("stop_reason") not in ("tool_use", "end_turn")

    def _ending(self, fields: Json) -> Json:
        has_no_call = fields.get("stop_reason") == "tool_use" and not self.has_client_calls
        return fields | {"stop_reason": "end_turn"} if has_no_call else fields
