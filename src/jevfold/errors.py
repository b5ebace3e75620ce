"""Errors, classified by who must act."""


class JevfoldError(Exception):
    """The base of every error that jevfold raises on purpose."""


class UsageError(JevfoldError, ValueError):
    """The caller gave an argument or a setting that cannot be used."""


class InputError(JevfoldError, ValueError):
    """The conversation is malformed, or beyond a stated limit."""


class ArchiveError(JevfoldError):
    """The archive cannot be read or written. Nothing was compacted."""


class NotFoundError(JevfoldError, LookupError):
    """No such original or conversation is in reach."""


def require_extra(who: str, extra: str, *modules: str) -> None:
    """Say what to install, if one of the `modules` that the extra brings is missing."""
    from importlib.util import find_spec

    if not all(map(find_spec, modules)):
        raise UsageError(f"{who} needs an extra: pip install 'jevfold[{extra}]'")
