"""The conversation itself."""

from typing import Any, NamedTuple

from jevfold.demo import outputs, sources

RULE = "Amounts stay in integer cents, and never touch anything under migrations/."
QUESTION = "certificate expires"
"""Words from a line that has nothing to do with the bug."""

Message = dict[str, Any]


class _Call(NamedTuple):
    tool: str
    arguments: dict[str, str]
    result: str
    failed: bool = False


def conversation() -> list[Message]:
    """Anthropic messages, the same on every call."""
    messages: list[Message] = []

    def user(text: str) -> None:
        messages.append({"role": "user", "content": [{"type": "text", "text": text}]})

    def agent(text: str, *calls: _Call) -> None:
        uses, results = [], []
        for place, call in enumerate(calls):
            id = f"toolu_demo_{len(messages):02}_{place}"
            uses.append({"type": "tool_use", "id": id, "name": call.tool, "input": call.arguments})
            result = {"type": "tool_result", "tool_use_id": id, "content": call.result}
            results.append(result | {"is_error": True} if call.failed else result)
        messages.append({"role": "assistant", "content": [{"type": "text", "text": text}, *uses]})
        if results:
            messages.append({"role": "user", "content": results})

    user(f"Some March upgrades were billed a few cents short. Find out why and fix it.\n{RULE}")
    agent(
        "I'll start with the state of the tests and the recent history.",
        _bash("pytest -v", outputs.pytest_run()),
        _bash("git log --oneline -40", outputs.git_log()),
    )
    agent("All green, so no test covers it. Where are amounts handled?", _grep("_cents"))
    agent(
        "The stores could be rounding on the way in. Reading the three that hold money.",
        *(_read(f"tally/store/{table}s.py") for table in ("invoice", "payment", "credit_note")),
    )
    agent(
        "They pass integers through untouched. Next, the proration and the plans it reads.",
        _read("tally/billing/proration.py"),
        _read("tally/store/plans.py"),
    )
    agent("`share_of` rounds correctly. I can't see the fault yet: who was affected?")
    user("Only customers in Europe and the US. The worker's log is in var/worker.log.")
    agent("I'll read the log.", _bash("tail -150 var/worker.log", outputs.worker_log()))
    agent(
        "March has 31 days, yet `period_days=30` for Berlin and New York. Following the zone.",
        _grep("zone|period_"),
        _read("tally/store/customers.py"),
        _read("tally/store/subscriptions.py"),
        _read("tally/billing/periods.py"),
    )
    test = {"file_path": "tests/billing/test_clock_change.py", "content": sources.REGRESSION_TEST}
    agent(
        "`BillingPeriod.days` subtracts UTC instants. When the clocks go forward, March is 30 "
        "days and 23 hours, and `.days` drops the rest. A failing test first.",
        _Call("Write", test, f"File created successfully at: {test['file_path']}"),
    )
    agent("Running it.", _bash("pytest -v", outputs.pytest_run(regression=True), failed=True))
    edit = {
        "file_path": "tally/billing/periods.py",
        "old_string": sources.OLD_DAYS,
        "new_string": sources.NEW_DAYS,
    }
    agent(
        "It fails in exactly the two zones with a clock change. I'll count calendar days instead.",
        _Call("Edit", edit, "The file tally/billing/periods.py has been updated."),
    )
    agent("Now the whole suite.", _bash("pytest -v", outputs.pytest_run(True, fixed=True)))
    agent("Fixed: `days` and `days_left` now count dates in the customer's zone. All tests pass.")
    user("Good. Which invoices were wrong? Don't correct any yet.")
    query = "psql tally -f reports/prorated_invoices.sql -v month=2025-03"
    agent("I'll list them, read-only.", _bash(query, outputs.affected_invoices()))
    agent("37 invoices were prorated with the short month. I have changed none of them.")
    user("Then draft the corrections, and show me before anything is issued.")
    return messages


def _bash(command: str, output: str, failed: bool = False) -> _Call:
    return _Call("Bash", {"command": command}, output, failed)


def _grep(pattern: str) -> _Call:
    return _Call("Grep", {"pattern": pattern, "path": "tally"}, outputs.grep(pattern))


def _read(path: str) -> _Call:
    return _Call("Read", {"file_path": path}, outputs.numbered(sources.files()[path]))
