"""Time how a report opens and responds in a headless browser.

    python benchmarks/report_speed.py [FILE ...] [--runs 3] [--browser firefox]

Without files, three conversations are made from the source of Python's standard library: a million
tokens in long results, a million in 5,000 units, and a million in one result. It needs the `test`
extra, with `chromium` and `chromedriver` or Firefox and `geckodriver` on PATH. It fails if opening
plus the slowest response passes two seconds.

Each time is a median, and ends when the next frame is drawn. The floor is the opening of an empty
conversation's report, in the same run.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rig.browser import Page, started

LIMIT_SECONDS = 2.0
CHARACTERS = 3_000_000  # a little over a million tokens of source
NEXT_FRAME = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
RESPONSES: dict[str, Callable[[Page], object]] = {
    "next unit": lambda page: page.press("j"),
    "largest unit": lambda page: page.fill("#order", "size"),
    "common search": lambda page: page.fill("#search", "e"),
    "vain search": lambda page: page.fill("#search", "no such words anywhere"),
    "clear": lambda page: page.press("ESCAPE"),
    "filter": lambda page: page.press("3"),
    "map after": lambda page: page.press("a"),
    "whole output": lambda page: page.press("o"),
}


def conversation(calls: int) -> list[dict[str, Any]]:
    """Two units for each call: a sentence, and a Read of the next stretch of source."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    source = "".join(path.read_text("utf-8") for path in paths)
    characters, size = itertools.cycle(source), CHARACTERS // calls
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Review the library."}]
    for number in range(calls):
        id, path = f"call_{number}", f"lib/part_{number}.py"
        text = "".join(itertools.islice(characters, size))
        said = {"type": "text", "text": f"Reading {path}."}
        use = {"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": path}}
        result = {"type": "tool_result", "tool_use_id": id, "content": text}
        messages.append({"role": "assistant", "content": [said, use]})
        messages.append({"role": "user", "content": [result]})
    return messages


def made_up(folder: Path) -> Iterator[Path]:
    for name, calls in (("long-results", 300), ("5000-units", 2500), ("one-result", 1)):
        path = folder / f"{name}.json"
        path.write_text(json.dumps(conversation(calls)), "utf-8")
        yield path


def write_report(source: Path, report: Path) -> tuple[dict[str, Any], float]:
    """The plan, and the seconds of the whole process."""
    command = [sys.executable, "-m", "jevfold", "preview", source, "--html", report, "--json"]
    home = {"JEVFOLD_HOME": str(report.parent / "home")}
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | home, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout), time.perf_counter() - start


def timings(page: Page, report: Path, runs: int) -> dict[str, float]:
    steps = {"open": lambda page: page.driver.get(report.as_uri())} | RESPONSES
    seconds: dict[str, list[float]] = {name: [] for name in steps}
    for _ in range(runs):
        page.open("about:blank", 1440, 900)
        for name, step in steps.items():
            start = time.perf_counter()
            step(page)
            page.run(NEXT_FRAME)
            seconds[name].append(time.perf_counter() - start)
        if faults := page.run("() => faults"):
            sys.exit(f"the page failed: {faults}")
    return {name: median(times) for name, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--browser", choices=("chromium", "firefox"), default="chromium")
    args = parser.parse_args()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as name, started(args.browser) as browser:
        folder = Path(name)
        report, empty = folder / "report.html", folder / "empty.json"
        empty.write_text("[]")
        write_report(empty, report)
        floor = timings(browser, report, args.runs)["open"]
        for source in args.files or made_up(folder):
            plan, writing = write_report(source, report)
            responses = timings(browser, report, args.runs)
            opening = responses.pop("open")
            slowest = max(slowest, opening + max(responses.values()))
            print(
                f"{source.name}: {plan['tokens_before']:,} tokens, {len(plan['decisions']):,} "
                f"units, {report.stat().st_size / 1e6:.1f} MB, written in {writing:.2f} s\n"
                f"  opens in {opening:.2f} s, {opening / floor:.1f}x the floor\n  "
                + ", ".join(f"{step} {took * 1000:.0f} ms" for step, took in responses.items()),
                flush=True,
            )
    if slowest > LIMIT_SECONDS:
        sys.exit(f"opening and responding took {slowest:.2f} s, more than {LIMIT_SECONDS:.0f}")


if __name__ == "__main__":
    main()
