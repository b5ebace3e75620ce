"""Exit codes, and the one place where errors become them."""

from enum import IntEnum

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
