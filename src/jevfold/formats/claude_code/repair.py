"""Put a branch's rows in the order of a request, and mend what the API would refuse.

Each response is followed by its results, one a row, and only then by whatever else was logged
while it ran. Every change but the order is counted in `repairs`.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

from jevfold.formats.claude_code.records import (
    Block,
    Record,
    answered_by,
    as_blocks,
    blocks_of,
    called_by,
    is_dialogue,
    is_prompt,
    response_of,
    user_row,
    with_content,
)
from jevfold.formats.repairs import (
    ASSISTANT_FIRST,
    NO_MESSAGE,
    NO_OPENING,
    NO_RESULT,
    ORPHANS,
    TRAILING_THINKING,
    UNANSWERED,
)

THINKING = ("thinking", "redacted_thinking")


def is_sent(record: Record) -> bool:
    """The client shows API errors as assistant rows, and keeps them from the model."""
    return is_dialogue(record) and not record.get("isApiErrorMessage")


def in_request_order(branch: Iterable[Record], repairs: Counter[str]) -> list[Record]:
    results: dict[str, deque[Record]] = defaultdict(deque)
    others = []
    for row in _split(_cleaned(branch, repairs)):
        if row.get("type") == "user" and (calls := answered_by(row)):
            results[calls[0]].append(row)
        others.append(row)
    places = {id(row): place for place, row in enumerate(others)}
    ordered: list[Record] = []
    for response, riders in _responses(others):
        ordered += _without_trailing_thinking(response, repairs)
        answers = [
            results[call].popleft() if results[call] else _stand_in(row, call, repairs)
            for row in response
            for call in called_by(row)
        ]
        ordered += sorted(answers, key=lambda row: places.get(id(row), len(places)))
        ordered += riders
    repairs[ORPHANS] += sum(map(len, results.values()))
    first = next((at for at, row in enumerate(ordered) if is_sent(row)), None)
    if first is not None and ordered[first]["type"] == "assistant":
        repairs[ASSISTANT_FIRST] += 1
        ordered.insert(first, user_row(ordered[first], "opening", as_blocks(NO_OPENING), True))
    return ordered


def _cleaned(branch: Iterable[Record], repairs: Counter[str]) -> Iterator[Record]:
    """Without empty texts, and without calls, results and responses that were logged twice."""
    seen: dict[tuple[str, str], Block] = {}
    latest_call: dict[str, int] = {}
    for place, row in enumerate(branch):
        if not is_sent(row):
            yield row
            continue
        blocks, kept = blocks_of(row), []
        for block in blocks:
            key = _identity(row, block, latest_call)
            if block.get("type") == "text" and not str(block.get("text") or "").strip():
                repairs["empty texts, left out"] += 1
            elif key and seen.get(key) == block:
                repairs["repeated blocks, left out"] += 1
            else:
                if key:
                    seen[key] = block
                if block.get("type") == "tool_use":
                    latest_call[str(block.get("id"))] = place
                if block.get("is_error") and not block.get("content"):
                    repairs["failures without a message, given one"] += 1
                    block = block | {"content": NO_MESSAGE}
                kept.append(block)
        if kept:
            yield row if kept == blocks else with_content(row, kept)


def _identity(row: Record, block: Block, latest_call: dict[str, int]) -> tuple[str, str] | None:
    kind, response = block.get("type"), response_of(row)
    if kind == "tool_result":
        call = str(block.get("tool_use_id"))
        return f"result of {latest_call.get(call)}", call
    if response is None:
        return None
    return response, str(block.get("id") or block.get("text") or block.get("signature"))


def _split(rows: Iterable[Record]) -> Iterator[Record]:
    """Each result in a row of its own, and what shared its row in one more."""
    for row in rows:
        blocks = blocks_of(row) if row.get("type") == "user" else []
        if len(blocks) < 2 or not answered_by(row):
            yield row
            continue
        first, *results = ([block] for block in blocks if block.get("type") == "tool_result")
        rest = [block for block in blocks if block.get("type") != "tool_result"]
        yield with_content(row, first)
        for place, content in enumerate(filter(None, [*results, rest])):
            yield user_row(row, f"part {place}", content)


def _responses(rows: Iterable[Record]) -> Iterator[tuple[list[Record], list[Record]]]:
    """The rows of each response, and those that are not results, up to the next response."""
    response: list[Record] = []
    riders: list[Record] = []
    may_continue = False
    for row in rows:
        if row.get("type") == "assistant" and is_sent(row):
            if not (may_continue and response_of(row) == response_of(response[0])):
                yield response, riders
                response, riders = [], []
            response.append(row)
            may_continue = True
        elif not answered_by(row):
            riders.append(row)
            may_continue &= not is_prompt(row)
        elif may_continue and response_of(response[0]) is None:
            may_continue = False
    yield response, riders


def _without_trailing_thinking(response: list[Record], repairs: Counter[str]) -> list[Record]:
    rows = list(response)
    while rows and (blocks := blocks_of(rows[-1]))[-1].get("type") in THINKING:
        repairs[TRAILING_THINKING] += 1
        rows[-1:] = [with_content(rows[-1], blocks[:-1])] if blocks[:-1] else []
    return rows


def _stand_in(row: Record, call: str, repairs: Counter[str]) -> Record:
    repairs[UNANSWERED] += 1
    result = {"type": "tool_result", "tool_use_id": call, "content": NO_RESULT, "is_error": True}
    return user_row(row, call, [result])
