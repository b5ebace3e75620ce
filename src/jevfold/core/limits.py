"""Limits on input, far above what a context window holds. Past them, input is refused."""

from jevfold.errors import InputError

MAX_BYTES = 500_000_000
MAX_LINES = 5_000_000
MAX_MESSAGES = 1_000_000
MAX_BLOCKS = 1_000_000
MAX_DEPTH = 100

_CONTAINERS = (dict, list, tuple)


def check_limit(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(f"the conversation has {amount:,} {what}; the limit is {limit:,}")


def check_depth(value: object, where: str) -> None:
    """Breadth first, so that neither deep nor circular input can exhaust the stack."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = {id(item): item for item in level if isinstance(item, _CONTAINERS)}
        if not containers:
            return
        level = [
            item
            for container in containers.values()
            for item in (container.values() if isinstance(container, dict) else container)
        ]
    raise InputError(f"{where} is nested more than {MAX_DEPTH} levels deep")
