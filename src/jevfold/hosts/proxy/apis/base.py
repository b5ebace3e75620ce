"""What the proxy needs to know of an API's requests and replies."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from jevfold.formats.recognition import Format
from jevfold.hosts.loop import calls

Json = dict[str, Any]

_DAY = 86_400


class Reply(ABC):
    """The one reply that a client sees, made from one or more *rounds* with the model.

    A round that calls the proxy's recall tool is followed by another. Those calls are hidden, and
    so is the end of one round and the start of the next. All else is passed on as it comes.
    """

    OUTPUT_TOKENS = "output_tokens"

    def __init__(self) -> None:
        self.has_hidden = False
        """Whether any round has called the hidden tool."""
        self.hidden_tool: str | None = None
        self.is_spliced = False
        """Until something is hidden, the client gets the upstream's own bytes."""
        self._earlier_output_tokens = 0
        self._usage: Json = {}

    def begin_round(self, hidden_tool: str | None) -> None:
        self.hidden_tool = hidden_tool
        self._earlier_output_tokens += self._usage.get(self.OUTPUT_TOKENS) or 0
        self._usage = {}
        self.input_tokens: int | None = None
        """The API's count of this round's request, cached tokens included."""
        self.has_output = self.has_client_calls = self.is_cut_short = self.has_ended = False

    def error_in(self, event: Json) -> object:
        """What went wrong, if this event says that something has."""
        return event.get("error")

    @abstractmethod
    def take_event(self, event: Json) -> Json | None:
        """What to pass on: the same object, a changed one, or nothing."""

    @abstractmethod
    def take_whole(self, response: Json) -> None:
        """A round that was not streamed."""

    @abstractmethod
    def messages(self) -> list[Json]:
        """This round, as it belongs in the next request."""

    @abstractmethod
    def hidden_calls(self) -> list[Json]: ...

    @abstractmethod
    def closing(self) -> bytes:
        """The events that end a spliced stream."""

    @abstractmethod
    def whole(self) -> Json:
        """The rounds as one response."""

    @abstractmethod
    def failure(self, error: Json) -> bytes:
        """The event that ends a stream whose next round was refused."""

    def _hides(self, tool: object) -> bool:
        is_hidden = tool is not None and tool == self.hidden_tool
        self.has_hidden |= is_hidden
        self.is_spliced |= is_hidden
        return is_hidden

    def _total_usage(self) -> Json:
        """The input is the last round's alone, because clients take it for the context's size."""
        counts = (self.OUTPUT_TOKENS, "total_tokens")
        earlier = self._earlier_output_tokens
        return self._usage | {k: self._usage[k] + earlier for k in counts if self._usage.get(k)}


class Api(ABC):
    name: calls.Api
    format: Format
    route: str
    """How the path ends."""
    history_key = "messages"
    no_tool: object = "none"
    """The `tool_choice` that forbids calls."""
    signs_thinking = False

    @abstractmethod
    def can_fold(self, body: Json) -> bool:
        """Whether the request holds its whole history, and asks for one reply."""

    @abstractmethod
    def new_reply(self) -> Reply: ...

    def takes_tool_early(self, body: Json) -> bool:
        """Whether to declare recall before anything is folded, so that the tools never change.

        A model that is given no tools may support none.
        """
        return bool(body.get("tools"))

    def demands_call(self, body: Json) -> bool:
        choice = body.get("tool_choice")
        return (choice.get("type") if isinstance(choice, dict) else choice) in ("required", "any")

    def cache_seconds(self, body: Json) -> float | None:
        """How long the request asks to be cached, if it says."""
        return _DAY if body.get("prompt_cache_retention") == "24h" else None

    def tools_of(self, body: Json) -> Iterator[tuple[str, str]]:
        """The name and the description of each."""
        for tool in body.get("tools") or ():
            fields = tool.get("function") or tool.get("custom") or tool
            yield fields.get("name") or "", fields.get("description") or ""

    def result_messages(self, results: list[Json]) -> list[Json]:
        return results


def is_from_the_model(message: Any) -> bool:
    type = str(message.get("type"))
    is_item = type in ("reasoning", "item_reference") or type.endswith("_call")
    return is_item or message.get("role") == "assistant"
