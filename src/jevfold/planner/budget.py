"""One budget for prose and tool traffic, when not everything can stay.

The order is by what the next reply needs. Each of the first steps has a share of the room that it
may not pass, so that no one thing crowds out the others. What a step leaves goes to the later ones.
"""

import math

from jevfold.core.promises import Promise, upholds
from jevfold.planner.prose import Prose, buy_in_order, buy_whole
from jevfold.planner.selection import Selection
from jevfold.planner.traffic import TrafficBuyer

WORK_SHARE = 0.36
_LEAST_WORK_BESIDE_UNREAD = 0.2
_PROMPT_SHARE = 0.3
_ANSWER_SHARE = 0.27
_UNREAD_SHARE_OF_TARGET, UNREAD_SHARE_OF_CEILING = 0.3, 0.5
_UNREAD_NOTICES_SHARE = 0.1
_OPENING_SHARE = 0.15
_RULES_SHARE = 0.2
_PLAN_SHARE = 0.2
_REMARKS_SHARE = 0.08
_OLD_ENTRIES_SHARE = 0.1
_SHORT_TYPED_TOKENS = 2000
"""So much of what a person typed comes before all work, however small the room."""


class Budget:
    def __init__(
        self,
        prose: Prose,
        traffic: TrafficBuyer,
        size: float,
        traffic_limit: float,
        is_target: bool,
    ) -> None:
        """The shares are of `size`."""
        self._prose, self._traffic, self._traffic_limit = prose, traffic, traffic_limit
        self._size, self._is_target = size, is_target
        self._typed = [*prose["typed"][-1:], *prose["typed"]]  # the opening task first

    def reserve(self, selection: Selection) -> None:
        """Buy what comes before everything else."""
        size, limit = self._size, selection.spent + self._size
        prompt_room = max(_PROMPT_SHARE * size, min(size, _SHORT_TYPED_TOKENS) / 2)
        buy_in_order(selection, self._prose["prompt"], selection.spent + prompt_room)
        buy_whole(selection, self._typed, min(limit, selection.spent + _SHORT_TYPED_TOKENS))

    @upholds(Promise.PROSE_STAYS)
    def spend(self, selection: Selection, room: float) -> None:
        prose, traffic, size, limit = self._prose, self._traffic, self._size, selection.spent + room

        def share(fraction: float, most: float = limit) -> float:
            return min(most, selection.spent + fraction * size)

        buy_in_order(selection, prose.of("last words", "replied to"), share(_ANSWER_SHARE))
        before = selection.spent
        unread_share = _UNREAD_SHARE_OF_TARGET if self._is_target else UNREAD_SHARE_OF_CEILING
        traffic.hold_unread(selection, share(unread_share) - before)
        unread = selection.spent - before

        work = max(WORK_SHARE * size - unread, _LEAST_WORK_BESIDE_UNREAD * size)
        work = min(work, self._traffic_limit, traffic.size)
        most = limit - work
        buy_in_order(selection, prose["unread"], share(_UNREAD_NOTICES_SHARE, most))
        buy_in_order(selection, prose.of("opening", "summary"), share(_OPENING_SHARE, most))
        buy_in_order(selection, self._typed, share(_RULES_SHARE, most))
        buy_in_order(selection, prose["rules"], share(_RULES_SHARE, most))
        buy_in_order(selection, prose.of("plan", "new skill"), share(_PLAN_SHARE, most))
        buy_whole(selection, prose["new remarks"], share(_REMARKS_SHARE, most))
        # A skill from before the newest prompt may be finished, so typed words go first.
        buy_in_order(selection, self._typed, most)
        buy_in_order(selection, prose["skill"], share(_PLAN_SHARE, most))
        traffic.buy(selection, min(work, limit - selection.spent))

        first = prose.of("typed", "rules", "last words", "replied to", "prompt", "opening")
        if buy_in_order(
            selection, [*first, *prose.of("unread", "plan", "skill", "summary")], limit
        ):
            buy_whole(selection, prose.of("answers", "pastes", "old skills", "documents"), limit)
        traffic.name_calls(selection, math.inf, share(_OLD_ENTRIES_SHARE))
        buy_whole(selection, prose.of("remarks", "host"), limit)
        traffic.buy(selection, min(limit - selection.spent, self._traffic_limit - work))
        buy_in_order(selection, prose.of("pastes", "old skills", "host"), limit)

    @upholds(Promise.PROSE_STAYS)
    def spend_on_prose(self, selection: Selection, room: float) -> None:
        """For `keep_prose` and tiny rooms: a text is cut only when all below it has left."""
        prose, limit = self._prose, selection.spent + room
        if not self._is_target:  # a model repeats a call whose result has left
            self._traffic.hold_unread(selection, 0, limit)
            typed = selection.copy()
            buy_in_order(typed, prose["typed"], math.inf)
            free = limit - (typed.spent if typed.spent <= limit else selection.spent)
            self._traffic.hold_unread(selection, min(UNREAD_SHARE_OF_CEILING * self._size, free))
        if buy_in_order(selection, prose.by_voice(with_stale=True), limit):
            # Only something indivisible had to go, and tool traffic takes its place.
            self._traffic.buy(selection, min(limit - selection.spent, self._traffic_limit))
