"""Replay whole conversations under each pace, with the Session that every host uses.

The replies stay as they were recorded. Only what each request would have held changes.
"""

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, get_args

from jevfold.archive import MemoryArchive
from jevfold.core.markers import MARKER
from jevfold.core.text.tokens import estimate_tokens
from jevfold.errors import InputError
from jevfold.formats.recognition import view_of
from jevfold.judges.choice import judge_for
from jevfold.replay.billing import Bill, Context, Sized
from jevfold.replay.charges import Charge, charges_in
from jevfold.replay.history import Source, naming, path_of, stretches_and_rows
from jevfold.replay.needs import reused
from jevfold.replay.replaying import Conversation, Survey
from jevfold.replay.steps import Step, steps_in
from jevfold.replay.text import Message, blocks, calls_in, plain, text_of
from jevfold.session import Session, Usage
from jevfold.session.pace import Cache, cache_for
from jevfold.session.triggers import SMALLEST_LIKELY_LIMIT, Cause, is_users_turn
from jevfold.settings import Settings
from jevfold.settings.schema import Pace
from jevfold.workers import Workers

CHARGED, RECORDED = "charged", "recorded"
"""The usage in the transcript; and the simulation of the same, with the agent's own compactions."""
PACES: tuple[Pace, ...] = get_args(Pace)

_CALL_TOKENS = 45  # what the API spends on framing a call and its result
_LEAST_SCALE, _MOST_SCALE = 0.5, 2.0
_EDIT_TOKENS = 20_000


class Savings(NamedTuple):
    bills: dict[Path, dict[str, Bill]]
    """For each conversation: CHARGED, RECORDED and each pace."""
    unreadable: list[str]
    without_usage: int
    copies: int


def savings(surveyed: Survey, settings: Settings, workers: Workers) -> Savings:
    distinct = _longest_copies(surveyed.conversations)
    sources = [conversation.source for conversation in distinct]
    results = workers.map(partial(_bills, settings, surveyed.common), sources, "Simulating")
    found = dict(zip(map(path_of, sources), results, strict=True))
    return Savings(
        {path: bills for path, bills in found.items() if bills and isinstance(bills, dict)},
        [*surveyed.unreadable, *(str(e) for e in found.values() if isinstance(e, InputError))],
        without_usage=sum(not bills for bills in found.values()),
        copies=len(surveyed.conversations) - len(distinct),
    )


def _longest_copies(conversations: Sequence[Conversation]) -> list[Conversation]:
    """A fork repeats the requests of its parent, which were charged only once."""
    longest: dict[object, Conversation] = {}
    for one in sorted(conversations, key=lambda one: -one.length):
        longest.setdefault(one.first_call or one.source, one)
    return list(longest.values())


def _bills(settings: Settings, common: Set[str], source: Source) -> dict[str, Bill] | InputError:
    try:
        stretches, rows = stretches_and_rows(source)
        with naming(path_of(source)):
            charges = charges_in(rows)
            steps = list(steps_in(stretches, charges))
        return dict(_Simulation(steps, settings, common).bills(charges)) if steps else {}
    except InputError as error:
        return error


_Policy = Callable[[Context, Step], None]
"""It may replace the context before the step's request."""


