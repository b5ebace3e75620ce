"""The same input, settings and originals give the same bytes, in any process and archive."""

import copy
import json
import os
import random
import subprocess
import sys
from dataclasses import replace

import pytest

from jevfold import MemoryArchive
from promises.cases import CONVERSATION, on_random_cases
from promises.reading import reachable
from rig.messages import RandomConversation

TWO_ROUNDS = """
import json, sys, jevfold
messages, archive = json.load(sys.stdin), jevfold.MemoryArchive()
for judge in ("local", "rules"):
    for target in (None, 300, 9000):
        first = jevfold.compact(messages[:41], target, "shared_name3", archive=archive, judge=judge)
        more = first.messages + messages[41:]
        second = jevfold.compact(more, target, None, first.conversation, archive, judge=judge)
        print(json.dumps(second.messages))
"""


@on_random_cases
def test_nothing_else_in_the_archive_has_a_say(case):
    named = reachable(case.view.parts, case.archive, CONVERSATION)
    bare = MemoryArchive()
    bare.put(CONVERSATION, list(named.values()))
    twin = replace(case, archive=bare, given=copy.deepcopy(case.given))
    assert case.at(60).output  # fills the first archive with everything
    assert json.dumps(twin.output) == json.dumps(case.output)


@pytest.mark.slow
def test_every_process_writes_the_same_bytes():
    messages = json.dumps(RandomConversation(random.Random(1)).messages(50)).encode()
    outputs = {
        subprocess.run(
            [sys.executable, "-c", TWO_ROUNDS],
            input=messages,
            env=os.environ | {"PYTHONHASHSEED": n, "OPENBLAS_NUM_THREADS": n},
            stdout=subprocess.PIPE,
            check=True,
        ).stdout
        for n in "123"
    }
    assert len(outputs) == 1
    assert b": log of " in outputs.pop()
