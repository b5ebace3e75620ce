"""Time `jevfold.compact` with the rules judge, in process, on a conversation of 200 turns.

    python benchmarks/rules_speed.py [--turns 200] [--runs 15]

The agent reads, searches and edits Python's standard library, and runs tests. A turn here is a
pair of messages: the assistant's, and the result or prompt that follows it. Each run loads the
settings, and writes to a new archive. The floor is a JSON round trip of the same messages.
"""

import argparse
import json
import os
import statistics
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import jevfold

LINES_READ = 200


def conversation(turns: int) -> list[dict]:
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    messages: list[dict] = [{"role": "user", "content": "Tidy these modules, one at a time."}]
    for turn in range(turns):
        path = paths[turn // 5 % len(paths)]
        lines = path.read_text("utf-8").splitlines()[:LINES_READ]
        said = {"type": "text", "text": f"Step {turn} concerns {path.name}."}
        if turn % 5 == 4:
            messages.append({"role": "assistant", "content": [said]})
            messages.append({"role": "user", "content": "Good. Go on with the next one."})
            continue
        tool, arguments, output = steps(path.name, lines)[turn % 5]
        call = {"type": "tool_use", "id": f"toolu_{turn}", "name": tool, "input": arguments}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
        messages.append({"role": "assistant", "content": [said, call]})
        messages.append({"role": "user", "content": [result]})
    return messages


def steps(name: str, lines: list[str]) -> list[tuple[str, dict[str, str], str]]:
    listing = "\n".join(f"{n}\t{line}" for n, line in enumerate(lines, 1))
    hits = "\n".join(f"{name}:{n}:{line}" for n, line in enumerate(lines, 1) if "_" in line)
    old = "\n".join(lines[-25:])
    edit = {"file_path": name, "old_string": old, "new_string": old.replace("    ", "\t")}
    passed = "\n".join(f"test_{name}::test_case_{n} PASSED" for n in range(40))
    return [
        ("Read", {"file_path": name}, listing),
        ("Grep", {"pattern": "_", "path": name}, hits),
        ("Edit", edit, "The file has been updated."),
        ("Bash", {"command": f"pytest -v test_{name}"}, f"{passed}\n40 passed in 0.21s"),
    ]


def report(name: str, work: Callable[[], object], runs: int) -> None:
    times = []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = (1000 * statistics.median(column) for column in zip(*times, strict=True))
    print(f"{name:<28}{wall:7.1f} ms, of which CPU {cpu:6.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=200)
    parser.add_argument("--runs", type=int, default=15)
    args = parser.parse_args()
    messages = conversation(args.turns)
    with tempfile.TemporaryDirectory() as home:
        os.environ["JEVFOLD_HOME"] = home

        def compact(judge: str, target: int | None = None) -> jevfold.Compaction:
            archive = tempfile.mkdtemp(dir=home)
            return jevfold.compact(messages, target, judge=judge, archive=archive)

        stats = compact("rules").stats  # the first call also imports
        print(f"{len(messages)} messages, {stats.tokens_before:,} -> {stats.tokens_after:,} tokens")
        report("floor", lambda: json.loads(json.dumps(messages)), args.runs)
        report("rules", lambda: compact("rules"), args.runs)
        report("rules, to a fifth", lambda: compact("rules", stats.tokens_before // 5), args.runs)
        report("local", lambda: compact("local"), args.runs)


if __name__ == "__main__":
    main()
