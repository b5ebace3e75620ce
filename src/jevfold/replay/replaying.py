"""Measure contenders, baselines and the control on files of conversations, a file at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from jevfold.errors import InputError
from jevfold.replay.baselines import BASELINES, CONTROL
from jevfold.replay.contenders import Contender, Summarised, Trial, summaries_in
from jevfold.replay.history import Source, Stretch, path_of, stretches_in, transcripts
from jevfold.replay.measure import Mark, Miss, Score, locate, outcome, summarise
from jevfold.replay.needs import MIN_TOOL_BYTES, Cut, cuts, shared_strings, strings_in
from jevfold.replay.text import all_blocks, calls_in, visible
from jevfold.workers import Workers


class Conversation(NamedTuple):
    source: Source
    owner: str
    first_call: str
    """Copies and forks of one conversation share it."""
    length: int
    """In messages."""

    @property
    def path(self) -> Path:
        return path_of(self.source)


@dataclass(frozen=True)
class Survey:
    """What must be known of all the files before any of them can be cut."""

    conversations: list[Conversation]
    common: frozenset[str]
    unreadable: list[str]
    """The reason for each file that was found in a folder and passed over."""


class Measured(NamedTuple):
    """One cut."""

    path: Path
    calls: int
    """How many calls of the file come before it."""
    needs: dict[str, int]
    marks: dict[str, list[Mark]]
    """For each compactor, at each budget."""
    misses: list[Miss]
    warnings: set[str]


@dataclass(frozen=True)
class Comparison:
    """The first contender's misses are listed at `listed_budget`, which is among `budgets`."""

    contenders: tuple[Contender, ...]
    budgets: tuple[float, ...]
    listed_budget: float
    min_tool_bytes: int = MIN_TOOL_BYTES


@dataclass(frozen=True)
class Replay:
    comparison: Comparison
    cuts: list[Measured]
    summaries: list[tuple[Path, Summarised]]

    def scores(self) -> dict[str, list[Score]]:
        """For each compactor, at each budget."""
        return {
            name: [
                summarise(at_budget)
                for at_budget in zip(*(cut.marks[name] for cut in self.cuts), strict=True)
            ]
            for name in (self.cuts[0].marks if self.cuts else ())
        }

    def warnings(self) -> Counter[str]:
        """What the judges had to say, and at how many cuts."""
        return Counter(warning for cut in self.cuts for warning in sorted(cut.warnings))


def survey(sources: Sequence[Source], workers: Workers, *, are_named: bool = True) -> Survey:
    """A file that the user named must be readable."""
    found: list[Source] = [*transcripts(*(one for one in sources if isinstance(one, Path)))]
    found += (one for one in sources if not isinstance(one, Path))
    conversations: list[Conversation] = []
    unreadable: list[str] = []

    def owned() -> Iterator[tuple[str, set[str]]]:
        for source, read in zip(found, workers.map(_glance, found, "Reading files"), strict=True):
            if isinstance(read, InputError):
                if are_named and source in sources:
                    raise read
                unreadable.append(str(read))
            elif read:
                conversations.append(read[0])
                yield read[0].owner, read[1]

    return Survey(conversations, shared_strings(owned()), unreadable)


def replay(surveyed: Survey, comparison: Comparison, workers: Workers) -> Replay:
    sources = [conversation.source for conversation in surveyed.conversations]
    work = partial(_replay_file, comparison, surveyed.common)
    result = Replay(comparison, [], [])
    for source, found in zip(sources, workers.map(work, sources, "Replaying"), strict=True):
        result.cuts.extend(found[0])
        result.summaries.extend((path_of(source), summary) for summary in found[1])
    return result


def cuts_in(
    stretches: list[Stretch], common: Set[str], min_tool_bytes: int
) -> Iterator[tuple[int, Cut]]:
    """Each cut of a file, after how many of its calls it falls."""
    earlier = 0
    for stretch in stretches:
        for cut in cuts(stretch.messages, common, min_tool_bytes=min_tool_bytes):
            yield earlier + calls_in(cut.history), cut
        earlier += calls_in(stretch.messages)


def _glance(source: Source) -> tuple[Conversation, set[str]] | InputError | None:
    try:
        stretches = stretches_in(source)
    except InputError as error:
        return error
    if not stretches:
        return None
    messages = [message for stretch in stretches for message in stretch.messages]
    calls = (f"{b['id']} {b['input']}" for b in all_blocks(messages) if b["type"] == "tool_use")
    # With the prompt, because some models number their calls from 0 in every conversation.
    first_call = next((call[:200] + visible(messages[:1])[-200:] for call in calls), "")
    return Conversation(source, stretches[0].owner, first_call, len(messages)), strings_in(messages)


def _replay_file(
    comparison: Comparison, common: Set[str], source: Source
) -> tuple[list[Measured], list[Summarised]]:
    stretches = stretches_in(source)
    measured = [
        _measure(comparison, path_of(source), calls, cut)
        for calls, cut in cuts_in(stretches, common, comparison.min_tool_bytes)
    ]
    return measured, list(summaries_in(stretches, common, comparison.contenders[0]))


def _measure(comparison: Comparison, path: Path, calls: int, cut: Cut) -> Measured:
    trial, budgets = Trial(cut), comparison.budgets
    marks, misses = {}, []
    for contender in comparison.contenders:
        found = trial.outcomes(contender, budgets)
        marks[contender.name] = [one.mark for one, _ in found]
        if contender is comparison.contenders[0]:
            misses = list(locate(*found[budgets.index(comparison.listed_budget)]))
    for name, policy in (CONTROL | BASELINES).items():
        marks[name] = [outcome(policy, cut, budget).mark for budget in budgets]
    needs = {kind: len(needs) for kind, needs in cut.needs.items()}
    return Measured(path, calls, needs, marks, misses, trial.warnings)
