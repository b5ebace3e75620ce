"""Time the command line as whole processes: a 50 MB transcript, 500 conversations, and --help.

    python benchmarks/transcript_speed.py [--megabytes 50] [--conversations 500] [--runs 5]

The transcripts are made up, of reads from Python's standard library, in a temporary home.
Each floor is a Python process in the same run: for `compact`, one that parses each line of the
transcript and writes it again; for the list, one that does so for the five transcripts that it
shows; for --help, one that does nothing.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import uuid
from collections.abc import Iterator
from itertools import count, cycle
from pathlib import Path
from typing import Any

LISTED = 5
LISTED_BYTES = 2_500_000
OTHER_BYTES = 100_000
READ_LINES = 80
COPY = """
import json, sys
with open(sys.argv[1], "w") as out:
    for name in sys.argv[2:]:
        out.writelines(json.dumps(json.loads(line)) + "\\n" for line in open(name, "rb"))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=50)
    parser.add_argument("--conversations", type=int, default=500)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home, source = Path(folder), passages()
        large, out = str(home / "large.jsonl"), str(home / "out.jsonl")
        write_transcript(Path(large), args.megabytes * 1_000_000, source)
        paths = [
            home / "projects" / f"-srv-{number % 20}" / f"{uuid.uuid4()}.jsonl"
            for number in range(args.conversations)
        ]
        for path in paths:
            size = LISTED_BYTES if path in paths[-LISTED:] else OTHER_BYTES
            write_transcript(path, size, source)
        cases = {
            f"compact, {args.megabytes} MB": (["compact", large, "-o", out], [COPY, out, large]),
            f"list, {len(paths)} conversations": ([], [COPY, out, *map(str, paths[-LISTED:])]),
            "--help": (["--help"], ["pass"]),
        }
        print(f"{'':<26}{'seconds':>8}{'floor':>8}{'ratio':>7}")
        for name, (command, floor) in cases.items():
            pairs = [
                (timed(["-m", "jevfold", *command], home), timed(["-c", *floor], home))
                for _ in range(args.runs)
            ]
            seconds, least = map(statistics.median, zip(*pairs, strict=True))
            print(f"{name:<26}{seconds:>8.3f}{least:>8.3f}{seconds / least:>6.1f}x")


def timed(arguments: list[str], home: Path) -> float:
    """Each run has an empty archive."""
    names = {"HOME": home, "CLAUDE_CONFIG_DIR": home, "JEVFOLD_HOME": home / str(uuid.uuid4())}
    env = os.environ | {name: str(path) for name, path in names.items()}
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=env, cwd=home, check=True, capture_output=True)
    return time.perf_counter() - start


def passages() -> Iterator[tuple[str, str]]:
    library = Path(sysconfig.get_path("stdlib"))
    for path in cycle(sorted(p for p in library.rglob("*.py") if "site-packages" not in p.parts)):
        lines = path.read_text(errors="replace").split("\n")
        numbered = [f"{number}\t{line}" for number, line in enumerate(lines, 1)]
        for start in range(0, len(lines), READ_LINES):
            yield f"/srv/{path.name}", "\n".join(numbered[start : start + READ_LINES])


def write_transcript(path: Path, size: int, source: Iterator[tuple[str, str]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        parent = None
        for row in rows(source):
            id = str(uuid.uuid4())
            links = {"uuid": id, "parentUuid": parent, "sessionId": path.stem, "cwd": "/srv"}
            file.write(json.dumps(row | links) + "\n")
            parent = id
            if row["type"] == "user" and file.tell() >= size:
                return


def rows(source: Iterator[tuple[str, str]]) -> Iterator[dict[str, Any]]:
    def row(role: str, block: dict[str, Any], **more: Any) -> dict[str, Any]:
        return {"type": role, "message": {"role": role, "content": [block], **more}}

    for number, (name, text) in zip(count(), source):
        if number % 20 == 0:
            yield row("user", {"type": "text", "text": f"Now find what calls into {name}."})
        id, response = f"toolu_{number}", {"id": f"msg_{number}", "usage": {"input_tokens": 9}}
        yield row("assistant", {"type": "text", "text": f"Reading {name}."}, **response)
        call = {"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": name}}
        yield row("assistant", call, **response)
        result = row("user", {"type": "tool_result", "tool_use_id": id, "content": text})
        yield result | {"toolUseResult": {"file": {"filePath": name, "content": text}}}


if __name__ == "__main__":
    main()
