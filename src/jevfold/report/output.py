"""The compacted conversation as the model will read it, and where each unit stands in it."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jevfold.core.markers import MARKER
from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.units import argument_text
from jevfold.core.view import Call, Media, Part, Result, Text, Thinking
from jevfold.report import KIND_NAMES, UnitView


class Block(NamedTuple):
    heading: str
    text: str


class Place(NamedTuple):
    block: int
    start: int
    end: int


def block_of(part: Part) -> Block:
    if isinstance(part, Call):
        return Block(f"Assistant calls {part.tool}", _arguments(part))
    if isinstance(part, Result):
        return Block("Result, failed" if part.failed else "Result", part.text)
    if isinstance(part, Media):
        return Block(f"Attachment: {part.kind}, {part.tokens:,} tokens", "")
    other = "thinking" if isinstance(part, Thinking) else "opaque"
    return Block(KIND_NAMES[part.voice.value if isinstance(part, Text) else other], part.text)


def places(
    parts: Sequence[Part], units: Sequence[UnitView], blocks: Sequence[Block]
) -> Iterator[Place | None]:
    """For each unit of `parts`: its entry, the line that counts it, or else its first block."""
    logs = {found[1]: at for at, (_, text) in enumerate(blocks) if (found := MARKER.match(text))}
    unclaimed: dict[str, deque[int]] = defaultdict(deque)
    for at, block in enumerate(blocks):
        unclaimed[block.text].append(at)
    reached: dict[int, int] = defaultdict(int)
    for unit in units:
        note, place = without_surrogates(unit.note), None
        if note and (at := logs.get(unit.decision.log, -1)) >= 0:
            start = blocks[at].text.find(note, reached[at])
            if start > 0:  # entries come in order, and may be alike
                reached[at] = start + len(note)
            place = Place(at, max(start, 0), max(start, 0) + len(note))
        if unit.seen:
            first = parts[unit.decision.parts[0]]
            text = _arguments(first) if isinstance(first, Call) else unit.seen[0].text or ""
            if waiting := unclaimed[without_surrogates(text)]:
                place = Place(waiting.popleft(), 0, len(text))
        yield place


def _arguments(call: Call) -> str:
    return "\n".join(f"{name}: {argument_text(value)}" for name, value in call.arguments.items())
