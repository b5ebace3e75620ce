"""One random compaction, which in half of the cases follows an earlier one.

`PROMISE_EXAMPLES=300 pytest tests/promises` looks harder than the default.
"""

import os
import random
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from jevfold import MemoryArchive
from jevfold.core.options import Options
from jevfold.session import engine
from promises.formats import FORMATS, Format
from promises.judges import JUDGES
from rig.messages import RandomConversation

EXAMPLES = int(os.environ.get("PROMISE_EXAMPLES", "4"))
CONVERSATION = "ours"


@dataclass
class Case:
    format: Format
    judge: Any
    options: Options
    archive: Any
    given: list
    whole: list
    """The parts of the conversation as it would be had it never been compacted."""

    @cached_property
    def view(self):
        return self.format.view(self.given)

    @cached_property
    def plan(self):
        return engine.plan(self.view, self.options, self.archive, CONVERSATION, self.judge)

    @cached_property
    def output(self):
        return engine.commit(self.view, self.plan, self.archive, CONVERSATION)

    @cached_property
    def after(self):
        return self.format.view(self.output).parts

    @property
    def size(self):
        return self.at(10**9).plan.stats.tokens_before

    def at(self, target):
        options = replace(
            self.options, target_tokens=target, ceiling_tokens=None, focus=None, keep=()
        )
        return replace(self, options=options)


def random_case(format, judge, chance):
    messages = RandomConversation(chance).messages(chance.choice([1, 3, 8, 14, 22]))
    whole = format.extended([], messages)
    case = Case(format, judge, Options(), MemoryArchive(), whole, format.view(whole).parts)
    if len(messages) > 3 and chance.random() < 0.5:
        cut = chance.randrange(3, len(messages), 2)
        first = _with_options(replace(case, given=format.extended([], messages[:cut])), chance)
        case = replace(case, given=format.extended(first.output, messages[cut:]))
    return _with_options(case, chance)


def _with_options(case, chance):
    size = max(
        1, int(case.size * chance.choice([0.002, 0.03, 0.1, 0.2, 0.4, 0.8]) * (1 + chance.random()))
    )
    sizing = chance.choices([{"target_tokens": size}, {"ceiling_tokens": size}, {}], [4, 1, 1])[0]
    options = Options(
        **sizing,
        focus=chance.choice([None, None, "shared_name3 and file2.py"]),
        keep=chance.choice([(), (), (), (), ("src/file1.py",)]),
        keep_prose=chance.random() < 0.2,
        recall_tool=chance.choice(["recall", "recall", "mcp__jevfold__recall", ""]),
    )
    return replace(case, options=options)


def on_random_cases(check):
    """Turn `check(case)` into a test of every format under every judge."""

    @pytest.mark.parametrize("format", FORMATS)
    @pytest.mark.parametrize("judge", JUDGES, indirect=True)
    @settings(max_examples=EXAMPLES, phases=[Phase.generate])
    @given(seed=st.integers(0, 2**32))
    def test(format, judge, seed):
        chance = random.Random(f"{check.__name__} {format} {judge.name} {seed}")
        check(random_case(FORMATS[format], judge, chance))

    return test
