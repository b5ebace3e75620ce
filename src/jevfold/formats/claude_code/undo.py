"""Take the last compaction out of a transcript.

The client leaves the old rows above the compaction's boundary, and writes what it kept once more
below it. Those copies are no newer than the boundary, which tells them from the work done since.
"""

from collections import Counter
from collections.abc import Sequence

from jevfold.errors import UsageError
from jevfold.formats.claude_code.branch import live_branch
from jevfold.formats.claude_code.records import (
    Record,
    blocks_of,
    is_boundary,
    text_at,
    with_content,
)
from jevfold.formats.claude_code.repair import THINKING

NOTHING_TO_UNDO = (
    "this conversation holds no compaction to undo. If it is a fork, undo in the one it came from"
)


def without_last_compaction(records: Sequence[Record]) -> list[Record]:
    """The rows before it, exactly, and then all that was said and done after it."""
    at = next((at for at in reversed(range(len(records))) if is_boundary(records[at])), 0)
    before = live_branch(records[:at], Counter())
    if not before:
        raise UsageError(NOTHING_TO_UNDO)
    restored, time = list(records[:at]), text_at(records[at], "timestamp") or ""
    parent = before[-1]["uuid"]
    for row in live_branch(records, Counter()):
        if (text_at(row, "timestamp") or "") <= time or row.get("isCompactSummary"):
            continue
        if blocks := blocks_of(row):
            # Thinking is signed with the history that it followed, and that changes.
            blocks = [block for block in blocks if block.get("type") not in THINKING]
            if not blocks:
                continue
        if blocks and row["type"] == "assistant":
            row = with_content(row, blocks)
            row["message"].pop("usage", None)  # the client would believe this size
        restored.append(row | {"parentUuid": parent})
        parent = row["uuid"]
    return restored
