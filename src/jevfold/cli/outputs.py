"""Refuse an output before the work is done, a remote judge is paid, or anything is archived."""

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from jevfold.errors import UsageError


def check_output(input: Path | None, output: Path | None) -> None:
    """None is stdin, or stdout."""
    if output:
        check_place(output)
    is_same = False
    with suppress(OSError):
        read = input.stat() if input else os.fstat(sys.stdin.fileno())
        written = output.stat() if output else os.fstat(sys.stdout.fileno())
        is_same = os.path.samestat(read, written) and read.st_size > 0
    if is_same:
        raise UsageError("the output is the input, which is never changed; write to another file")


def check_place(output: Path) -> None:
    try:
        if stat.S_ISDIR(output.stat().st_mode):
            raise OSError(errno.EISDIR, "it is a folder; name a file in it", str(output))
    except FileNotFoundError:
        if not output.resolve().parent.is_dir():
            raise OSError(errno.ENOENT, f"no folder {output.parent} exists", str(output)) from None
