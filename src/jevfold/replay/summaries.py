"""What the real built-in summaries in a transcript cost and kept, beside jevfold at that moment."""

import time
from collections.abc import Iterator, Set
from itertools import pairwise
from typing import NamedTuple

from jevfold.core.text.tokens import estimate_tokens
from jevfold.replay.contenders import Contender, Trial
from jevfold.replay.history import Stretch
from jevfold.replay.measure import Mark, Outcome
from jevfold.replay.needs import MIN_CALLS_AFTER, Cut, used_again
from jevfold.replay.text import calls_in, plain, visible


class Replacement(NamedTuple):
    """What stood, or would have stood, in place of a stretch."""

    tokens: int
    seconds: float | None
    mark: Mark
    """It has no kinds if too few calls followed to tell."""


class Summarised(NamedTuple):
    calls: int
    tokens_before: int
    context_tokens: int | None
    trigger: str
    is_timed: bool
    characters: int
    summary: Replacement
    jevfold: Replacement


def summaries_in(
    stretches: list[Stretch], common: Set[str], contender: Contender
) -> Iterator[Summarised]:
    for before, after in pairwise(stretches):
        if not (summary := after.summary):
            continue
        future = after.messages if calls_in(after.messages) >= MIN_CALLS_AFTER else []
        cut = used_again(before.messages, future, common)
        start = time.perf_counter()
        plan, output = Trial(cut).by_default(contender)
        seconds = time.perf_counter() - start
        left = f"{summary.text}\n{summary.preserved}"
        yield Summarised(
            calls_in(before.messages),
            plan.stats.tokens_before,
            summary.context_tokens,
            summary.trigger,
            summary.is_timed,
            len(summary.text),
            Replacement(estimate_tokens(left), summary.seconds, _mark(cut, plain(left))),
            Replacement(plan.stats.tokens_after, seconds, _mark(cut, visible(output))),
        )


def _mark(cut: Cut, text: str) -> Mark:
    """A summary rewords what surrounds a name, so here a name counts wherever it stands."""
    missed = {kind: [n for n in needs if n not in text] for kind, needs in cut.needs.items()}
    return Outcome(cut, True, missed).mark