class _Simulation:
    def __init__(self, steps: list[Step], settings: Settings, common: Set[str]) -> None:
        self._steps, self._settings, self._common = steps, settings, common
        self._caches: dict[tuple[str, float | None], Cache] = {}
        estimates = [list(map(_estimated, [*step.added, step.reply])) for step in steps]
        growths = list(_growths(steps, estimates))
        self._scale = _scale_of([growth for growth in growths if not growth.is_edit])
        self._edited = {id(growth.step) for growth in growths if growth.is_edit}
        self._sized = [list(map(self._scaled, messages)) for messages in estimates]
        # A fork's first request also holds a history that is not in its transcript.
        self._unseen = self._beyond(steps[0].added, steps[0])
        restarts = (self._beyond(step.restart, step) for step in steps if step.restart)
        self._overhead = min([self._unseen, *restarts])
        self._limit = SMALLEST_LIKELY_LIMIT

    def bills(self, charges: Sequence[Charge]) -> Iterator[tuple[str, Bill]]:
        charged = Bill()
        for charge in charges:
            charged.add_recorded(self._cache(charge), charge)
        yield CHARGED, charged
        yield RECORDED, self._bill(self._as_recorded)  # it finds the limit, so it comes first
        for pace in PACES:
            yield pace, self._bill(self._paced(pace))

    def _bill(self, policy: _Policy) -> Bill:
        context, model = Context(self._overhead, self._unseen), ""
        for at, (step, (*added, reply)) in enumerate(zip(self._steps, self._sized, strict=True)):
            cache = self._cache(step.charge)
            if step.idle_seconds >= cache.seconds or step.charge.model != model:
                context.expire()
            context.extend(added)
            policy(context, step)
            needs = self._needs[at] if context.bill.compactions else ()
            context.request(cache, step.charge.output, needs)
            context.extend([reply])
            model = step.charge.model
        return context.bill

    def _as_recorded(self, context: Context, step: Step) -> None:
        if step.restart is not None:
            restart = self._measured(step.restart)
            if restart and not any(MARKER.match(sized.text) for sized in restart):
                # A model read all, and wrote the summary.
                context.send(self._cache(step.charge), estimate_tokens(restart[0].text))
            context.replace(restart)
        elif id(step) in self._edited:
            whole = self._unseen + sum(sized.tokens for sized in context.held)
            if abs((tokens := min(step.charge.context, whole)) - context.tokens) > _EDIT_TOKENS:
                context.resize(tokens)
        # No transcript tells the window, but it was at least as large as what was sent.
        self._limit = max(self._limit, round(context.tokens))

    def _paced(self, pace: Pace) -> _Policy:
        settings = replace(self._settings, pace=pace)
        judge = judge_for(settings, looks_only=True)
        session, left = Session("savings", MemoryArchive(), settings, judge), 0

        def policy(context: Context, step: Step) -> None:
            nonlocal left
            model, tokens = step.charge.model, round(context.tokens)
            times = (step.idle_seconds, step.charge.cache_seconds)
            usage = Usage(self._limit, None, tokens, self._overhead, left, *times)
            cause: Cause | None = "manual"
            if not step.was_asked_for:
                cause = session.due(usage, _is_users_turn(step), model)
            if cause:
                view = view_of([sized.message for sized in context.held])
                proposal = session.propose(view, usage, cause, model=model)
                if proposal.verdict != "skipped":
                    context.replace(self._measured(session.commit(proposal)))
                left = round(context.tokens)

        return policy

    @cached_property
    def _needs(self) -> list[set[str]]:
        """Of each step's reply. It is slow, and a conversation never compacted can do without."""
        messages = [sized.message for step in self._sized for sized in step]
        found = dict(zip(map(id, messages), reused(messages, self._common), strict=True))
        return [found[id(step.reply)] for step in self._steps]

    def _cache(self, charge: Charge) -> Cache:
        key = charge.model, charge.cache_seconds
        if key not in self._caches:
            self._caches[key] = cache_for(*key, self._settings.cache)
        return self._caches[key]

    def _beyond(self, messages: list[Message], step: Step) -> int:
        """The tokens that a request was charged for beside these messages."""
        tokens = sum(sized.tokens for sized in self._measured(messages))
        return max(0, round(step.charge.context - tokens))

    def _measured(self, messages: list[Message]) -> list[Sized]:
        return [self._scaled(_estimated(message)) for message in messages]

    def _scaled(self, sized: Sized) -> Sized:
        return sized._replace(tokens=sized.tokens * self._scale)


def _estimated(message: Message) -> Sized:
    text = "\n".join(map(text_of, blocks(message)))
    return Sized(message, estimate_tokens(text) + _CALL_TOKENS * calls_in([message]), plain(text))


class _Growth(NamedTuple):
    """How much larger a request is than the one before."""

    step: Step
    counted: int
    estimated: float

    @property
    def is_edit(self) -> bool:
        """The transcript does not show it, as when a plugin or a proxy compacts, or undoes that."""
        return not -_EDIT_TOKENS < self.counted < _MOST_SCALE * self.estimated + _EDIT_TOKENS


def _growths(steps: list[Step], estimates: list[list[Sized]]) -> Iterator[_Growth]:
    for (earlier, before), (later, after) in pairwise(zip(steps, estimates, strict=True)):
        if later.restart is None:
            estimated = sum(sized.tokens for sized in (before[-1], *after[:-1]))
            yield _Growth(later, later.charge.context - earlier.charge.context, estimated)


def _scale_of(growths: list[_Growth]) -> float:
    """How many tokens the provider counted for one of ours. It covers thinking and images too."""
    counted, estimated = sum(g.counted for g in growths), sum(g.estimated for g in growths)
    return min(max(counted / estimated, _LEAST_SCALE), _MOST_SCALE) if estimated else 1.0


def _is_users_turn(step: Step) -> bool:
    return bool(step.added) and is_users_turn(view_of(step.added[-1:]).parts)
