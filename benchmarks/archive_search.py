"""Time storing, searching and forgetting in a small archive and in a large one.

    python benchmarks/archive_search.py [--megabytes 1000] [--folder DIR]

The text is the source of Python's standard library, with some names changed in each conversation.
The floor is one plain write and sync of a conversation's bytes, in the same run.
"""

import argparse
import os
import random
import re
import statistics
import sysconfig
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from jevfold import Original, SqliteArchive
from jevfold.archive import OneConversation
from jevfold.core.original import id_of
from jevfold.recalling import page_from, recall

ORIGINALS = 2500  # about 3 MB: what a million tokens leave behind
QUERIES = [
    "getaddrinfo",
    "self",
    "Lib/asyncio/base_events.py",
    "raise ValueError invalid literal",
    "the file is not open for writing and can not be read",
    "nosuchwordanywhere",
]


def conversation(number: int, sources: list[tuple[str, str]]) -> list[Original]:
    chance = random.Random(number)
    originals = []
    for place in range(ORIGINALS):
        name, source = chance.choice(sources)
        start = chance.randrange(len(source) - 2400)
        text = source[start : start + chance.randrange(100, 2300)]
        text = f"run {number}.{place}\n" + re.sub(r"def (\w+)", rf"def \1_{number}", text)
        originals.append(Original(id_of(text), "result", f"Read Lib/{name}", text))
    return originals


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def write_plainly(path: Path, originals: list[Original]) -> None:
    with path.open("wb") as file:
        file.write("".join(original.text for original in originals).encode())
        file.flush()
        os.fsync(file.fileno())


def measure(folder: Path, megabytes: int) -> None:
    library = Path(sysconfig.get_path("stdlib"))
    files = [file for file in sorted(library.rglob("*.py")) if "site-packages" not in file.parts]
    sources = [
        (file.relative_to(library).as_posix(), file.read_text("utf-8", "replace"))
        for file in files
        if file.stat().st_size > 10_000
    ]
    first = conversation(0, sources)

    def median(work: Callable[[int], object]) -> float:
        return statistics.median(milliseconds(partial(work, run)) for run in range(7))

    floor = median(lambda run: write_plainly(folder / f"plain{run}", first))

    def report(what: str, took: float) -> None:
        print(f"{what:<76}{took:>10.1f} ms{took / floor:>10.1f}x", flush=True)

    report("floor", floor)
    report("put, new archive", median(lambda n: SqliteArchive(folder / f"{n}.db").put("0", first)))
    archive, count = SqliteArchive(folder / "large.db"), 0
    while archive.size() < megabytes * 1_000_000:
        archive.put(str(count), conversation(count, sources))
        count += 1
    print(f"{archive.size() / 1e6:.0f} MB, {count} conversations of {ORIGINALS} originals")
    more = [conversation(count + run, sources) for run in range(7)]
    report("put, large archive", median(lambda run: archive.put(f"more{run}", more[run])))
    report("recall by id", median(lambda run: recall(archive, "0", first[run].id)))
    readers = {
        "one conversation": OneConversation(archive, "0"),
        "whole archive": archive.owner_view(),
    }
    for label, reader in readers.items():
        report(f"first search, {label}", milliseconds(partial(page_from, reader, "socket")))
        for query in QUERIES:
            search = partial(page_from, reader, query)
            report(f"  later: {query}", statistics.median(milliseconds(search) for _ in range(7)))
    print(f"{archive.size() / 1e6:.0f} MB with the index")
    report("forget one conversation", milliseconds(partial(archive.forget, "0")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time the archive.")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--folder", help="where to build the archive (default: a temporary one)")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        measure(Path(scratch), arguments.megabytes)
