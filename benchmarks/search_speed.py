"""Time `jevfold search` as a whole process, with many conversations.

    python benchmarks/search_speed.py FOLDER [--conversations 500] [--home DIR]

FOLDER holds Claude Code transcripts. They are laid out in a scratch home, and repeated until there
are enough. Each repeat gets other line ends, so that the index cannot share its long texts.
The floor is `jevfold search` in an empty home, in the same run. Times are medians, warm.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path

from jevfold import files

RUNS = 7
QUERIES = [
    "nosuchwordanywhere",
    "ECONNREFUSED",
    "timeout",
    "race condition",
    "src/index.ts",
    "cannot read properties of undefined",
    "the",
    "it is not in the file",
    "timeout --since 2w",
    "timeout --project no-such-project",
]


def lay_out(folder: Path, home: Path, count: int) -> list[Path]:
    sources, paths = sorted(folder.glob("*.jsonl*")), []
    for number, source in enumerate(islice(cycle(sources), count)):
        path = home / ".claude/projects" / f"p{number % 20}" / f"{uuid.UUID(int=number)}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        line_end = b" " * (number // len(sources)) + rb"\\n"
        path.write_bytes(re.sub(rb"(?<!\\)\\n", line_end, files.read_bytes(source)))
        paths.append(path)
    return paths


def timed(home: Path, query: str) -> tuple[float, float, int]:
    """Milliseconds of wall time and of CPU time, and the number of hits."""
    environment = {"HOME": str(home), "USERPROFILE": str(home), "JEVFOLD_HOME": str(home / "data")}
    environment |= {key: os.environ[key] for key in ("PATH", "SYSTEMROOT") if key in os.environ}
    command = [sys.executable, "-m", "jevfold", "search", "--json", *query.split()]
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(command, env=environment, capture_output=True, check=False)
    wall, after = time.perf_counter() - start, os.times()
    if done.returncode not in (0, 4):
        sys.exit(done.stderr.decode())
    return wall * 1000, (sum(after[2:4]) - sum(before[2:4])) * 1000, len(json.loads(done.stdout))


def after_a_prompt(home: Path, path: Path) -> tuple[float, float, int]:
    word = uuid.uuid4().hex
    message = {"role": "user", "content": f"Now look at {word}."}
    record = {"type": "user", "message": message, "timestamp": datetime.now(UTC).isoformat()}
    with path.open("a", encoding="utf-8") as file:
        print(f"\n{json.dumps(record)}", file=file)
    return timed(home, word)


def measure(folder: Path, home: Path, count: int) -> None:
    paths = sorted(lay_out(folder, home, count), key=lambda path: path.stat().st_size)
    print(f"{count} conversations, {sum(path.stat().st_size for path in paths) / 1e6:,.0f} MB")
    floor = statistics.median(timed(home / "empty", "word")[1] for _ in range(RUNS))

    def report(what: str, runs: list[tuple[float, float, int]]) -> None:
        wall, cpu, hits = map(statistics.median, zip(*runs, strict=True))
        print(f"{what:<48}{wall:>9,.0f}{cpu:>9,.0f}{cpu / floor:>10.1f}x{hits:>6.0f}", flush=True)

    print(f"{'':<48}  wall ms   CPU ms  of floor   hits")
    report("floor", [timed(home / "empty", "word") for _ in range(RUNS)])
    report("first search", [timed(home, "timeout")])
    for query in QUERIES:
        report(f"later: {query}", [timed(home, query) for _ in range(RUNS)])
    for path in (paths[len(paths) // 2], paths[-1]):
        what = f"after a new prompt in {path.stat().st_size / 1e6:.1f} MB"
        report(what, [after_a_prompt(home, path) for _ in range(RUNS)])
    size = sum(path.stat().st_size for path in (home / "data/search").iterdir())
    print(f"The index takes {size / 1e6:,.0f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--conversations", type=int, default=500)
    parser.add_argument("--home", type=Path, help="a new folder to use and keep")
    args = parser.parse_args()
    if args.home and args.home.exists():
        parser.error(f"{args.home} exists")
    with tempfile.TemporaryDirectory() as scratch:
        measure(args.folder, (args.home or Path(scratch)).absolute(), args.conversations)
