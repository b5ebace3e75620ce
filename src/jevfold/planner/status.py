"""What later events say of each call: a file edited since, a job that still runs, a task done."""

from collections.abc import Iterator

from jevfold.core.agents.commands import patched_files
from jevfold.core.agents.jobs import ENDED_NOTICE, commit_made, ends_job, job_started
from jevfold.core.agents.results import task_closed, task_opened
from jevfold.core.agents.tools import ToolKind
from jevfold.core.costs import CHANGES
from jevfold.core.history import History, Unit

_STARTS_JOBS = (ToolKind.SHELL, ToolKind.SUBAGENT, ToolKind.OTHER)
_JOB_ID_CHARS = 80


class Status:
    """All are by the number of a call's unit."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.edited_since: set[int] = set()
        self.running: dict[int, str] = {}
        """The id of its job. Newest first."""
        self.open_tasks: set[int] = set()
        self.ended: set[int] = set()
        """Its job or task is over. That is kept in the listing, as the proof may leave."""
        self.facts: dict[int, list[str]] = {}
        """What stays named when its entry has left: `changed PATH`, `committed HASH SUBJECT`."""
        self._over = {id.decode() for id in ENDED_NOTICE.findall(history.rows.data)}
        self._done: set[str] = set()
        changed_later: set[str] = set()
        for unit in reversed(history.units):
            facts = [fact for item in unit.merged[::-1] for fact in item.fields.get("facts", ())]
            if unit.kind == "call":
                self._follow_jobs(unit)
                facts = [] if unit.failed else list(self._facts_of(unit))
                if unit.tool_kind is ToolKind.READ and f"changed {unit.path}" in changed_later:
                    self.edited_since.add(unit.number)
            if facts:
                self.facts[unit.number] = facts
                changed_later.update(facts)

    def _facts_of(self, unit: Unit) -> Iterator[str]:
        history = self._history
        if unit.tool_kind in CHANGES and unit.path:
            patched = (
                path for at in unit.pieces for path in patched_files(history.pieces[at].text)
            )
            others = (path for path in patched if not unit.path.endswith(path))
            yield from (f"changed {path}" for path in dict.fromkeys([unit.path, *others]))
        if unit.script and (commit := commit_made(unit.script, history.text_of(unit, "result"))):
            yield f"committed {commit}"

    def _follow_jobs(self, unit: Unit) -> None:
        """Calls come newest first, so an end is met before its start."""
        history, number = self._history, unit.number
        if unit.tool_kind is not ToolKind.TODO and unit.tool_kind not in _STARTS_JOBS:
            return
        result = history.text_of(unit, "result")
        pieces = (history.pieces[at] for at in history.pieces_of(unit, "argument"))
        arguments = {p.name: p.text for p in pieces if len(p.text) <= _JOB_ID_CHARS}
        if unit.tool_kind is ToolKind.TODO:
            if closed := not unit.failed and task_closed(arguments):
                self._done.add(closed)
            if task := task_opened(result):
                is_over = unit.has_ended or task in self._done
                (self.ended if is_over else self.open_tasks).add(number)
            return
        if not unit.script and ends_job(unit.tool, result):
            self._over.update(arguments.values())
        elif job := not unit.failed and job_started(result):
            if unit.has_ended or job in self._over:
                self.ended.add(number)
            elif job not in arguments.values():  # which would only ask how it is going
                self.running[number] = job
