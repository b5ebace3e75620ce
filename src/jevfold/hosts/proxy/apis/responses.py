"""OpenAI's Responses."""

from jevfold.hosts.proxy.apis.base import Api, Json, Reply
from jevfold.hosts.proxy.events import encoded

_HISTORY_ON_THE_SERVER = ("previous_response_id", "conversation", "background")
_OPENINGS = ("response.created", "response.queued", "response.in_progress")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_CLIENT_ANSWERS = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "mcp_approval_request",
)


class Responses(Api):
    name = "openai-responses"
    format = "responses"
    route = "/responses"
    history_key = "input"

    def can_fold(self, body: Json) -> bool:
        return not any(map(body.get, _HISTORY_ON_THE_SERVER))

    def new_reply(self) -> Reply:
        return _Reply()

    def takes_tool_early(self, body: Json) -> bool:
        """The client may go on from a stored response, where a hidden call would be left open."""
        return super().takes_tool_early(body) and body.get("store") is False


class _Reply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._shown: list[Json] = []
        self._sequence_number = -1
        self._openings: set[str] = set()
        self._id: str | None = None

    def begin_round(self, hidden_tool: str | None) -> None:
        super().begin_round(hidden_tool)
        self._items: dict[int, Json] = {}
        self._places: dict[int, int] = {}
        """The index that the client knows each shown item by."""
        self._end: Json = {}

    def error_in(self, event: Json) -> object:
        if event.get("type") == "error":
            return event
        return isinstance(response := event.get("response"), dict) and response.get("error")

    def take_event(self, event: Json) -> Json | None:
        type, index = event.get("type"), event.get("output_index")
        if type in _OPENINGS:
            if self.is_spliced and type in self._openings:
                return None
            self._openings.add(type)
            self._id = self._id or event["response"]["id"]
        if type in _ENDINGS:
            self._end = event
            self.take_whole(event["response"])
            return None if self.is_spliced else event
        if index is not None and type in (
            "response.output_item.added",
            "response.output_item.done",
        ):
            self._add(index, event["item"])
        if not self.is_spliced:
            self._sequence_number = event.get("sequence_number", self._sequence_number)
            return event
        if index is None:
            return self._continuing(event)
        if index not in self._places:
            return None
        return self._continuing(event | {"output_index": self._places[index]})

    def take_whole(self, response: Json) -> None:
        self._response, self._usage, self.has_ended = response, response.get("usage") or {}, True
        self.input_tokens = self._usage.get("input_tokens")
        self.is_cut_short = response.get("status") in ("incomplete", "failed")
        for index, item in enumerate(response.get("output") or ()):
            self._add(index, item)

    def messages(self) -> list[Json]:
        return list(self._items.values())

    def hidden_calls(self) -> list[Json]:
        return [item for index, item in self._items.items() if index not in self._places]

    def closing(self) -> bytes:
        return encoded(self._continuing(self._end | {"response": self.whole()}))

    def whole(self) -> Json:
        usage = {"usage": self._total_usage()} if self._usage else {}
        return self._response | {"output": self._shown} | usage

    def failure(self, error: Json) -> bytes:
        response = {"object": "response", "status": "failed", "error": error, "output": self._shown}
        event = {"type": "response.failed", "sequence_number": 0, "response": response}
        return encoded(self._continuing(event))

    def _add(self, index: int, item: Json) -> None:
        is_new, self._items[index], self.has_output = index not in self._items, item, True
        if index in self._places:
            self._shown[self._places[index]] = item
        elif is_new and not (item["type"] == "function_call" and self._hides(item["name"])):
            self._places[index] = len(self._shown)
            self._shown.append(item)
            self.has_client_calls |= item["type"] in _CLIENT_ANSWERS
            self.has_client_calls |= item.get("execution") == "client"

    def _continuing(self, event: Json) -> Json:
        """As part of the first round's response: OpenAI's SDK refuses a change of id."""
        if self._id and "response" in event:
            event = event | {"response": event["response"] | {"id": self._id}}
        if "sequence_number" not in event:
            return event
        self._sequence_number += 1
        return event | {"sequence_number": self._sequence_number}
