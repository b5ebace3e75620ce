"""Price a conversation's requests by the rules of a prompt cache.

Costs are in tokens of plain input. A reply *stalls* if it uses something that the conversation held
and its request did not. A stall is charged as one more request, which looks that up.
"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import NamedTuple

from jevfold.replay.charges import Charge
from jevfold.replay.text import Message
from jevfold.session.pace import Cache

_LOOK_UP_TOKENS, _LOOK_UP_OUTPUT_TOKENS = 1500, 150


@dataclass
class Bill:
    requests: int = 0
    reading: float = 0
    """The cost of what came from the cache."""
    writing: float = 0
    """The cost of all other input."""
    output: float = 0
    context_tokens: float = 0
    """Of all requests together."""
    compactions: int = 0
    stalls: int = 0

    @property
    def cost(self) -> float:
        return self.reading + self.writing + self.output

    def add(self, cache: Cache, read: float, written: float, output: float) -> None:
        self.reading += cache.read_price * read
        self.writing += cache.write_price * written
        self.output += cache.output_price * output

    def add_recorded(self, cache: Cache, charge: Charge) -> None:
        self.add(cache, charge.read, charge.written, charge.output)
        self.writing += charge.uncached
        self.context_tokens += charge.context
        self.requests += 1


def total(bills: Iterable[Bill]) -> Bill:
    return Bill(*map(sum, zip(*map(astuple, bills), strict=True)))


class Sized(NamedTuple):
    message: Message
    tokens: float
    text: str
    """In the form in which needs are matched."""


class Context:
    """The messages that the next request would send, and the bill so far."""

    def __init__(self, overhead: int, tokens: float) -> None:
        """Of the `tokens` that it starts with, only the `overhead` outlasts a compaction."""
        self.bill = Bill()
        self.held: list[Sized] = []
        self.tokens = tokens
        self._overhead = overhead
        self._cached = 0.0

    def extend(self, messages: Iterable[Sized]) -> None:
        for sized in messages:
            self.held.append(sized)
            self.tokens += sized.tokens

    def replace(self, messages: list[Sized]) -> None:
        self.held = messages
        self.resize(self._overhead + sum(sized.tokens for sized in messages))

    def resize(self, tokens: float) -> None:
        """A cache is found only at the end of an earlier request, so all messages are written."""
        self.tokens = tokens
        self._cached = min(self._cached, self._overhead)
        self.bill.compactions += 1

    def expire(self) -> None:
        self._cached = 0

    def send(self, cache: Cache, output: float) -> None:
        self.bill.add(cache, self._cached, self.tokens - self._cached, output)
        self._cached = self.tokens

    def request(self, cache: Cache, output: float, needs: Iterable[str]) -> None:
        """One of the recorded requests, whose reply used the `needs`."""
        self.bill.requests += 1
        self.bill.context_tokens += self.tokens
        if not all(any(need in sized.text for sized in reversed(self.held)) for need in needs):
            self.bill.stalls += 1
            self.send(cache, _LOOK_UP_OUTPUT_TOKENS)
            self.tokens += _LOOK_UP_TOKENS
        self.send(cache, output)
