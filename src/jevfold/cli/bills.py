"""How simulated bills are put into words, a chart and JSON."""

from collections.abc import Iterable, Mapping
from itertools import accumulate, pairwise
from typing import Any

from jevfold.cli.terminal import counted, show, show_table
from jevfold.replay.billing import Bill, total
from jevfold.replay.savings import CHARGED, PACES, RECORDED, Savings

_LABELS = {CHARGED: "as charged", RECORDED: "as recorded"}
_BAR_COLUMNS = 50
_MARKS = {"#": "cache reads", "=": "other input", "o": "output"}
_FAR_OFF = 0.15


def as_json(result: Savings, pace: str) -> dict[str, Any]:
    return {
        "is_simulation": True,
        "pace": pace,
        "bills": _bills_as_json(_totals(result)),
        "conversations": [
            {"file": path, "bills": _bills_as_json(bills)} for path, bills in result.bills.items()
        ],
        "copies": result.copies,
        "without_usage": result.without_usage,
        "unreadable": result.unreadable,
    }


def show_savings(result: Savings, pace: str) -> None:
    totals = _totals(result)
    charged, recorded = totals[CHARGED], totals[RECORDED]
    extent = (
        f"{counted(recorded.requests, 'request')} in {counted(len(result.bills), 'conversation')}"
    )
    show(f"A simulation of {extent}, with the replies as they were.\n", "bold")
    heads = ["", "bill", "mean context", "compactions", "stalls"]
    show_table(heads, (_row(name, totals, pace) for name in totals), right=range(1, len(heads)))
    show()
    for line in _chart(totals):
        show(line)

    error = _ratio(recorded.cost, charged.cost) - 1
    direction = "lower" if error < 0 else "higher"
    show(
        '\n"As charged" is the usage in your transcripts. "As recorded" simulates the same, and\n'
        f"is {abs(error):.0%} {direction}. Each bill is a multiple of that.",
        "yellow" if abs(error) > _FAR_OFF else None,
    )
    show("A stall is a reply that used something no longer in view. The bill includes its look-up.")
    if not any(totals[name].compactions for name in PACES):
        show("No pace would have compacted: these conversations are too short to gain from it.")
    left_out = {"copies and forks": result.copies, "without usage": result.without_usage}
    if told := ", ".join(f"{why}: {count:,}" for why, count in left_out.items() if count):
        show(f"Left out: {told}.", "dim")


def _totals(result: Savings) -> dict[str, Bill]:
    names = (CHARGED, RECORDED, *PACES)
    return {name: total(bills[name] for bills in result.bills.values()) for name in names}


def _row(name: str, totals: Mapping[str, Bill], pace: str) -> list[str]:
    bill = totals[name]
    events = [f"{bill.compactions:,}", f"{bill.stalls / bill.requests:.1%}"]
    return [
        _LABELS.get(name, name) + " (your pace)" * (name == pace),
        f"{_ratio(bill.cost, totals[RECORDED].cost):.2f}x",
        f"{bill.context_tokens / bill.requests:,.0f}",
        *(["-", "-"] if name == CHARGED else events),
    ]


def _chart(totals: Mapping[str, Bill]) -> Iterable[str]:
    """ASCII, so that it needs neither colour nor a font."""
    largest = max(bill.cost for bill in totals.values())
    for name, bill in totals.items():
        costs = accumulate((0, bill.reading, bill.writing, bill.output))
        edges = pairwise(round(_BAR_COLUMNS * _ratio(cost, largest)) for cost in costs)
        bar = "".join(
            mark * (end - start) for mark, (start, end) in zip(_MARKS, edges, strict=True)
        )
        yield f"{_LABELS.get(name, name):11} |{bar} {_amount(bill.cost)}"
    legend = "  ".join(f"{mark} {meaning}" for mark, meaning in _MARKS.items())
    yield f"{'':13}{legend}; priced in plain input tokens"


def _amount(tokens: float) -> str:
    return f"{tokens / 1e6:,.1f}M" if tokens >= 1e6 else f"{tokens / 1e3:,.0f}k"


def _bills_as_json(bills: Mapping[str, Bill]) -> dict[str, Any]:
    return {
        name: {
            "cost": round(bill.cost),
            "ratio": round(_ratio(bill.cost, bills[RECORDED].cost), 4),
            "cache_reads": round(bill.reading),
            "other_input": round(bill.writing),
            "output": round(bill.output),
            "requests": bill.requests,
            "mean_context": round(bill.context_tokens / bill.requests),
            "compactions": None if name == CHARGED else bill.compactions,
            "stalls": None if name == CHARGED else bill.stalls,
        }
        for name, bill in bills.items()
    }


def _ratio(part: float, whole: float) -> float:
    """The settings may make every price 0."""
    return part / whole if whole else 1.0
