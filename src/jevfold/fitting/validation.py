"""Check settings on conversations that they were not fitted on, and tell a gain from chance.

About a third of the conversations are left out, together with their forks or their whole project.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from statistics import fmean, stdev
from typing import Literal, NamedTuple, TypeVar

from jevfold.errors import NotFoundError
from jevfold.replay.contenders import Contender, Trial
from jevfold.replay.history import stretches_in
from jevfold.replay.measure import Mark, Score, summarise
from jevfold.replay.needs import MIN_CALLS_AFTER, Cut
from jevfold.replay.replaying import Conversation, Survey, cuts_in
from jevfold.settings import Settings
from jevfold.workers import Workers

FEWEST_FITTED, FEWEST_LEFT_OUT = 8, 5
_LEFT_OUT_SHARE, _MOST_LEFT_OUT = 1 / 3, 1 / 2
_FEWEST_PROJECTS = 4

_Item = TypeVar("_Item")
Basis = Literal["project", "conversation"]
_GROUP_OF: dict[Basis, Callable[[Conversation], str]] = {
    "project": lambda conversation: conversation.owner,
    "conversation": lambda conversation: conversation.first_call,
}


class Side(NamedTuple):
    paths: list[Path]
    cuts: list[Cut]


class Split(NamedTuple):
    basis: Basis
    fitted: Side
    left_out: Side


def split(surveyed: Survey, min_tool_bytes: int, workers: Workers) -> Split:
    """Whole projects if there are enough; otherwise conversations, each with its forks."""
    paths = [conversation.path for conversation in surveyed.conversations]
    work = partial(_cuts_with_needs, surveyed.common, min_tool_bytes)
    cuts = dict(zip(surveyed.conversations, workers.map(work, paths, "Cutting"), strict=True))

    def side(conversations: list[Conversation]) -> Side:
        return Side([c.path for c in conversations], [x for c in conversations for x in cuts[c]])

    for basis, group_of in _GROUP_OF.items():
        sizes = Counter(group_of(conversation) for conversation in cuts for _ in cuts[conversation])
        if basis == "project" and len(sizes) < _FEWEST_PROJECTS:
            continue
        groups = _left_out(sizes)
        checked = [c for c in cuts if group_of(c) in groups and cuts[c]]
        fitted, left_out = side([c for c in cuts if group_of(c) not in groups]), side(checked)
        is_enough = len(fitted.cuts) >= FEWEST_FITTED and len(left_out.cuts) >= FEWEST_LEFT_OUT
        if is_enough and len({conversation.first_call for conversation in checked}) > 1:
            return Split(basis, fitted, left_out)
    raise NotFoundError(
        f"too little data to tune. Conversations: {len(cuts):,}; different ones long enough to "
        f"cut: {len(sizes):,}; cuts: {sizes.total():,}. It takes {FEWEST_FITTED} cuts to fit on, "
        f"and {FEWEST_LEFT_OUT} from two other conversations to check on. A cut needs "
        f"{min_tool_bytes:,} bytes of tool traffic before it (--cut-after) and {MIN_CALLS_AFTER} "
        "calls after it"
    )


def spread(items: Sequence[_Item], most: int) -> list[_Item]:
    """No more than `most` of them, evenly."""
    count = min(most, len(items))
    return [items[at * len(items) // count] for at in range(count)]


def _cuts_with_needs(common: frozenset[str], min_tool_bytes: int, path: Path) -> list[Cut]:
    found = cuts_in(stretches_in(path), common, min_tool_bytes)
    return [cut for _, cut in found if any(cut.needs.values())]


def _left_out(sizes: Mapping[str, int]) -> set[str]:
    """Chosen by a hash: arbitrary, and the same on every run."""
    total, taken, groups = sum(sizes.values()), 0, set[str]()
    for group in sorted(sizes, key=lambda name: sha256(ascii(name).encode()).digest()):
        wants_more = taken < max(_LEFT_OUT_SHARE * total, FEWEST_LEFT_OUT) or len(groups) < 2
        if wants_more and taken + sizes[group] <= _MOST_LEFT_OUT * total:
            groups.add(group)
            taken += sizes[group]
    return groups


BUDGETS = (0.10, 0.25)


class Record(NamedTuple):
    """How one set of settings did."""

    marks: list[list[Mark]]
    """For each cut, at each budget."""
    default_size: float
    """The percentage of tool traffic that it leaves when there is no target."""

    @property
    def scores(self) -> list[Score]:
        return [summarise(at_budget) for at_budget in zip(*self.marks, strict=True)]

    @property
    def missed(self) -> float:
        return fmean(score.missed or 0 for score in self.scores)


class Gain(NamedTuple):
    """In points of needs missed."""

    points: float
    standard_error: float

    @property
    def is_clear(self) -> bool:
        return self.points > self.standard_error


def records(
    candidates: Sequence[Settings],
    cuts: Sequence[Cut],
    workers: Workers,
    doing: str,
    budgets: tuple[float, ...] = BUDGETS,
) -> list[Record]:
    work = partial(_try_all, tuple(map(Contender, candidates)), budgets)
    by_cut = list(workers.map(work, cuts, doing))
    return [
        Record([marks for marks, _ in tried], fmean(size for _, size in tried))
        for tried in zip(*by_cut, strict=True)
    ]


def gain(default: Record, tuned: Record) -> Gain:
    """Paired cut by cut. The cuts' parts add up to the difference in `missed`."""
    cuts_with = Counter(kind for marks in default.marks for kind in marks[0].kept)
    parts = [
        fmean(
            sum((new.kept[kind] - old.kept[kind]) / cuts_with[kind] for kind in old.kept)
            for old, new in zip(olds, news, strict=True)
        )
        / len(cuts_with)
        for olds, news in zip(default.marks, tuned.marks, strict=True)
    ]
    return Gain(sum(parts), stdev(parts) * len(parts) ** 0.5)


def _try_all(
    contenders: tuple[Contender, ...], budgets: tuple[float, ...], cut: Cut
) -> list[tuple[list[Mark], float]]:
    trial, found = Trial(cut), []
    for contender in contenders:
        stats = trial.by_default(contender)[0].stats
        marks = [outcome.mark for outcome, _ in trial.outcomes(contender, budgets)]
        found.append((marks, 100 * stats.tool_tokens_after / max(stats.tool_tokens_before, 1)))
    return found
