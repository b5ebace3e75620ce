"""What a `keep` entry names: a unit's number, a call's id, a tool, or a path pattern."""

from fnmatch import fnmatchcase


def names(pin: str, number: int, call_id: str, tool: str, target: str) -> bool:
    if not pin:
        return False
    if pin.isdecimal():  # never a folder's name, or pinning one unit could pin many
        return pin in (str(number), call_id)
    if pin == call_id or (tool and fnmatchcase(tool.lower(), pin.lower())):
        return True
    return bool(target) and _covers(pin.replace("\\", "/"), target.replace("\\", "/"))


def _covers(pattern: str, path: str) -> bool:
    """A pattern may begin at any folder of the path, and a folder covers all below it."""
    pattern = pattern.removeprefix("./").removeprefix("**/").strip("/")
    # The plain comparison is for paths that look like patterns, such as app/[id]/page.tsx.
    return f"/{pattern}/" in f"/{path}/" or any(
        fnmatchcase(f"/{path}/", f"*/{spelling}/*")
        for spelling in (pattern, pattern.replace("/**/", "/"))
    )
