"""The agents that jevfold can be installed in, and what `install` and `doctor` do for all alike."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast

from jevfold.archive import cleaning_advice, own_archive
from jevfold.errors import JevfoldError
from jevfold.settings import load

AGENTS = {
    file.parent.name.replace("_", "-"): f"jevfold.hosts.{file.parent.name}.installation"
    for file in sorted(Path(__file__).parent.glob("*/installation.py"))
}
"""Each host that has an `Installation` module, by the name that the commands take."""
_PATIENCE_SECONDS = 120


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


class Installation(Protocol):
    """A module that installs jevfold in one agent. Each function may be called again and again."""

    TITLE: str

    def find_client(self) -> str:
        """The agent's program. Raises `JevfoldError` if there is none."""
        ...

    def install(self) -> list[str]:
        """Returns the lines to show. It needs no network, and leaves other settings alone."""
        ...

    def uninstall(self) -> bool:
        """Returns whether there was anything to remove."""
        ...

    def is_installed(self) -> bool: ...

    def checks(self) -> Iterable[Check]:
        """What `doctor` looks at in this agent. Looking changes nothing."""
        ...

    def recent_compactions(self) -> list[dict[str, Any]]:
        """Oldest first, each with `time` (in milliseconds), `trigger`, `outcome` and `line`."""
        ...


def installation(agent: str) -> Installation:
    return cast(Installation, import_module(AGENTS[agent]))


def is_present(agent: str) -> bool:
    """Whether the agent itself is on this machine."""
    try:
        return bool(installation(agent).find_client())
    except JevfoldError:
        return False


def common_checks() -> Iterator[Check]:
    yield check("settings", _settings)
    yield check("archive", _archive)


def check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, True, look())
    except (JevfoldError, OSError) as error:
        return Check(name, False, str(error))


def find_program(name: str, title: str, *usual_folders: Path) -> str:
    """Not with `shutil.which`, which on Windows tries the working folder first."""
    folders = [*map(Path, os.get_exec_path()), Path.home() / ".local/bin", *usual_folders]
    endings = (".exe", ".cmd", ".bat") if os.name == "nt" else ("",)
    for program in (folder / f"{name}{ending}" for folder in folders for ending in endings):
        if program.is_absolute() and os.access(program, os.X_OK) and program.is_file():
            return str(program)
    raise JevfoldError(f"the `{name}` command was not found; install {title}, or add it to PATH")


def check_version(program: str, oldest: str, update_command: str) -> str:
    version = run_client(program, "--version").strip()
    if _numbers(version) < _numbers(oldest):
        raise JevfoldError(f"{program} is {version}, older than {oldest}; run `{update_command}`")
    return f"{version} at {program}"


def check_interpreter(python: str) -> str:
    """Start it as a plugin does."""
    modules = "jevfold.session.engine, jevfold.hosts.worker"
    command = [python, "-E", "-P", "-c", f"import {modules}"]
    _run(command, f"{python} cannot import jevfold without PYTHONPATH")
    return python


def run_client(program: str, *arguments: str) -> str:
    return _run([program, *arguments], f"`{Path(program).stem} {' '.join(arguments[:3])}` failed")


def json_in(path: Path) -> Any:
    """None if the file is missing or damaged."""
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None


def _run(command: list[str], failure: str) -> str:
    try:
        # Away from the current folder, whose project settings would apply to the client.
        done = subprocess.run(
            command,
            cwd=Path(__file__).parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PATIENCE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise JevfoldError(f"{failure}: {error}") from error
    if done.returncode:
        raise JevfoldError(f"{failure}: {(done.stderr or done.stdout).strip()[-500:]}")
    return done.stdout


def _settings() -> str:
    settings = load()
    return f"judge {settings.judge}, profile {settings.profile}, before any plugin options"


def _archive() -> str:
    archive = own_archive(read_only=True)
    archive.check()
    archive.ping()
    return f"{archive.location}, {archive.size() / 1e6:,.1f} MB. {cleaning_advice(archive)}"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
