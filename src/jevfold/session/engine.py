"""The one path from a view to its compacted messages, which every host takes."""

import time
from dataclasses import replace
from typing import Any

from jevfold.archive import Archive
from jevfold.core.markers import ids_named
from jevfold.core.options import Options
from jevfold.core.original import Original, id_of
from jevfold.core.plan import Plan
from jevfold.core.ranking import Judge
from jevfold.core.text.surrogates import without_surrogates
from jevfold.core.units import read_history
from jevfold.core.view import View
from jevfold.judges.local import LocalJudge
from jevfold.planner.planning import make_plan

_EXTRA_FIELDS = "other fields of dropped messages"


def plan(
    view: View, options: Options, archive: Archive, conversation: str, judge: Judge | None = None
) -> Plan:
    """Decide what would leave. Reads the originals that earlier folds name, and writes nothing."""
    start = time.perf_counter()
    named = ids_named(view.parts)
    history = read_history(view.parts, archive.get(conversation, named) if named else {})
    made = make_plan(history, judge or LocalJudge(), options)
    return replace(made, stats=made.stats._replace(seconds=time.perf_counter() - start))


def commit(view: View, plan: Plan, archive: Archive, conversation: str) -> list[Any]:
    """Archive what leaves, and only then hand over the edited messages."""
    originals = plan.originals
    if fields := view.extra_fields(plan.edits):
        originals = [*originals, Original(id_of(fields), "text", _EXTRA_FIELDS, fields)]
    if originals:
        archive.put(conversation, originals)
    return [without_surrogates(message) for message in view.apply(plan.edits)]
