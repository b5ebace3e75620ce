"""The report as one self-contained page.

The conversation enters the page only as JSON, and the scripts put it on screen only as text nodes.
The content security policy backs that up: no other script or style, no markup from strings, and
no request of any kind.
"""

import base64
import hashlib
import json
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from jevfold.core.plan import Plan
from jevfold.core.text.surrogates import encode
from jevfold.core.view import Part
from jevfold.report import KIND_NAMES, Subject, UnitView, by_kind, by_tool, gist, unit_views
from jevfold.report.output import Block, Place, places
from jevfold.report.stretches import is_whole, stretches_of

_TWO_IN_UTF16 = re.compile("[\U00010000-\U0010ffff]")
_STYLES = ("theme", "overview", "explorer")
# They are joined into one module.
_SCRIPTS = ("dom", "search", "summary", "map", "list", "text", "about", "detail", "address", "app")


def render(parts: Sequence[Part], plan: Plan, output: Sequence[Block], subject: Subject) -> bytes:
    """`plan` was made for `parts`, and applying it gives `output`."""
    units = unit_views(parts, plan)
    in_blocks = [_offsets_in(block.text) for block in output]

    def placed(place: Place | None) -> list[int] | None:
        return None if place is None else [place.block, *map(in_blocks[place.block], place[1:])]

    data = subject._asdict() | {
        "stats": plan.stats._replace(seconds=0)._asdict(),  # the same plan gives the same bytes
        "kindNames": KIND_NAMES,
        "kinds": [total._asdict() for total in by_kind(plan.decisions)],
        "tools": [total._asdict() for total in by_tool(plan.decisions)],
        "units": [
            _unit(unit) | {"place": placed(place)}
            for unit, place in zip(units, places(parts, units, output), strict=True)
        ],
        "output": output,
    }
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    page = Template(_asset("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # Without "<", no text can close its element or open a comment.
        data=json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c"),
    )
    return encode(page)


def _unit(unit: UnitView) -> dict[str, Any]:
    decision = unit.decision
    numbers = {excerpt.original: number for number, excerpt in enumerate(decision.excerpts)}
    return {
        "number": decision.unit,
        "turn": decision.turn,
        "kind": decision.kind,
        "action": decision.action,
        "whyKept": unit.explanation.why_kept,
        "whyCut": unit.explanation.why_cut,
        "before": decision.tokens_before,
        "after": decision.tokens_after,
        "tool": decision.tool,
        "gist": gist(decision),
        "callId": decision.call_id,
        "failed": decision.failed,
        "isInPlace": bool(unit.seen),
        "isOnlyCounted": not (unit.seen or decision.note),
        "originals": _originals(unit),
        # A text that stays whole is stored once: a number names its place among the originals.
        "seen": [
            {"name": name, "text": text and numbers.get(text, text)}
            for name, text in unit.seen_texts
        ],
    }


def _originals(unit: UnitView) -> list[dict[str, Any]]:
    in_seen = [_offsets_in(text or "") for _, text in unit.seen_texts]
    originals = []
    for excerpt, stretches in zip(unit.decision.excerpts, stretches_of(unit), strict=True):
        offset = _offsets_in(excerpt.original)
        kept = [
            {"start": offset(start), "end": offset(end), "why": why}
            | {"seen": seen, "seenStart": in_seen[seen](seen_start)}
            for start, end, seen, seen_start, why in stretches
        ]
        originals.append(
            {
                "name": excerpt.name,
                "text": excerpt.original,
                "id": excerpt.id,
                "firstLine": excerpt.first_line,
                "whole": is_whole(excerpt),
                "kept": kept,
            }
        )
    return originals


def _offsets_in(text: str) -> Callable[[int], int]:
    """From Python's offsets to JavaScript's, which counts an emoji as two."""
    wide = [] if text.isascii() else [found.start() for found in _TWO_IN_UTF16.finditer(text)]
    return lambda offset: offset + bisect_left(wide, offset)


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
