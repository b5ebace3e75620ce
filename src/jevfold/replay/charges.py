"""Read what each request was charged for, from the usage that an agent saved with its replies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from jevfold.errors import InputError
from jevfold.formats import codex, sessions
from jevfold.formats.anthropic_blocks import call_block
from jevfold.replay.text import blocks, text_of

_Row = dict[str, Any]
_MOST_TOKENS = 10**9
_LIFETIMES = {"ephemeral_1h_input_tokens": 3600, "ephemeral_5m_input_tokens": 300}
# What each agent calls the counts, in the order of a Charge's fields.
_ANTHROPIC_COUNTS = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
)
_OPENAI_COUNTS = ("input_tokens", "cached_input_tokens", "", "output_tokens")
_PI_COUNTS = ("input", "cacheRead", "cacheWrite", "output")
_OPENCODE_COUNTS = ("input", "read", "write", "output")


@dataclass
class Charge:
    """One request. The four counts are tokens, and do not overlap."""

    time: float
    """In seconds since the epoch."""
    model: str
    uncached: int = 0
    read: int = 0
    written: int = 0
    output: int = 0
    cache_seconds: float | None = None
    """How long the request asked for its prompt to be cached, if that is known."""
    keys: list[str] = field(default_factory=list)
    """What its reply is known by: each call's id or text, and each text."""

    @property
    def context(self) -> int:
        return self.uncached + self.read + self.written


def charges_in(rows: Sequence[_Row]) -> list[Charge]:
    """The main conversation's, oldest first. Empty where a format records no usage."""
    if sessions.is_pi_session(rows):
        read = _of_pi
    elif rows and sessions.is_opencode_export(rows[0]):
        read = _of_opencode
    else:
        read = _of_codex if codex.is_rollout(rows) else _of_claude_code
    return [charge for charge in read(rows) if charge.context]


def _of_claude_code(rows: Sequence[_Row]) -> Iterator[Charge]:
    """A reply is logged block by block, and only its last row has the whole count of output."""
    by_reply: dict[object, Charge] = {}
    lifetime = None
    for at, row in enumerate(rows):
        message = row.get("message")
        if row.get("isSidechain") or not (isinstance(message, dict) and message.get("usage")):
            continue
        usage, id = message["usage"], message.get("id") or at
        if id not in by_reply:
            written = usage.get("cache_creation") or {}
            lifetime = next((n for key, n in _LIFETIMES.items() if written.get(key)), lifetime)
            by_reply[id] = _charge(_time(row), message.get("model"), usage, _ANTHROPIC_COUNTS)
            by_reply[id].cache_seconds = lifetime
            yield by_reply[id]
        by_reply[id].output = max(by_reply[id].output, _count(usage, "output_tokens"))
        by_reply[id].keys += (block.get("id") or text_of(block) for block in blocks(message))


def _of_codex(rows: Sequence[_Row]) -> Iterator[Charge]:
    """The count follows the reply and its results, and is repeated when a rate limit changes."""
    model, info, time = "", None, 0.0
    keys: list[str] = []
    for row in rows:
        payload = row.get("payload") or {}
        kind = payload.get("type") or ""
        if row.get("type") == "turn_context":
            model = payload.get("model") or model
        elif row.get("type") == "response_item":
            if payload.get("role") == "assistant" or kind.endswith("_call"):
                time = time if keys else _time(row)
                keys += [payload.get("call_id") or "", *map(text_of, blocks(payload))]
        elif kind == "token_count" and payload.get("info") not in (None, info):
            info = payload["info"]
            time = time if keys else _time(row)
            charge = _charge(time, model, info["last_token_usage"], _OPENAI_COUNTS)
            charge.uncached = max(0, charge.uncached - charge.read)
            charge.keys, keys = keys, []
            yield charge


def _of_pi(rows: Sequence[_Row]) -> Iterator[Charge]:
    for row in rows:
        message = row.get("message") or {}
        if message.get("role") == "assistant" and (usage := message.get("usage")):
            charge = _charge(_time(row), message.get("model"), usage, _PI_COUNTS)
            charge.keys = [b.get("text") or _of_call(b.get("arguments")) for b in blocks(message)]
            yield charge


def _of_opencode(rows: Sequence[_Row]) -> Iterator[Charge]:
    for message in rows[0]["messages"]:
        info, keys = message["info"], []
        for part in message["parts"]:
            if part["type"] in ("text", "tool"):
                keys.append(part.get("text") or _of_call(part.get("state", {}).get("input")))
            elif part["type"] == "step-finish" and (tokens := part.get("tokens")):
                usage, time = tokens | tokens.get("cache", {}), info["time"]["created"] / 1000
                charge = _charge(time, info.get("modelID"), usage, _OPENCODE_COUNTS)
                charge.output += _count(usage, "reasoning")
                charge.keys, keys = keys, []
                yield charge


def _charge(time: float, model: object, usage: _Row, names: Sequence[str]) -> Charge:
    uncached, read, written, output = (_count(usage, name) for name in names)
    return Charge(time, str(model or ""), uncached, read, written, output)


def _count(usage: _Row, name: str) -> int:
    count = int(usage.get(name) or 0)
    if not 0 <= count <= _MOST_TOKENS:
        raise InputError(f"a request's {name} is no count from 0 to {_MOST_TOKENS:,}")
    return count


def _of_call(arguments: _Row | None) -> str:
    """These agents' ids can be too long to survive reading, so a call is known by its text."""
    return text_of(call_block("", "", arguments or {}))


def _time(row: _Row) -> float:
    return datetime.fromisoformat(row["timestamp"]).timestamp()
