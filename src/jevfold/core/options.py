"""What one compaction is asked to do."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from jevfold.errors import UsageError


@dataclass(frozen=True)
class Options:
    """Sizes are estimated tokens of the messages alone, without system prompt or tool schemas."""

    target_tokens: int | None = None
    """A size to fill and not to pass. Without one, the judge's own cut-off applies."""
    ceiling_tokens: int | None = None
    """Without a target: a size that is never passed, even if prose has to leave for it."""
    focus: str | None = None
    """Free text whose subject is favoured."""
    keep: tuple[str, ...] = ()
    """Calls to leave whole: a call's id, a unit's number, a tool's name or a path pattern."""
    keep_thinking: bool = False
    """Keep thinking after the first edit. Models that bind it to the history refuse that."""
    keep_replies: bool = False
    """Keep each reply that has thinking and calls in its place, for a provider that needs that."""
    keep_prose: bool = False
    """Keep every text, the host's notices too, before any tool traffic."""
    recall_tool: str = "recall"
    """The tool that a log calls. Empty where the model has no such tool."""
    recent_turns: int = 6
    """Tool traffic in this many of the newest turns leaves last."""
    explains: bool = False
    """Also work out why each passage stays or leaves. It takes time, and changes no decision."""

    def __post_init__(self) -> None:
        for name in ("target_tokens", "ceiling_tokens"):
            size = getattr(self, name)
            if size is not None and (type(size) is not int or size < 1):
                raise UsageError(f"{name} must be a whole number above 0, not {size!r}")
        if self.focus is not None and not isinstance(self.focus, str):
            raise UsageError(f"focus must be text, not {type(self.focus).__name__}")


def pin_names(pin: str, number: int, call_id: str, tool: str, target: str) -> bool:
    """Whether a `keep` entry names a unit: by number, call id, tool or path pattern."""
    if not pin:
        return False
    if pin.isdecimal():  # never a folder's name, or pinning one unit could pin many
        return pin in (str(number), call_id)
    if pin == call_id or (tool and fnmatchcase(tool.lower(), pin.lower())):
        return True
    return bool(target) and _covers(pin.replace("\\", "/"), target.replace("\\", "/"))


def _covers(pattern: str, path: str) -> bool:
    """A pattern may begin at any folder of the path, and a folder covers all below it."""
    pattern = pattern.removeprefix("./").removeprefix("**/").strip("/")
    # The plain comparison is for paths that look like patterns, such as app/[id]/page.tsx.
    return f"/{pattern}/" in f"/{path}/" or any(
        fnmatchcase(f"/{path}/", f"*/{spelling}/*")
        for spelling in (pattern, pattern.replace("/**/", "/"))
    )
