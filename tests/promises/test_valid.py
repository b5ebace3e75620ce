"""Compaction adds no violation of an API's rules, and leaves alone what it does not change."""

import copy
import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jevfold
from jevfold.core.view import Call, Text, Voice
from promises.cases import EXAMPLES, on_random_cases
from promises.formats import FORMATS
from promises.judges import JUDGES
from promises.reading import FORGED_ID, ID, real_calls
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


@on_random_cases
def test_a_model_sees_only_turns_that_it_may_repeat(case):
    """Unless the room is too small for logs, or `keep_prose` needs theirs."""
    if (case.options.target_tokens or case.options.ceiling_tokens or 10**9) < 3000:
        case = case.at(3000)
    case = replace(case, options=replace(case.options, keep_prose=False, keep=()))
    announcing = remarks_in(case.whole) & answers_in(case.after)
    assert announcing <= answers_in(case.view.parts)
    for made in real_calls(case.after):
        assert not set(re.findall(ID, str(made.arguments))) - {FORGED_ID}
    if case.options.recall_tool == "" and "recall" not in str(case.given):
        assert "recall" not in str(case.output)


def remarks_in(parts):
    calling = {part.turn for part in parts if isinstance(part, Call)}
    said = (part for part in parts if isinstance(part, Text) and part.voice is Voice.ASSISTANT)
    return {part.text for part in said if part.turn in calling}


def answers_in(parts):
    said = (part for part in parts if isinstance(part, Text) and part.voice is Voice.ASSISTANT)
    return {part.text for part in said} - remarks_in(parts)


@pytest.mark.parametrize("judge", JUDGES, indirect=True)
@settings(max_examples=3 * EXAMPLES)
@given(seed=st.integers())
def test_roles_alternate_for_a_strict_server(judge, seed):
    chance = random.Random(seed)
    messages = [
        message | {"content": message["content"][:-1]} if has_rider(message) else message
        for message in RandomConversation(chance).messages(30)
    ]
    history = FORMATS["chat"].extended([], messages)
    target = chance.choice([None, 800, 1500, 4000, 9000])
    output = jevfold.compact(history, target, archive=jevfold.MemoryArchive(), judge=judge).messages
    pairs = {(a["role"], b["role"]) for a, b in pairwise(output)}
    assert not pairs & {("tool", "user"), ("user", "user"), ("assistant", "assistant")}


def has_rider(message):
    return [message["content"][at]["type"] for at in (0, -1)] == ["tool_result", "text"]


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
