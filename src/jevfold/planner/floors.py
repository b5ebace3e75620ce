"""What matters although agents seldom write it again. It is kept by rule, under every judge."""

import re
from collections.abc import Iterator
from itertools import islice

from jevfold.core.agents.results import SUBAGENT_FOOTER, task_closed, task_opened
from jevfold.core.agents.tools import TODO_LIST_KEYS, ToolKind
from jevfold.core.history import History, Unit
from jevfold.core.ranking import Span
from jevfold.planner.definitions import Definitions
from jevfold.planner.failures import failure_spans
from jevfold.planner.prose import whole

_PASTED_IMAGES = 2
_CONCLUSIONS = 2
_CONCLUSION_BYTES = 500
_CONCLUSION_HEADING = re.compile(
    rb"\n[#* ]{0,8}(?:Conclusion|Verdict|Summary|Root cause|Recommendation|Bottom line)", re.I
)


def floors(history: History) -> list[tuple[float, list[Span]]]:
    """Groups of spans, each with the share of the room that it may take."""
    errors, places = failure_spans(history)
    definitions = Definitions(history)
    return [
        (0.25, errors),
        (0.10, list(_todo_list(history))),
        (0.15, list(definitions.asked_about())),
        (0.06, list(definitions.in_use())),
        (0.05, list(_conclusions(history))),
        (0.10, places),
        (0.30, list(_pasted_images(history))),
    ]


def _todo_list(history: History) -> Iterator[Span]:
    """The newest whole list, and the tasks that were made one by one and are not done."""
    done: set[str] = set()
    for unit in reversed(history.calls):
        if unit.tool_kind is not ToolKind.TODO or unit.failed:
            continue
        pieces = {history.pieces[number].name: number for number in unit.pieces}
        texts = {name: history.pieces[number].text for name, number in pieces.items()}
        if listed := [pieces[key] for key in TODO_LIST_KEYS if key in pieces]:
            yield whole(history, listed[0], "the current todo list")
            return
        if closed := task_closed(texts):
            done.add(closed)
        opened = task_opened(texts.get("result", ""))
        if opened and opened not in done and unit.target_piece >= 0:
            yield whole(history, unit.target_piece, "an open task")._replace(exact=False)


def _conclusions(history: History) -> Iterator[Span]:
    reports = (
        unit
        for unit in reversed(history.calls)
        if unit.tool_kind is ToolKind.SUBAGENT and not unit.failed
    )
    for unit in islice(reports, _CONCLUSIONS):
        yield from _conclusion(unit, history)


def _conclusion(unit: Unit, history: History) -> Iterator[Span]:
    """Under a heading that announces it, or else at the end of the report."""
    rows, results = history.rows, history.pieces_of(unit, "result")
    if not results:
        return
    report = history.rows_of(max(results, key=history.piece_tokens.__getitem__))
    end = max([*rows.matching(SUBAGENT_FOOTER, report), report.stop][0], report.start + 1)
    if headings := rows.matching(_CONCLUSION_HEADING, range(report.start, end)):
        start = headings[-1] + 1
        reach = int(rows.start.searchsorted(rows.start[start] + _CONCLUSION_BYTES))
        end = min(end, reach)
    else:
        reach = int(rows.start.searchsorted(rows.end[end - 1] - _CONCLUSION_BYTES))
        start = min(max(report.start, reach), end - 1)
    yield Span(start, end, "a subagent's conclusion")


def _pasted_images(history: History) -> Iterator[Span]:
    images = (unit for unit in reversed(history.units) if unit.kind == "media")
    for unit in islice(images, _PASTED_IMAGES):
        yield whole(history, unit.pieces.start, "one of the newest pasted images")
