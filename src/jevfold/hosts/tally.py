"""What a host counts for one conversation: how much is folded, and how much was not sent.

These figures change with every turn, so each conversation has a small file of its own, outside the
archive. It holds no text, and losing it costs only the figures.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path

from jevfold.core.text.surrogates import encode
from jevfold.settings.home import data_folder


@dataclass(frozen=True)
class Tally:
    folded: int = 0
    """The tokens that compactions have taken out of the present context."""
    not_sent: int = 0
    """`folded`, summed over the requests so far."""
    tokens_left: int = 0
    """The size after the last compaction, or when one was last skipped or undone."""
    last_counted: str = ""
    """The host's name for the newest request in `not_sent`."""

    @classmethod
    def of(cls, conversation: str) -> "Tally":
        return _read(_path(conversation))

    def save(self, conversation: str) -> None:
        with suppress(OSError):
            _folder().mkdir(parents=True, exist_ok=True, mode=0o700)
            _path(conversation).write_text(json.dumps(asdict(self)), encoding="utf-8")

    def after_compaction(self, before: int, after: int) -> "Tally":
        return replace(self, folded=max(0, self.folded + before - after), tokens_left=after)

    def after_requests(self, count: int, room: int) -> "Tally":
        """`room` is what the context has free: no more than that could have been sent."""
        return replace(self, not_sent=self.not_sent + count * max(0, min(self.folded, room)))

    def status_line(self, tokens: int, limit: int) -> str:
        size = f"{_short(tokens or self.tokens_left)} of {_short(limit)}"
        return f"jevfold: {size} · {_short(self.folded)} folded · {_short(self.not_sent)} not sent"


def all_not_sent() -> int:
    return sum(_read(path).not_sent for path in _folder().glob("*.json"))


def _read(path: Path) -> Tally:
    try:
        return Tally(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return Tally()


def _folder() -> Path:
    return data_folder() / "tallies"


def _path(conversation: str) -> Path:
    return _folder() / f"{sha256(encode(conversation)).hexdigest()[:32]}.json"


def _short(tokens: int) -> str:
    if tokens >= 999_500:
        return f"{tokens / 1e6:.1f}M"
    return f"{tokens / 1e3:.0f}k" if tokens >= 1000 else str(tokens)
