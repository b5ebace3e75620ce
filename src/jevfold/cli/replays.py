"""How a replay is put into words, and into JSON."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from jevfold.cli.terminal import counted, one_line, show, show_table
from jevfold.replay import BASELINES, CONTROL, KINDS, Score, summarise
from jevfold.replay.charts import TITLE, Curve, Role, as_text
from jevfold.replay.contenders import Replacement, Summarised
from jevfold.replay.measure import Miss
from jevfold.replay.replaying import Measured, Replay, Survey

_FEW_CUTS = 30
_SOURCES_SHOWN = 6


def percent(budget: float) -> float:
    return round(100 * budget, 6)


def extent(result: Replay) -> str:
    needs = sum(sum(cut.needs.values()) for cut in result.cuts)
    conversations = counted(len({cut.path for cut in result.cuts}), "conversation")
    return f"{counted(needs, 'need')} at {counted(len(result.cuts), 'cut')} in {conversations}"


def curves(result: Replay) -> list[Curve]:
    """Empty if nothing was needed."""
    sizes = list(map(percent, result.comparison.budgets))
    kept = {
        name: [100 - score.missed for score in scores if score.missed is not None]
        for name, scores in result.scores().items()
    }
    return [
        Curve(name, _role(name), list(zip(sizes, shares, strict=True)))
        for name, shares in kept.items()
        if shares
    ]


def score_as_json(score: Score) -> dict[str, Any]:
    return {
        "missed": _rounded(score.missed),
        "kept": {kind: _rounded(score.kept.get(kind)) for kind in KINDS},
        "misfits": score.misfits,
    }


def as_json(result: Replay, surveyed: Survey) -> dict[str, Any]:
    comparison = result.comparison
    sizes = list(map(percent, comparison.budgets))
    return {
        "conversations": len(surveyed.conversations),
        "cuts": len(result.cuts),
        "needs": {kind: sum(cut.needs[kind] for cut in result.cuts) for kind in KINDS},
        "scores": [
            {"compactor": name, "role": _role(name), "size": size, **score_as_json(score)}
            for name, scores in result.scores().items()
            for size, score in zip(sizes, scores, strict=True)
        ],
        "misses": {
            "compactor": comparison.contenders[0].name,
            "size": percent(comparison.listed_budget),
            "needs": [
                {"file": cut.path, "cut_after_call": cut.calls, **miss._asdict()}
                for cut in result.cuts
                for miss in cut.misses
            ],
        },
        "summaries": [
            {
                "file": path,
                **one._asdict(),
                "summary": _replacement_as_json(one.summary),
                "jevfold": _replacement_as_json(one.jevfold),
            }
            for path, one in result.summaries
        ],
        "warnings": dict(result.warnings()),
        "unreadable": surveyed.unreadable,
    }


def show_replay(result: Replay, listed: int | None) -> None:
    """`listed` is the most misses and summaries to list; None lists all."""
    if drawn := curves(result):
        show(f"{extent(result)}.", "bold")
        show("A need is a name, line or edited passage that the agent took from before the cut.")
        if len(result.cuts) < _FEW_CUTS:
            show("With so few cuts, a difference of several points can be chance.", "yellow")
        _show_scores(result)
        if len(result.comparison.budgets) > 1:
            show(f"\n{TITLE}", "bold")
            for line in as_text(drawn, min(_columns(), 76) - 2):
                show(line)
        _show_misses(result, listed)
    if result.summaries:
        _show_summaries(result.summaries, result.comparison.contenders[0].name, listed)


def _show_scores(result: Replay) -> None:
    comparison, scores = result.comparison, result.scores()
    at = comparison.budgets.index(comparison.listed_budget)
    size = f"{percent(comparison.listed_budget):g}%"
    show(
        f"\nNeeds missed, %, by the share of tool traffic left; and kept at {size}, by kind", "bold"
    )
    heads = ["", *(f"{percent(budget):g}%" for budget in comparison.budgets), "", *KINDS]
    rows = (
        [
            name + ("" if _role(name) == "judge" else f" ({_role(name)})"),
            *(f"{_figure(score.missed)}{'*' if score.misfits else ''}" for score in row),
            "|",
            *_kinds(row[at]),
        ]
        for name, row in scores.items()
    )
    show_table(heads, rows, right=range(1, len(heads)))
    if misfits := max(score.misfits for row in scores.values() for score in row):
        show(
            f"* At up to {counted(misfits, 'cut')} no output fitted, so all counts as missed.",
            "dim",
        )
    missed = {name: row[at].missed or 0.0 for name, row in scores.items()}
    first, best = comparison.contenders[0].name, min(BASELINES, key=missed.__getitem__)
    if missed[best] and (control := min(missed[name] for name in CONTROL)):
        show(
            f"At {size}, {first} misses {missed[first] / missed[best]:.2f} times what the best "
            f"baseline does, and {missed[first] / control:.2f} times the control."
        )


def _show_misses(result: Replay, listed: int | None) -> None:
    misses = [miss for cut in result.cuts for miss in cut.misses]
    name, size = result.comparison.contenders[0].name, percent(result.comparison.listed_budget)
    if not misses:
        show(f"\nAt {size:g}%, {name} missed nothing.", "bold")
        return
    show(
        f"\nWhere the {counted(len(misses), 'need')} stood that {name} missed at {size:g}%", "bold"
    )
    rows = []
    for source, count in Counter(map(_source, misses)).most_common(_SOURCES_SHOWN):
        these = [miss for miss in misses if _source(miss) == source]
        kinds = Counter(miss.kind for miss in these)
        folded = sum(miss.fate == "folded" for miss in these)
        figures = (*(kinds[kind] for kind in KINDS), folded, count - folded)
        age = median(miss.calls_ago for miss in these)
        rows.append([one_line(source, 30), *(f"{n:,}" for n in figures), f"{age:.0f}"])
    show_table(["", *KINDS, "folded", "dropped", "median calls ago"], rows, right=range(1, 7))
    for cut, chosen in _examples(result.cuts, listed):
        show(f"\n{one_line(cut.path.name)}, cut after call {cut.calls:,}", "cyan")
        for miss in chosen:
            show(f"  {miss.kind[:-1]}  {one_line(miss.text, _columns() - 9)}")
            show(f"        {_place(miss)}", "dim")
    if listed is not None and listed < len(misses):
        show(f"\n{listed:,} of {len(misses):,} shown; --list all shows every one.", "dim")


def _examples(cuts: list[Measured], most: int | None) -> Iterator[tuple[Measured, list[Miss]]]:
    """Evenly spread, so that a few stand for all."""
    total = sum(len(cut.misses) for cut in cuts)
    count = total if most is None else min(most, total)
    chosen, start = {(2 * n + 1) * total // (2 * count) for n in range(count)}, 0
    for cut in cuts:
        if misses := [miss for at, miss in enumerate(cut.misses, start) if at in chosen]:
            yield cut, misses
        start += len(cut.misses)


def _source(miss: Miss) -> str:
    return f"{miss.tool} {miss.part}".strip()


def _place(miss: Miss) -> str:
    if miss.part == "prose":
        return "in prose; no output fitted"
    place = (
        f"{_source(miss)}, line {miss.line:,}, {counted(miss.calls_ago, 'call')} ago, {miss.fate}"
    )
    target, room = one_line(miss.target), max(_columns() - len(place) - 11, 24)
    if len(target) > room:  # a path says most at its end, and a command at its start
        target = one_line(target, room) if " " in target else f"...{target[3 - room :]}"
    return f"{one_line(place)}: {target}" if target else one_line(place)


def _show_summaries(found: list[tuple[Path, Summarised]], name: str, listed: int | None) -> None:
    show(f"\nReal built-in summaries: {len(found):,}. Kept is % of what was written again", "bold")
    rows = [
        [
            one_line(path.name, 28),
            f"{one.tokens_before:,}",
            f"{one.summary.tokens:,}",
            _seconds(one.summary.seconds, one.is_timed),
            *_kinds(summarise([one.summary.mark])),
        ]
        for path, one in found[:listed]
    ]
    before = f"{median(one.tokens_before for _, one in found):,.0f}"
    is_timed = all(one.is_timed for _, one in found)
    rows.append(_overall("all summaries", before, [one.summary for _, one in found], is_timed))
    rows.append(_overall(f"{name}, default size", before, [one.jevfold for _, one in found], True))
    show_table(["", "tokens", "after", "seconds", *KINDS], rows, right=range(1, 7))
    show(
        "The last two rows: median sizes and times, mean shares. Their sizes are not equal.", "dim"
    )
    if not is_timed:
        show("~ is the wait since the last message, where the client recorded no duration.", "dim")


def _overall(label: str, before: str, found: Sequence[Replacement], is_timed: bool) -> list[str]:
    times = [one.seconds for one in found if one.seconds is not None]
    return [
        label,
        before,
        f"{median(one.tokens for one in found):,.0f}",
        _seconds(median(times) if times else None, is_timed),
        *_kinds(summarise(one.mark for one in found)),
    ]


def _replacement_as_json(one: Replacement) -> dict[str, Any]:
    kept = {kind: _rounded(one.mark.kept.get(kind)) for kind in KINDS}
    return {"tokens": one.tokens, "seconds": _rounded(one.seconds), "kept": kept}


def _role(name: str) -> Role:
    return "baseline" if name in BASELINES else "control" if name in CONTROL else "judge"


def _kinds(score: Score) -> Iterable[str]:
    return (_figure(score.kept.get(kind)) for kind in KINDS)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def _seconds(seconds: float | None, is_timed: bool) -> str:
    if seconds is None:
        return "-"
    return f"{'' if is_timed else '~'}{seconds:,.{0 if seconds >= 10 else 2}f}"


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 2)


def _columns() -> int:
    return max(shutil.get_terminal_size((100, 24)).columns, 40)
