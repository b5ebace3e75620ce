"""The report as one self-contained page.

The conversation enters the page only as JSON, and the scripts put it on screen only as text nodes.
The content security policy backs that up: no other script or style, no markup from strings, and
no request of any kind.
"""

import base64
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from jevfold.core.plan import Excerpt, Plan
from jevfold.core.text.surrogates import encode
from jevfold.core.view import Part
from jevfold.report import KIND_NAMES, UnitView, by_kind, by_tool, gist, unit_views

_PART_OF_LINE = re.compile(r"^\[(?:\S+ )?(\d+) part\]\n(.*)", re.MULTILINE)
_STYLES = ("theme", "overview", "explorer")
_SCRIPTS = ("dom", "summary", "map", "list", "text", "detail", "app")  # joined into one module


def render(parts: Sequence[Part], plan: Plan, title: str, warnings: Sequence[str] = ()) -> bytes:
    """`plan` is one that was made for `parts`."""
    data = {
        "title": title,
        "stats": plan.stats._replace(seconds=0)._asdict(),  # the same plan gives the same bytes
        "warnings": warnings,
        "kindNames": KIND_NAMES,
        "kinds": [total._asdict() for total in by_kind(plan.decisions)],
        "tools": [total._asdict() for total in by_tool(plan.decisions)],
        "units": [_unit(unit) for unit in unit_views(parts, plan)],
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
    places = {excerpt.original: place for place, excerpt in enumerate(decision.excerpts)}
    return {
        "number": decision.unit,
        "turn": decision.turn,
        "kind": decision.kind,
        "action": decision.action,
        "score": decision.score,
        "reason": decision.reason,
        "before": decision.tokens_before,
        "after": decision.tokens_after,
        "tool": decision.tool,
        "gist": gist(decision),
        "callId": decision.call_id,
        "failed": decision.failed,
        "note": unit.note,
        "originals": [_original(excerpt) for excerpt in decision.excerpts],
        # A text that stays whole is stored once: a number names its place among the originals.
        "seen": [
            {"name": name, "text": text and places.get(text, text)} for name, text in unit.seen
        ],
    }


def _original(excerpt: Excerpt) -> dict[str, Any]:
    parts = defaultdict(list)
    for line, text in _PART_OF_LINE.findall(excerpt.shown)[::-1]:
        parts[int(line)].append(text)
    return {
        "name": excerpt.name,
        "text": excerpt.original,
        "id": excerpt.id,
        "firstLine": excerpt.first_line,
        "whole": not excerpt.kept and excerpt.shown.strip() == excerpt.original.strip(),
        "kept": [
            [first, last, parts[first].pop() if parts[first] else None]
            for first, last in excerpt.kept
        ],
    }


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
