"""Leave about a third of the conversations out, so that nothing near them is fitted on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from jevfold.errors import NotFoundError
from jevfold.replay.history import stretches_in
from jevfold.replay.needs import MIN_CALLS_AFTER, Cut
from jevfold.replay.replaying import Conversation, Survey, cuts_in
from jevfold.replay.workers import Workers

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
