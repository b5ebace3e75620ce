"""What is kept by rule under every judge, because it matters although agents seldom write it again.

That is: definitions in use, the newest failure and the code that it points at, open tasks, the plan
being followed, what subagents concluded, and the newest pasted images.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product

import numpy as np

from jevfold.core.agents.results import SUBAGENT_FOOTER
from jevfold.core.agents.tools import TODO_LIST_KEYS, ToolKind
from jevfold.core.history import History, Unit
from jevfold.core.ranking import Span, shifted
from jevfold.core.text.declarations import definition_end, signature_end
from jevfold.core.text.rows import Ints
from jevfold.core.text.testruns import reports_failed_tests, reports_pass
from jevfold.planner.followed_plan import followed_plan
from jevfold.planner.selection import whole
from jevfold.planner.status import Status

_IN_USE_TURNS = 100
_HALF_LIFE_TURNS = 20
_TYPE_WEIGHT = 6
_RESULT_MENTION_WEIGHT = 0.1
_MAX_SIGNATURES = 200
_FRESH_PROMPT_TURNS = 6
_MAX_BODIES = 8
_RARE_NAME_ROWS = 3


class Definitions:
    """The newest declaration of each name, where it stands in tool traffic."""

    def __init__(self, history: History) -> None:
        self._history = history
        words, found = history.words, history.declarations
        named = found.word >= 0
        self._row = np.full(words.count, -1)
        np.maximum.at(self._row, found.word[named], found.row[named])
        self._is_type = np.zeros(words.count, bool)
        self._is_type[found.word[named]] = found.is_type[named]
        # A lower-case English word in prose is no sign that the function of that name is in use.
        self._row[~(words.is_name | (words.is_capitalised & self._is_type))] = -1

    def in_use(self) -> Iterator[Span]:
        """The signature of each name that later turns mention, the most used first."""
        history, rows, words = self._history, self._history.rows, self._history.words
        piece_weights = np.zeros(len(history.pieces))
        for unit in reversed(history.units):
            age = history.last_turn - unit.last_turn
            if age > _IN_USE_TURNS:
                break
            for piece in unit.pieces if unit.kind not in ("thinking", "opaque") else ():
                is_output = history.pieces[piece].kind == "result" and not unit.failed
                voice = _RESULT_MENTION_WEIGHT if is_output else 1
                piece_weights[piece] = voice * _HALF_LIFE_TURNS / (_HALF_LIFE_TURNS + age)
        uses = np.flatnonzero(self._row[words.id] >= 0)
        ids, pieces = words.id[uses], rows.piece[words.row[uses]]
        later = pieces > rows.piece[self._row[ids]]
        pairs = np.sort(ids[later] * len(history.pieces) + pieces[later])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # np.unique would first import numpy.ma
        ids, pieces = np.divmod(pairs, len(history.pieces))
        heat = np.bincount(ids, piece_weights[pieces], words.count)
        heat = heat * np.where(self._is_type, _TYPE_WEIGHT, 1)
        hottest = np.argsort(-heat, kind="stable")[:_MAX_SIGNATURES]
        for name, start in self._in_calls(hottest[heat[hottest] > 0].tolist()):
            last = history.rows_of(rows.piece.item(start)).stop
            end = max(signature_end(rows, start), min(start + 2, last))  # a lone line says little
            yield Span(start, end, f"declares {name}, in use")

    def asked_about(self) -> Iterator[Span]:
        """The whole definition of each name in a prompt that the agent has only just been given."""
        history, ids = self._history, self._in_fresh_prompt()
        declared = list(dict.fromkeys(ids[self._row[ids] >= 0].tolist()))
        for name, start in islice(self._in_calls(declared), _MAX_BODIES):
            yield Span(start, definition_end(history.rows, start), f"the prompt names {name}")

    def records_asked_about(self) -> Iterator[Span]:
        """The newest line of output with each rare name in such a prompt, such as an order's id."""
        history, words, ids = self._history, self._history.words, self._in_fresh_prompt()
        names = list(dict.fromkeys(ids[words.is_name[ids] & (self._row[ids] < 0)].tolist()))
        is_result = np.array([piece.kind == "result" for piece in history.pieces])
        for id in names[:_MAX_BODIES]:
            rows = words.row[words.id == id]
            rows = rows[is_result[history.rows.piece[rows]]]
            if 0 < len(rows) <= _RARE_NAME_ROWS:
                yield Span(
                    rows.item(-1), rows.item(-1) + 1, f"the prompt names {words.spelling(id)}"
                )

    def _in_fresh_prompt(self) -> Ints:
        history, words = self._history, self._history.words
        prompt = next((unit for unit in reversed(history.units) if unit.kind == "typed"), None)
        if prompt is None or history.last_turn - prompt.turn > _FRESH_PROMPT_TURNS:
            return words.id[:0]
        rows = history.rows_of(prompt.pieces.start)
        return words.id[words.first_of_row[rows.start] : words.first_of_row[rows.stop]]

    def _in_calls(self, ids: list[int]) -> Iterator[tuple[str, int]]:
        history = self._history
        for id in ids:
            row = int(self._row[id])
            if history.units[history.unit_of_piece[history.rows.piece[row]]].kind == "call":
                yield history.words.spelling(id), row


_ERROR = re.compile(
    rb"(?:Error|Exception|ERROR|error)\b|\bpanic|FAIL|[Ff]ail(?:ed|ing)|fatal|[Aa]ssert"
    rb"|Traceback|[Ee]xpected|Received|(?<=\n)[E>] |not ok |\xe2\x9c[\x95\x97\x98] "
)
_LOCATION = re.compile(rb"([\w-]{1,80}\.[a-z]{1,5})(?::|\(|\", line )(\d{1,7})")
_RUNNER = re.compile(r"[|;>]| 2>")
_SEARCHED_COMMANDS = 25
_SEARCHED_ROWS = 3000
_MAX_ROWS = 24
_SHORT_OUTPUT_ROWS = 8
_ROWS_AROUND_PLACE = (2, 8)  # the narrow passages first, in case the wide ones do not fit


