import json

import pytest

import jevfold
from jevfold import demo
from rig.talk import bash, call, calls, compact, filler, first_call, later, read, text

STRUCTURE = [
    "import os",
    "from pathlib import Path",
    "import { a } from './a';",
    "export const LIMIT = 5;",
    "module.exports = { a };",
    "const fs = require('fs');",
    "#include <stdio.h>",
    "use std::io::Read;",
    "using System.Text;",
    "package main",
    "require 'json'",
    "class Session(Base):",
    "    async def refresh(self):",
    "  def valid?",
    "interface Store<T> {",
    "  async load(id: string): Promise<User> {",
    "func (s *Store) Load(id int) error {",
    "pub(crate) fn parse(text: &str) -> Token {",
    "impl<T> Store for Cache<T> {",
    "    public static void main(String[] args)",
    "    List<User> findAll(int limit) {",
    "char *copy_of(const char *text)",
    "    suspend fun load(id: Int): User {",
]
STATEMENTS = [
    "    if (ready) {",
    "    } else if (other) {",
    "    for (const x of xs) {",
    "    const local = 1;",
    "    return compute(a, b);",
    "  items.forEach((item) => {",
    "use this sentence as prose",
    "from here on it is prose",
    "important things follow",
    "print(value)",
]


def kept_lines(unit, **options):
    return first_call(unit, later(8), **options).excerpts[-1].kept


@pytest.mark.parametrize("ending", ["", "\n"])
def test_a_fold_keeps_ten_lines_at_each_end(ending):
    assert kept_lines(read("a", text(*filler(60)) + ending)) == ((1, 10), (51, 60))


def test_twenty_lines_stay_whole_and_one_more_is_folded():
    long_lines = [line * 20 for line in filler(21)]
    assert first_call(read("a", text(*long_lines[:20]) + "\n"), later(8)).action == "keep"
    assert kept_lines(read("a", text(*long_lines))) == ((1, 10), (12, 21))


def test_the_sizes_of_a_fold_are_settings():
    sizes = {"rules": {"head_lines": 2, "tail_lines": 1, "whole_lines": 5}}
    assert kept_lines(read("a", text(*filler(18))), settings=sizes) == ((1, 2), (18, 18))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("line", STRUCTURE + STATEMENTS)
def test_a_fold_keeps_structural_lines(line, newline):
    lines = [*filler(29), line, *filler(30)]
    listing = newline.join(f"{n:>6}\t{line}" for n, line in enumerate(lines, 1))
    middle = [(30, 30)] if line in STRUCTURE else []
    assert kept_lines(read("a", listing)) == ((1, 10), *middle, (51, 60))


@pytest.mark.parametrize(
    "failure",
    [
        "tests/test_a.py::test_b FAILED",
        "E       assert 1 == 2",
        "--- FAIL: TestLoad (0.00s)",
        "  ● store › loads a user",
        "not ok 7 - loads",
        "thread 'loads' panicked at src/lib.rs:9:5:",
    ],
)
def test_test_output_keeps_its_failures(failure):
    older = bash("make test", text(*filler(29), failure, *filler(60)), failed=True)
    newer = bash("make test", "ok")  # or the planner would keep the failure, whatever the judge
    decision = first_call(older, newer, later(8))
    assert decision.excerpts[-1].kept == ((1, 10), (30, 34), (81, 90))


def test_one_huge_line_is_folded_too():
    decision = first_call(bash("curl api", "word " * 40_000), later(8))
    assert decision.action == "fold" and decision.tokens_after < decision.tokens_before / 10


def test_a_long_argument_is_folded_and_an_image_leaves():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}}
    write = call("Write", "Done", file_path="a", content=text(*filler(60)))
    written, shot = calls(compact(write, call("Screenshot", [image]), later(8)))
    assert written.excerpts[1].kept == ((1, 10), (51, 60))
    assert f"[jevfold {shot.excerpts[-1].id}: image]" in shot.note


def test_a_drop_leaves_its_trace_and_can_be_recalled():
    body = text("the needle is here", *filler(60))
    result = compact(read("src/old.py", body), later(40))
    (decision,) = calls(result)
    assert decision.action == "drop" and "src/old.py" in json.dumps(result.messages)
    assert "needle" not in json.dumps(result.messages)
    assert result.recall(decision.excerpts[-1].id) == body


@pytest.mark.parametrize("profile", ["coding", "prototype"])
@pytest.mark.parametrize("target", [None, 1_500, 8_000, 30_000])
def test_a_target_is_met_and_a_second_round_changes_nothing(target, profile):
    same = {"archive": jevfold.MemoryArchive(), "conversation": "c", "profile": profile}
    result = jevfold.compact(demo.conversation(), target, judge="rules", **same)
    assert result.stats.judge == "rules" and result.stats.tokens_after < result.stats.tokens_before
    if target:
        assert 0.9 * target <= result.stats.tokens_after <= target
    again = jevfold.compact(result.messages, target, judge="rules", **same)
    assert again.messages == result.messages


def test_under_a_target_the_higher_score_stays():
    hot, cold = (read(name, text(f"{name}_name", *filler(200))) for name in ("hot", "cold"))
    talk = hot, cold, later(8, "hot_name " * 3)
    size = compact(*talk).stats.tokens_before
    assert [d.action for d in calls(compact(*talk, target_tokens=size * 3 // 4))] == [
        "keep",
        "fold",
    ]


@pytest.mark.parametrize("messages", [[], [{"role": "user", "content": ""}], later(1, "éé")])
def test_a_conversation_with_next_to_nothing(messages):
    result = jevfold.compact(messages, judge="rules", archive=jevfold.MemoryArchive())
    assert result.messages == messages
