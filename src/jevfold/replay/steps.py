"""A recorded conversation, request by request: what was added, the reply, and the charge for it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from jevfold.core.agents.voices import voice_of_user_text
from jevfold.core.view import Voice
from jevfold.formats.anthropic_blocks import text_block
from jevfold.replay.charges import Charge
from jevfold.replay.history import Stretch
from jevfold.replay.text import Message, all_blocks, blocks, text_of


class Step(NamedTuple):
    added: list[Message]
    reply: Message
    charge: Charge
    idle_seconds: float
    restart: list[Message] | None
    """All that the agent sent in this request, if it had just compacted by itself."""
    was_asked_for: bool
    """A person asked for that compaction."""


def steps_in(stretches: Sequence[Stretch], charges: Sequence[Charge]) -> Iterator[Step]:
    """A reply without a charge, such as one that a compaction carried over, is no request."""
    waiting: defaultdict[str | None, deque[int]] = defaultdict(deque)
    for at, charge in enumerate(charges):
        for key in dict.fromkeys(filter(None, charge.keys)):
            waiting[key].append(at)
    idle = [0.0, *(max(0.0, later.time - earlier.time) for earlier, later in pairwise(charges))]
    taken: set[int] = set()

    def charge_for(reply: Message) -> int | None:
        for block in reversed(blocks(reply)):
            queue = waiting.get(block.get("id")) or waiting.get(text_of(block))
            while queue:
                if (at := queue.popleft()) not in taken:
                    taken.add(at)
                    return at
        return None

    added: list[Message] = []
    said: set[str] = set()
    for stretch in stretches:
        restart: list[Message] | None = [] if taken else None
        for message in stretch.messages:
            found = charge_for(message) if message["role"] == "assistant" else None
            if found is None:
                (added if restart is None else restart).append(message)
                continue
            summary = stretch.summary if restart is not None else None
            added += _newly_typed(restart or [], said)
            if restart and summary and summary.preserved:
                restart.append({"role": "user", "content": [text_block(summary.preserved)]})
            was_asked_for = restart is not None and stretch.trigger == "manual"
            yield Step(added, message, charges[found], idle[found], restart, was_asked_for)
            added, restart = [], None
        said.update(block.get("text", "") for block in all_blocks(stretch.messages))


def _newly_typed(restart: list[Message], said: set[str]) -> list[Message]:
    """The prompt that came after a compaction, without the summary and what was carried over."""
    texts = (block["text"] for block in all_blocks(restart[-1:]) if block["type"] == "text")
    new = [t for t in texts if t not in said and voice_of_user_text(t) is not Voice.HOST]
    return [{"role": "user", "content": list(map(text_block, new))}] if new else []
