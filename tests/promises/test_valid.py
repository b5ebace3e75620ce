"""Compaction adds no violation of an API's rules, and leaves alone what it does not change."""

import copy
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jevfold
from jevfold.core.view import Text, Voice
from promises.cases import EXAMPLES, on_random_cases
from promises.judges import JUDGES
from rig.api_rules import violations
from rig.messages import RandomConversation, assistant, call, code, result, user


@on_random_cases
def test_the_output_breaks_no_rule_and_still_awaits_the_assistant(case):
    for keep_thinking in (False, True):
        case = replace(case, options=replace(case.options, keep_thinking=keep_thinking))
        broken = case.format.violations(case.output)
        assert [rule for rule in broken if not (keep_thinking and "is bound to" in rule)] == []
        last = case.after[-1]
        assert not isinstance(last, Text) or last.voice != Voice.ASSISTANT


@on_random_cases
def test_the_input_is_not_mutated_and_untouched_messages_are_the_same_objects(case):
    before = copy.deepcopy(case.given)
    output = case.output
    assert case.given == before
    is_transcript = "uuid" in before[0]  # whose rows are linked anew
    for message in [] if is_transcript else output:
        assert message not in before or any(message is given for given in case.given)


SERVER_CALL = {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {}}
SERVER_RESULT = {"type": "web_search_tool_result", "tool_use_id": "srv", "content": []}
ODDITIES = [
    [{"role": "system", "content": "The date has changed."}],
    [assistant({"type": "hologram"}), user({"type": "hologram"})],
    [assistant(call("open", "Bash", command=code("open"))), user("Stop.")],
    [assistant("Done."), user(result("orphan", code("orphan")))],
    [assistant(*[call("twin", "Bash")] * 2), user(*(result("twin", code(n)) for n in "ab"))],
    [
        assistant(SERVER_CALL, call("meanwhile", "Bash", command="make")),
        user(result("meanwhile", code("meanwhile"))),
        assistant(SERVER_RESULT, "Found."),
        user("Good."),
    ],
]


@pytest.mark.parametrize("judge", JUDGES, indirect=True)
@settings(max_examples=3 * EXAMPLES)
@given(seed=st.integers())
def test_an_odd_or_broken_history_gets_no_worse_and_settles(judge, seed):
    chance = random.Random(seed)
    history = RandomConversation(chance).messages(6)
    oddities = chance.sample(ODDITIES, 2)
    for at, oddity in zip(
        sorted(chance.sample(range(1, 14, 2), 2), reverse=True), oddities, strict=True
    ):
        history[at:at] = oddity
    history += [assistant(code("prefill", 9))] * (chance.random() < 0.2)
    options = {"conversation": "c", "archive": jevfold.MemoryArchive(), "judge": judge}
    target = chance.choice([30, 400, 1500, 4000])
    done = jevfold.compact(history, target, **options)

    def faults(messages):
        return {fault.split(": ")[-1].split("[")[0] for fault in violations(messages)}

    assert faults(done.messages) <= faults(history)
    assert done.messages[-1]["role"] == history[-1]["role"]
    for unknown in ("hologram", "web_search", "The date"):
        assert str(done.messages).count(unknown) == str(history).count(unknown)
    assert (done.stats.tokens_after > target) == bool(done.stats.shortfall)
    assert jevfold.compact(done.messages, target, **options).messages == done.messages
