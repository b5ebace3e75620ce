"""Ask for a yes, also when stdin carries the conversation."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jevfold.errors import UsageError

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
