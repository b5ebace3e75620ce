"""All that the commands print or ask, and how they put figures into words.

Control characters are spelled out, so no text can drive the terminal. Only `emit` writes raw bytes.
"""

import json
import os
import re
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, TextIO

from jevfold.errors import UsageError

if TYPE_CHECKING:
    from jevfold.core.plan import Stats

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def show(text: str = "", style: Style | None = None) -> None:
    """A line on stdout."""
    _print(text, style, sys.stdout)


def show_highlighted(text: str, words: Iterable[str]) -> None:
    """A line on stdout, in which the words stand out, whatever their case."""
    text = printable(text)
    if _colours(sys.stdout):
        pattern = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        text = re.sub(f"(?i){pattern}", lambda found: _styled(found[0], "yellow"), text)
    print(text)


def report(text: str, style: Style | None = None) -> None:
    """A line on stderr."""
    _print(text, style, sys.stderr)


def show_json(value: object, stream: TextIO | None = None) -> None:
    print(json.dumps(value, default=os.fspath), file=stream)


def emit(data: bytes) -> None:
    """Exact bytes on stdout."""
    sys.stdout.flush()
    unwritten = memoryview(data)
    while unwritten:  # an unbuffered stdout may take only a part
        unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
    sys.stdout.buffer.flush()


def show_table(heads: Sequence[str], rows: Iterable[Sequence[str]], right: Iterable[int]) -> None:
    """`right` names the columns of figures. The last column is not padded."""
    table, figures = [heads, *([one_line(cell) for cell in row] for row in rows)], set(right)
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    for row in table:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        cells = (
            gap + cell if at in figures else cell + gap
            for at, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        )
        show("  ".join(cells).rstrip(), "bold" if row is heads else None)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A status line on stderr, only if that is a terminal. Print nothing else while it is open."""
    drawn = 0

    def update(text: str) -> None:
        nonlocal drawn
        if sys.stderr.isatty():
            line = one_line(text, 60)
            print(f"\r{' ' * drawn}\r{line}", end="", file=sys.stderr, flush=True)
            drawn = _width(line)

    try:
        yield update
    finally:
        if drawn:
            update("")


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that it cannot drive the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = printable(" ".join(text[: 20 * limit].split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def padded(line: str, columns: int) -> str:
    """Exactly so wide on the screen, where some characters take two columns."""
    while _width(line) > columns:
        line = line[:-1]
    return line + " " * (columns - _width(line))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def _print(text: str, style: Style | None, stream: TextIO) -> None:
    text = printable(text)
    print(_styled(text, style) if style and _colours(stream) else text, file=stream)


def _styled(text: str, style: Style) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m"


def _colours(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or not stream.isatty():
        return False
    # The old Windows console prints escapes as they are.
    return os.name != "nt" or "WT_SESSION" in os.environ or "TERM" in os.environ


_AGES = ((86_400, "d"), (3_600, "h"), (60, "m"))


def summary(stats: "Stats") -> str:
    """One line on what a compaction did."""
    before, after = stats.tokens_before, stats.tokens_after
    if before == after and not changes(stats):
        return f"{counted(before, 'token')}, nothing to fold"
    sizes = f"{before:,} -> {after:,} tokens ({share(before - after, before)} freed)"
    return ", ".join(filter(None, (sizes, changes(stats))))


def changes(stats: "Stats") -> str:
    others = stats.texts_cut - stats.typed_cut
    counts = (
        (stats.typed_cut, "message", "that you typed cut"),
        (stats.calls_folded, "call", "folded"),
        (stats.calls_dropped, "call", "only named or counted"),
        (others, "other text" if stats.typed_cut else "text", "cut"),
        (stats.notices_removed, "stale notice", "removed"),
        (stats.thinking_removed, "thinking block", "removed"),
    )
    return ", ".join(f"{counted(count, noun)} {fate}" for count, noun, fate in counts if count)


def warn(warnings: Iterable[str], stats: "Stats") -> None:
    """On stderr, with the reason if the target was missed."""
    for warning in warnings:
        report(f"jevfold: {warning}", "yellow")
    if stats.shortfall:
        report(f"jevfold: over the target: {stats.shortfall}", "red")


def share(part: int, whole: int) -> str:
    return f"{part * 100 // max(whole, 1)}%"


def age(moment: float) -> str:
    seconds = time.time() - moment
    ages = (f"{int(seconds // length)}{unit} ago" for length, unit in _AGES if seconds >= length)
    return next(ages, "just now")


def size(bytes: int) -> str:
    return f"{bytes / 1e6:,.1f} MB" if bytes >= 1_000_000 else f"{bytes / 1e3:,.1f} kB"


_TERMINAL = Path("CONIN$" if os.name == "nt" else "/dev/tty")


@contextmanager
def answers(input: Path | None) -> Iterator[BinaryIO]:
    """Where the answer will come from: stdin, unless the `input` was read from there."""
    if not _is_stdin(input):
        yield sys.stdin.buffer
        return
    try:
        terminal = _TERMINAL.open("rb")
    except OSError as error:
        raise UsageError(
            "--confirm needs a terminal to ask on when the input is stdin; name a file instead"
        ) from error
    with terminal:
        yield terminal


def agrees(question: str, answers: BinaryIO) -> bool:
    """Anything but a yes is a no, and so is no answer."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = answers.readline(100)
    if not (answers.isatty() and answer.endswith(b"\n")):
        print(file=sys.stderr)
    return answer.strip().lower() in (b"y", b"yes")


def _is_stdin(input: Path | None) -> bool:
    with suppress(OSError):
        return input is None or os.path.samestat(input.stat(), os.fstat(sys.stdin.fileno()))
    return False
