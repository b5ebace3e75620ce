import runpy
from pathlib import Path

import pytest

from jevfold import MemoryArchive
from rig.transcripts import Log

ROUNDS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "rounds.py"))


@pytest.mark.slow
def test_fifty_rounds_meet_the_target_keep_what_was_typed_and_lose_nothing(tmp_path):
    for session in range(3):
        log = Log()
        for task in range(21):
            log.user(f"Task {task} of day {session}: keep the totals exact, and add no new column.")
            log.work(2, f"day{session}_task{task}")
        (tmp_path / f"{session}.jsonl").write_bytes(log.data())
    rounds = list(
        ROUNDS["play"](ROUNDS["exchanges"](tmp_path), MemoryArchive(), 50, 10_000, 1200, True)
    )
    assert len(rounds) == 50
    assert list(ROUNDS["faults"](rounds, 1200, 1)) == []
    assert rounds[20].prompts_whole == rounds[20].prompts
    assert 0 < rounds[-1].prompts_whole < rounds[-1].prompts
    assert "</svg>" in "".join(ROUNDS["chart"](rounds))
