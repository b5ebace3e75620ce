"""What is scored as one. A call with its results is a unit already; prose is joined here."""

from jevfold.core.history import History, Unit

Group = list[Unit]

_SPEAKER = {"typed": "user", "instructions": "user", "media": "user"}


def groups_of(history: History) -> list[Group]:
    """Neighbouring texts of one speaker are one, up to a change of role or a call."""
    groups: list[Group] = []
    open_groups: dict[tuple[int, str], Group] = {}
    for unit in history.units:
        if unit.kind == "call":
            open_groups.clear()
            groups.append([unit])
        elif unit.kind not in ("note", "opaque"):
            group = open_groups.setdefault((unit.turn, _SPEAKER.get(unit.kind, unit.kind)), [])
            if not group:
                groups.append(group)
            group.append(unit)
    return groups
