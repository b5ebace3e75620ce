"""When a compaction that the window does not require is worth its price, and how deep it cuts.

An edit makes the provider write its prompt cache again. That costs nothing extra once the cache has
expired. While it is warm, the cheaper reads of later requests must repay it. Each compaction also
costs a few look-ups of what has left, so even a free one must gain enough.
"""

import re
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from jevfold.core.options import Options
from jevfold.session.triggers import SMALLEST_LIKELY_LIMIT, Usage
from jevfold.settings.schema import CacheSettings, Pace

if TYPE_CHECKING:
    from jevfold.core.history import History


class Cache(NamedTuple):
    """A prompt cache's lifetime, and the prices of a token, where plain input costs 1."""

    seconds: float = 3600
    read_price: float = 0.1
    write_price: float = 1.0
    output_price: float = 5.0

    def has_expired(self, usage: Usage) -> bool:
        return usage.idle_seconds is not None and usage.idle_seconds >= self.seconds


_CLAUDE = Cache(300, write_price=1.25)
_CLAUDE_LONG_WRITE_PRICE = 2.0
# The first match applies. Where a lifetime is a range, this is its end: too short a guess would
# throw a warm cache away.
_BY_MODEL = {
    r"claude-(fable|mythos)": _CLAUDE._replace(read_price=0.025),
    r"claude-(opus|sonnet)-5[-.][5-9]": _CLAUDE._replace(read_price=0.05),
    r"claude": _CLAUDE,
    r"deepseek": Cache(86_400),
}


class _Aim(NamedTuple):
    """Sizes are tokens of the messages."""

    size: int
    """About what a compaction leaves."""
    room: int
    """What it fills, beside all that stays whole."""
    keeps_prose: bool
    cold_gain: int
    """This and `warm_gain` are the least to free."""
    warm_gain: int
    requests: int
    """So many requests must repay the rewriting of a warm cache."""


# Chosen by replaying real conversations: see the benchmarks page.
_AIMS = {
    "balanced": _Aim(60_000, 53_000, True, cold_gain=20_000, warm_gain=135_000, requests=12),
    "thrifty": _Aim(30_000, 30_000, False, cold_gain=15_000, warm_gain=30_000, requests=20),
}
_MID_TURN_MARGIN = 2  # some models lose the thinking of the open turn
_PLANNED_MARGIN = 0.5  # a plan that is turned down puts off the next try
_WORK_BESIDE_PROSE = 0.7  # with less, the planner would cut prose to give the work its share


def cache_for(model: str, seconds: float | None, settings: CacheSettings) -> Cache:
    """The settings win over the host's `seconds`, which may be a guess about a gateway."""
    known = (cache for name, cache in _BY_MODEL.items() if re.search(name, model, re.IGNORECASE))
    cache = next(known, Cache())
    given = (settings.seconds, seconds, cache.seconds)
    cache = cache._replace(seconds=next(value for value in given if value is not None))
    if cache.write_price == _CLAUDE.write_price and cache.seconds > _CLAUDE.seconds:
        cache = cache._replace(write_price=_CLAUDE_LONG_WRITE_PRICE)
    return cache._replace(**{k: value for k, value in vars(settings).items() if value is not None})


def is_promising(pace: Pace, usage: Usage, cache: Cache, at_users_turn: bool) -> bool:
    """Whether to plan a compaction, judging by sizes alone."""
    if pace not in _AIMS:
        return False
    left = min((usage.overhead or 0) + _AIMS[pace].size, (usage.trigger or usage.limit) // 2)
    freed = usage.tokens - max(left, usage.tokens_left)
    return pays(pace, usage, cache, freed, 1 if at_users_turn else _MID_TURN_MARGIN)


def pays(
    pace: Pace, usage: Usage, cache: Cache, freed: float, margin: float = _PLANNED_MARGIN
) -> bool:
    """Whether freeing so many tokens is worth it, `margin` times over."""
    if pace not in _AIMS:
        return False
    aim, scale = _AIMS[pace], min(1, usage.limit / SMALLEST_LIKELY_LIMIT)
    if cache.has_expired(usage):
        return freed >= margin * scale * aim.cold_gain
    rewritten = usage.tokens - (usage.overhead or 0) - freed
    cost = rewritten * (cache.write_price - cache.read_price)
    is_repaid = aim.requests * freed * cache.read_price >= margin * cost
    return is_repaid and freed >= margin * scale * aim.warm_gain


def with_depth(pace: Pace, options: Options, history: "History") -> Options:
    """The options for a paced compaction.

    Nothing forces it, so the model gets whole what it has yet to read. Where that, or the prose
    that should stay, would not fit the ceiling, the options leave the history as it is.
    """
    from jevfold.core.history import PROSE_KINDS  # these load numpy
    from jevfold.planner.planning import is_named
    from jevfold.planner.prose import stale_notices

    if pace not in _AIMS:
        return options
    aim, units = _AIMS[pace], history.units
    prompts = [unit for unit in units if unit.kind == "typed"]
    keep = (*options.keep, *(str(unit.number) for unit in (*history.unread_calls, *prompts[-1:])))
    keeps_prose = options.keep_prose or (aim.keeps_prose and not options.target_tokens)
    stale = () if options.keep_prose else stale_notices(history)
    staying = sum(
        history.size_unfolded(unit)
        for unit in units
        if (unit.pinned or unit.anchored or is_named(unit, keep))
        or (keeps_prose and unit.kind in PROSE_KINDS and unit.number not in stale)
    )
    least = round(staying * (1 + _WORK_BESIDE_PROSE)) if keeps_prose else staying + aim.room // 4
    target = options.target_tokens or max(staying + aim.room, least)
    if least > min(target, options.ceiling_tokens or target):
        return replace(options, target_tokens=sys.maxsize, ceiling_tokens=None)
    return replace(options, target_tokens=target, keep=keep)
