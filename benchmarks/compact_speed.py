"""Time `jevfold compact` as a whole process, in turn with the floor: a JSON round trip.

    python benchmarks/compact_speed.py TRANSCRIPTS [--tokens 150000 1000000 10000000]

A history is real conversations end to end, one from each owner in turn, at three bytes a token.
Each first compaction has an empty archive. The second compacts the first's output again, with as
many new tokens after it. Memory is the peak resident size, so this needs Linux or macOS. On a busy
machine, go by the ratio of CPU times.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain, groupby, zip_longest
from pathlib import Path
from statistics import median

from jevfold.replay import read_stretches
from jevfold.replay.text import Message, all_blocks, size_of

BYTES_PER_TOKEN = 3
FLOOR = "import json, sys; sys.stdout.write(json.dumps(json.load(open(sys.argv[1], 'rb'))))"
PEAK_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10
# A child's peak starts at its parent's size, so a small process stands between.
MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def messages_of(folder: Path) -> Iterator[Message]:
    """With no call twice, as a fork repeats those of its parent."""
    by_owner = (list(own) for _, own in groupby(read_stretches(folder), lambda s: s.owner))
    seen: set[str] = set()
    for stretch in filter(None, chain.from_iterable(zip_longest(*by_owner))):
        ids = {block["id"] for block in all_blocks(stretch.messages) if "input" in block}
        if seen.isdisjoint(ids):
            seen |= ids
            yield from stretch.messages


def take(messages: Iterator[Message], tokens: int) -> list[Message]:
    history, size = [], 0
    for message in messages:
        history.append(message)
        size += sum(map(size_of, message["content"]))
        if size >= tokens * BYTES_PER_TOKEN and message["role"] == "user":
            return history
    sys.exit(f"the transcripts hold too little for {tokens:,} tokens")


def timed(arguments: list[str | Path], home: Path) -> tuple[float, float, float]:
    command = [sys.executable, "-c", MEASURE, sys.executable, *arguments]
    output = subprocess.check_output(command, env=os.environ | {"JEVFOLD_HOME": str(home)})
    seconds, cpu, peak = map(float, output.split())
    return seconds, cpu, peak / PEAK_UNITS_PER_MB


def report(name: str, file: Path, homes: list[Path]) -> None:
    commands = ["-m", "jevfold", "compact", file], ["-c", FLOOR, file]
    runs = [[timed(command, home) for command in commands] for home in homes]
    seconds, _, peak = map(median, zip(*(ours for ours, _ in runs), strict=True))
    wall, cpu = (median(ours[at] / floor[at] for ours, floor in runs) for at in (0, 1))
    ratios = f"{wall:5.1f}x the floor, {cpu:.1f}x in CPU time"
    print(f"{name:32}{seconds:6.2f} s {peak:5.0f} MB {ratios}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("--tokens", nargs="+", type=int, default=[150_000, 10**6, 10**7])
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    messages = list(messages_of(args.transcripts))
    for tokens in args.tokens:
        with tempfile.TemporaryDirectory() as folder:
            file, source = Path(folder, "history.json"), iter(messages)
            homes = [Path(folder, str(run)) for run in range(args.runs)]
            file.write_text(json.dumps(take(source, tokens)), encoding="utf-8")
            report(f"{tokens:,} tokens", file, homes)
            folded = subprocess.check_output(
                [sys.executable, "-m", "jevfold", "compact", file],
                env=os.environ | {"JEVFOLD_HOME": str(homes[0])},
                stderr=subprocess.DEVNULL,
            )
            file.write_text(json.dumps(json.loads(folded) + take(source, tokens)), encoding="utf-8")
            report("  again, with as many more", file, homes)


if __name__ == "__main__":
    main()