def failure_spans(history: History) -> tuple[list[Span], list[Span]]:
    """The rows that state the failures, and the rows of files at their locations."""
    errors: list[Span] = []
    places: list[Span] = []
    for unit, reason in _unresolved(history):
        rows = [
            row
            for piece in history.pieces_of(unit, "result")
            for row in _telling_rows(history, history.rows_of(piece)[-_SEARCHED_ROWS:])
        ]
        errors += [Span(row, row + 1, reason) for row in rows]
        places += _places(history, rows[-_MAX_ROWS:])
    return errors, places


def _unresolved(history: History) -> Iterator[tuple[Unit, str]]:
    """A failure is resolved once the same thing has been done again."""
    wanted = {"the newest unresolved error", "failing tests"}
    done_later: set[tuple[ToolKind, str]] = set()
    commands = 0
    for unit in reversed(history.calls):
        is_command = unit.tool_kind in (ToolKind.SHELL, ToolKind.OTHER)
        commands += is_command
        action = unit.tool_kind, _RUNNER.split(unit.target or unit.tool, maxsplit=1)[0].strip()
        if action in done_later:
            continue
        done_later.add(action)
        is_searched = is_command and (unit.failed or commands <= _SEARCHED_COMMANDS)
        if "failing tests" in wanted and is_searched and _has_failing_tests(unit, history):
            reason = "failing tests"
        elif unit.failed:
            reason = "the newest unresolved error"
        else:
            continue
        if reason in wanted:
            wanted.remove(reason)
            yield unit, reason
        if not wanted:
            return


def _has_failing_tests(unit: Unit, history: History) -> bool:
    return any(
        reports_failed_tests(history.rows, history.rows_of(piece)[-_SEARCHED_ROWS:])
        for piece in history.pieces_of(unit, "result")
    )


def _telling_rows(history: History, output: range) -> list[int]:
    """The first and the last complaints, each with the nearest location."""
    rows = history.rows
    if len(output) <= _SHORT_OUTPUT_ROWS:
        return list(output)
    complaints = [
        row for row in rows.matching(_ERROR, output) if not reports_pass(rows.text(row, row + 1))
    ]
    if not complaints:
        return [output.start, *output[-_SHORT_OUTPUT_ROWS:]]
    if len(complaints) > _MAX_ROWS // 2:
        complaints = complaints[: _MAX_ROWS // 4] + complaints[-_MAX_ROWS // 4 :]
    telling: dict[int, None] = {}
    for row in complaints:
        telling[row] = None
        near = range(max(output.start, row - 4), min(output.stop, row + 8))
        located = sorted(rows.matching(_LOCATION, near), key=lambda other: abs(other - row))
        telling |= dict.fromkeys(located[:1])
    return list(telling)


def _places(history: History, error_rows: list[int]) -> Iterator[Span]:
    rows = history.rows
    locations = {
        (name.decode(), int(line)): None
        for row in error_rows
        for name, line in _LOCATION.findall(rows.data, rows.start[row], rows.end[row])
    }
    if not locations:
        return
    # A shell may have shown any part of a file, and does not say which.
    newest_read = {
        re.split(r"[/\\]", unit.path)[-1]: unit
        for unit in history.calls
        if unit.tool_kind is ToolKind.READ and not unit.failed and not unit.script
    }
    for around, (name, line) in product(_ROWS_AROUND_PLACE, locations):
        for piece in history.pieces_of(newest_read[name], "result") if name in newest_read else ():
            listing = history.rows_of(piece)
            lines = rows.line[listing.start : listing.stop]
            bounds = line - around, line + around + 1
            start, end = (lines.searchsorted(bounds) + listing.start).tolist()
            if start < end:
                yield Span(start, end, f"an unresolved failure points at {name}:{line}")


_PASTED_IMAGES = 2
_CONCLUSIONS = 2
_CONCLUSION_BYTES = 500
_CONCLUSION_HEADING = re.compile(
    rb"\n[#* ]{0,8}(?:Conclusion|Verdict|Summary|Root cause|Recommendation|Bottom line)", re.I
)


def floors(
    history: History, status: Status, ranked: Sequence[Span]
) -> list[tuple[float, list[Span]]]:
    """Groups of spans, each with the share of the room that it may take."""
    errors, places = failure_spans(history)
    definitions = Definitions(history.newest)
    return [
        (0.25, errors),
        (0.10, list(_todo_list(history, status))),
        (0.30, list(followed_plan(history, ranked))),
        (0.15, shifted(definitions.asked_about(), history)),
        (0.10, shifted(definitions.records_asked_about(), history)),
        (0.02, shifted(definitions.in_use(), history)),
        (0.05, list(_conclusions(history))),
        (0.10, places),
        (0.30, list(_pasted_images(history))),
    ]


def _todo_list(history: History, status: Status) -> Iterator[Span]:
    """The newest whole list, and the tasks that were made one by one and are not done."""
    for unit in reversed(history.calls):
        if unit.tool_kind is not ToolKind.TODO or unit.failed:
            continue
        if listed := [at for at in unit.pieces if history.pieces[at].name in TODO_LIST_KEYS]:
            yield whole(history, listed[0], "the current todo list")
            return
        if unit.number in status.open_tasks and unit.target_piece >= 0:
            yield whole(history, unit.target_piece, "an open task")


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
