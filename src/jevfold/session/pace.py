"""When a compaction that the window does not require is worth its price.

An edit makes the provider write its prompt cache again. That costs nothing extra once the cache has
expired. While it is warm, the cheaper reads of later requests must repay it.
"""

import re
from typing import NamedTuple

from jevfold.session.triggers import Usage
from jevfold.settings.schema import CacheSettings, Pace


class Cache(NamedTuple):
    """A prompt cache's lifetime, and the prices of a token, where plain input costs 1."""

    seconds: float = 3600
    read_price: float = 0.1
    write_price: float = 1.0
    output_price: float = 5.0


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

_LEAST_GAIN_TOKENS = 30_000
_EXPECTED_SHARE_FREED = 0.75  # of what was added since the last compaction
_EXPECTED_REQUESTS = 40  # that will read the smaller context before the cache expires
_MID_TURN_MARGIN = 2  # some models lose the thinking of the open turn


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
    freed = (usage.tokens - max(usage.tokens_left, usage.overhead or 0)) * _EXPECTED_SHARE_FREED
    return pays(pace, usage, cache, freed, 1 if at_users_turn else _MID_TURN_MARGIN)


def pays(pace: Pace, usage: Usage, cache: Cache, freed: float, margin: float = 1) -> bool:
    """Whether freeing so many tokens is worth it, `margin` times over."""
    if pace == "late" or freed < margin * min(_LEAST_GAIN_TOKENS, usage.limit // 6):
        return False
    if usage.idle_seconds is not None and usage.idle_seconds >= cache.seconds:
        return True
    rewritten = usage.tokens - (usage.overhead or 0) - freed
    cost = rewritten * (cache.write_price - cache.read_price)
    return pace == "thrifty" and _EXPECTED_REQUESTS * freed * cache.read_price >= margin * cost
