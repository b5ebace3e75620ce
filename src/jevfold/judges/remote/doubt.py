"""Which units a ranking is unsure of, and the ranking once those are settled."""

from dataclasses import replace
from itertools import accumulate

from jevfold.core.history import History, Unit
from jevfold.core.ranking import Ranking, Span
from jevfold.core.text.tokens import WEIGHT_PER_TOKEN
from jevfold.judges.spans import units_of, whole_spans
from jevfold.settings.remote import SecondOpinionSettings

_REASONS = {True: "second opinion: needed", False: "second opinion: not needed"}


def doubtful_units(
    history: History, ranking: Ranking, room: int | None, settings: SecondOpinionSettings
) -> list[Unit]:
    """Those at a target's cut-off first, then by how close they score to the middle."""
    middle = (settings.low + settings.high) / 2
    scores = {number: verdict.score for number, verdict in ranking.verdicts.items()}
    unsure = [number for number, score in scores.items() if settings.low <= score <= settings.high]
    unsure.sort(key=lambda number: (abs(scores[number] - middle), -number))
    near = _near_cutoff(history, ranking, room, settings.near_cutoff) if room else []
    units = (history.units[number] for number in dict.fromkeys(near + unsure) if number in scores)
    open_units = [
        unit
        for unit in units
        if not unit.pinned and (unit.kind == "call" or unit.number in ranking.scored_prose)
    ]
    return open_units[: settings.max_questions]


def revised(
    history: History, ranking: Ranking, needed: dict[int, bool], settings: SecondOpinionSettings
) -> Ranking:
    """A needed unit goes, whole, ahead of all that the judge was not sure of. Others go last."""
    units = units_of(history, ranking.spans)
    end = len(units) if ranking.cutoff is None else ranking.cutoff
    sure = {number for number, verdict in ranking.verdicts.items() if verdict.score > settings.high}
    place = next((at for at in range(end) if units[at] not in sure or units[at] in needed), end)
    promoted = [
        span
        for number, yes in needed.items()
        if yes
        for span in whole_spans(history, history.units[number].pieces, _REASONS[yes])
    ]
    ahead = [*ranking.spans[:place], *promoted]
    behind: list[Span] = []
    refused: list[Span] = []
    for at in range(place, len(units)):
        span = ranking.spans[at]
        (refused if needed.get(units[at]) is False else ahead if at < end else behind).append(span)
    verdicts = dict(ranking.verdicts)
    for number, yes in needed.items():
        reason = f"{verdicts[number].reason}; {_REASONS[yes]}"
        verdicts[number] = verdicts[number]._replace(reason=reason)
    cutoff = None if ranking.cutoff is None else len(ahead)
    return replace(ranking, spans=ahead + behind + refused, verdicts=verdicts, cutoff=cutoff)


def _near_cutoff(history: History, ranking: Ranking, room: int, count: int) -> list[int]:
    weights = (int(history.rows.weight[span.start : span.end].sum()) for span in ranking.spans)
    ends = (at for at, spent in enumerate(accumulate(weights)) if spent > room * WEIGHT_PER_TOKEN)
    cut = next(ends, None)
    if cut is None:
        return []
    units = units_of(history, ranking.spans)
    return [*dict.fromkeys(reversed(units[:cut]))][:count] + [*dict.fromkeys(units[cut:])][:count]
