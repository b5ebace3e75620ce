"""Some commands need packages that jevfold does not install by default."""

from importlib.util import find_spec

from jevfold.errors import UsageError


def require(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise UsageError(f"this command needs an extra: pip install 'jevfold[{extra}]'")
