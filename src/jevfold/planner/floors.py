"""What matters although agents seldom write it again. It is kept by rule, under every judge."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from jevfold.core.declarations import signature_end
from jevfold.core.history import History, Unit
from jevfold.core.ranking import Span
from jevfold.core.tools import ToolKind
from jevfold.planner.failures import failure_spans
from jevfold.planner.prose import whole

_PASTED_IMAGES = 2
_CONCLUSIONS = 2
_CONCLUSION_BYTES = 500
_CONCLUSION_HEADING = re.compile(
    rb"\n[#* ]{0,8}(?:Conclusion|Verdict|Summary|Root cause|Recommendation|Bottom line)", re.I
)
_AGENT_FOOTER = re.compile(rb"agentId: |<usage>")
_TASK_NUMBER = re.compile(r"Task #(\w+) created")
_IN_USE_TURNS = 100
_HALF_LIFE_TURNS = 20
_TYPE_WEIGHT = 6
_RESULT_MENTION_WEIGHT = 0.1
_MAX_DECLARATIONS = 200


def floors(history: History) -> list[tuple[float, list[Span]]]:
    """Groups of spans, each with the share of the room that it may take."""
    errors, places = failure_spans(history)
    return [
        (0.25, errors),
        (0.10, list(_todo_list(history))),
        (0.06, list(_declarations_in_use(history))),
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
        if (listed := pieces.get("todos", pieces.get("plan"))) is not None:
            yield whole(history, listed, "the current todo list")
            return
        if texts.get("status") in ("completed", "deleted"):
            done.add(texts.get("taskId", ""))
        created = _TASK_NUMBER.match(texts.get("result", ""))
        if created and created[1] not in done and unit.target_piece >= 0:
            yield whole(history, unit.target_piece, "an open task")._replace(exact=False)


def _declarations_in_use(history: History) -> Iterator[Span]:
    """The newest declaration of each name that later turns mention, the most used first."""
    rows, words, found = history.rows, history.words, history.declarations
    piece_weights = np.zeros(len(history.pieces))
    for unit in reversed(history.units):
        age = history.last_turn - unit.last_turn
        if age > _IN_USE_TURNS:
            break
        for piece in unit.pieces if unit.kind not in ("thinking", "opaque") else ():
            is_output = history.pieces[piece].kind == "result" and not unit.failed
            voice = _RESULT_MENTION_WEIGHT if is_output else 1
            piece_weights[piece] = voice * _HALF_LIFE_TURNS / (_HALF_LIFE_TURNS + age)
    named = found.word >= 0
    word, row = found.word[named], found.row[named]
    newest = np.full(words.count, -1)
    np.maximum.at(newest, word, row)
    is_type = np.zeros(words.count, bool)
    is_type[word] = found.is_type[named]
    # A lower-case English word in prose is no sign that the function of that name is in use.
    newest[~(words.is_name | (words.is_capitalised & is_type))] = -1

    uses = np.flatnonzero(newest[words.id] >= 0)
    ids, pieces = words.id[uses], rows.piece[words.row[uses]]
    later = pieces > rows.piece[newest[ids]]
    pairs = np.sort(ids[later] * len(history.pieces) + pieces[later])
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # np.unique would first import numpy.ma
    ids, pieces = np.divmod(pairs, len(history.pieces))
    heat = np.bincount(ids, piece_weights[pieces], words.count) * np.where(is_type, _TYPE_WEIGHT, 1)
    for id in np.argsort(-heat, kind="stable")[:_MAX_DECLARATIONS].tolist():
        if heat[id] <= 0:
            return
        start = int(newest[id])
        if history.units[history.unit_of_piece[rows.piece[start]]].kind == "call":
            yield Span(start, signature_end(rows, start), f"declares {words.spelling(id)}, in use")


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
    end = max([*rows.matching(_AGENT_FOOTER, report), report.stop][0], report.start + 1)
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
