"""The one path from a view to its compacted messages."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from jevfold.archive import Archive
from jevfold.core.agents.tools import kind_of, target_key
from jevfold.core.history import History
from jevfold.core.listing import ids_to_unfold
from jevfold.core.markers import MARKER, ids_named
from jevfold.core.options import Options
from jevfold.core.original import Original, original_of
from jevfold.core.plan import Plan
from jevfold.core.ranking import Judge
from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.units import argument_text, read_history
from jevfold.core.view import Call, Edits, Media, Part, Result, Text, Thinking, View
from jevfold.judges.local import LocalJudge
from jevfold.planner.planning import make_plan

_EXTRA_FIELDS = "other fields of dropped messages"


@runtime_checkable
class LimitedEdits(Protocol):
    """What a view adds if its host cannot carry out every edit."""

    def pin_refused(self, edits: Edits) -> bool:
        """Pin the parts whose edits the host would refuse. Returns whether any are newly pinned."""
        ...

    def lost_thinking(self, edits: Edits) -> list[str]:
        """The thinking that these edits keep, but that the host would drop."""
        ...


def plan(
    view: View,
    options: Options | Callable[[History], Options],
    archive: Archive,
    conversation: str,
    judge: Judge | None = None,
) -> Plan:
    """Decide what would leave. Reads the originals that earlier folds name, and writes nothing."""
    start = time.perf_counter()
    named = ids_named(view.parts)
    originals = _originals_behind(named, archive, conversation)
    while True:
        history = read_history(view.parts, originals)
        chosen = options(history) if callable(options) else options
        made = make_plan(history, judge or LocalJudge(), chosen)
        if not (isinstance(view, LimitedEdits) and view.pin_refused(made.edits)):
            break
    stats = made.stats
    if missing := named - originals.keys():
        stats = stats._replace(warnings=(*stats.warnings, *_out_of_reach(view.parts, missing)))
    return replace(made, stats=stats._replace(seconds=time.perf_counter() - start))


def _originals_behind(wanted: set[str], archive: Archive, conversation: str) -> dict[str, Original]:
    """Those that markers name, and those that the listings among them name in turn."""
    originals: dict[str, Original] = {}
    asked: set[str] = set()
    while wanted := wanted - asked:
        found = archive.get(conversation, wanted)
        originals |= found
        asked, wanted = asked | wanted, ids_to_unfold(found.values())
    return originals


def commit(view: View, plan: Plan, archive: Archive, conversation: str) -> list[Any]:
    """Archive what leaves, and only then hand over the edited messages."""
    originals = list(plan.originals)
    if fields := view.extra_fields(plan.edits):
        originals.append(original_of("text", _EXTRA_FIELDS, fields))
    if isinstance(view, LimitedEdits):
        originals += (
            original_of("thinking", "thinking", t) for t in view.lost_thinking(plan.edits)
        )
    if originals:
        archive.put(conversation, originals)
    return [without_surrogates(message) for message in view.apply(plan.edits)]


def archive_whole(view: View, archive: Archive, conversation: str) -> None:
    archive.put(conversation, [original for original in _originals(view.parts) if original.text])


def _originals(parts: Sequence[Part]) -> Iterator[Original]:
    sources: dict[str | None, str] = {None: "pasted"}
    for part in parts:
        if isinstance(part, Call):
            key = target_key(kind_of(part.tool, part.arguments), part.arguments)
            source = sources[part.id] = f"{part.tool} {part.arguments[key]}" if key else part.tool
            for value in part.arguments.values():
                yield original_of("argument", source, argument_text(value))
        elif isinstance(part, Result):
            yield original_of("result", sources.get(part.call_id, "result"), part.text)
        elif isinstance(part, Media):
            yield original_of("media", sources.get(part.call_id, "result"), json.dumps(part.block))
        elif isinstance(part, Thinking):
            yield original_of("thinking", "thinking", part.text)
        else:
            yield original_of("text", part.voice.value if isinstance(part, Text) else "", part.text)


def _out_of_reach(parts: Sequence[Part], missing: set[str]) -> list[str]:
    """A warning, if some markers name originals that the conversation does not hold."""
    texts = [part.text for part in parts if isinstance(part, Text | Result)]
    texts += [str(v) for part in parts if isinstance(part, Call) for v in part.arguments.values()]
    # Further inside a text, a marker may be only something that a tool printed.
    lost = sorted(missing & {found[1] for found in map(MARKER.match, texts) if found})
    if not lost:
        return []
    return [
        f"the originals of earlier markers cannot be recalled ({len(lost)}, such as {lost[0]}): "
        "they were forgotten, or belong to another conversation or archive"
    ]
