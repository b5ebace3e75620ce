"""The command line. Data goes to stdout; reports, progress and errors go to stderr."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NoReturn

from jevfold.cli import terminal
from jevfold.cli.commands import COMMANDS, load_command
from jevfold.errors import ArchiveError, InputError, JevfoldError, NotFoundError, UsageError


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    BAD_INPUT = 3
    NOT_FOUND = 4
    ARCHIVE = 5
    OVER_TARGET = 6
    INTERRUPTED = 130
    BROKEN_PIPE = 141


_EXIT_OF = {
    UsageError: Exit.USAGE,
    InputError: Exit.BAD_INPUT,
    NotFoundError: Exit.NOT_FOUND,
    ArchiveError: Exit.ARCHIVE,
}


def explain(error: JevfoldError | OSError) -> tuple[str, Exit]:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}", Exit.FAILED
    codes = (code for kind, code in _EXIT_OF.items() if isinstance(error, kind))
    return str(error), next(codes, Exit.FAILED)


_DEFAULT_COMMAND = "list"
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main() -> NoReturn:
    """The process's entry point."""
    # jevfold multiplies no large matrices, and starting BLAS's threads delays numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A parsed conversation is many objects and no cycles, so looking for cycles is wasted time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    sys.stdin = sys.stdin or open(os.devnull, encoding="utf-8")  # noqa: PTH123, SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    if code == Exit.BROKEN_PIPE:  # or Python's own last flush would complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(code)


def run(argv: Sequence[str]) -> int:
    try:
        code = _dispatch(list(argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BrokenPipeError:
        return Exit.BROKEN_PIPE
    except MemoryError:
        code = Exit.FAILED
        terminal.report(
            "jevfold: the conversation does not fit in memory; nothing was changed", "red"
        )
    except (JevfoldError, OSError) as error:
        message, code = explain(error)
        terminal.report(f"jevfold: {message}", "red")
    return code


def _dispatch(argv: list[str]) -> int:
    if not argv or (argv[0].startswith("-") and argv[0] not in ("-h", "--help", "--version")):
        argv.insert(0, _DEFAULT_COMMAND)
    name = _overview().parse_args(argv[:1]).command
    command = load_command(name)
    parser = argparse.ArgumentParser(
        prog=f"jevfold {name}",
        description=command.__doc__.replace("\n    ", "\n"),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    if hasattr(command, "add_arguments"):
        command.add_arguments(parser)
    code: int = command.run(parser.parse_args(argv[1:]))
    return code


def _overview() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:<11}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="jevfold",
        usage="jevfold [COMMAND] [OPTIONS]",
        description="A context compactor for coding agents that selects and never rewrites.\n\n"
        f"commands:\n{listing}",
        epilog="Run `jevfold COMMAND --help` for a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version")
    return parser


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        terminal.show(f"jevfold {version('jevfold')}")
        parser.exit()
