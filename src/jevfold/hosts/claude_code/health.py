"""What `jevfold doctor` looks at. Looking changes nothing."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jevfold.archive import cleaning_advice, own_archive
from jevfold.errors import JevfoldError
from jevfold.hosts.claude_code import installation
from jevfold.settings import load
from jevfold.settings.home import claude_folder


class Check(NamedTuple):
    name: str
    ok: bool
    detail: str


def checks() -> Iterator[Check]:
    yield _check("client", _client)
    folder = None
    try:
        folder = _plugin_folder()
    except JevfoldError as error:
        yield Check("plugin", False, str(error))
    else:
        yield _check("plugin", partial(_plugin, folder))
    yield _check("interpreter", partial(_interpreter, folder))
    yield _check("settings", _settings)
    yield _check("archive", _archive)


def recent_compactions() -> list[dict[str, Any]]:
    """Oldest first. The shim keeps this log, so it also has the times when Python did not start."""
    logs = claude_folder().glob("plugins/data/jevfold-*/log.json")
    return sorted((entry for log in logs for entry in _json(log) or ()), key=lambda e: e["time"])


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, True, look())
    except (JevfoldError, OSError) as error:
        return Check(name, False, str(error))


def _client() -> str:
    program = installation.find_client()
    return f"{installation.checked_version(program)} at {program}"


def _plugin_folder() -> Path:
    plugin = installation.installed_plugin(installation.find_client())
    if plugin is None:
        raise JevfoldError("not installed; run `jevfold install`")
    if not plugin["enabled"]:
        raise JevfoldError(f"disabled; run `claude plugin enable {installation.PLUGIN}`")
    return Path(plugin.get("readFromFolder") or plugin["installPath"])


def _plugin(folder: Path) -> str:
    for settings in (claude_folder(), Path(".claude")):
        for file in sorted(settings.glob("settings*.json")):
            if (_json(file) or {}).get("disableAllHooks"):
                raise JevfoldError(f"disableAllHooks in {file} turns it off")
    for path, data in installation.bundle_files().items():
        if not (folder / path).is_file() or (folder / path).read_bytes() != data:
            raise JevfoldError(f"{folder} differs from this version's; run `jevfold install`")
    return f"enabled, in {folder}"


def _interpreter(folder: Path | None) -> str:
    binding = _json(folder / installation.BINDING) if folder else None
    if not binding:
        found = shutil.which("jevfold") or shutil.which("uv")
        if found is None:
            raise JevfoldError("neither `jevfold` nor `uv` is on the PATH; run `jevfold install`")
        return f"none is bound, so the plugin runs {found}"
    installation.check_interpreter(binding["python"])
    return str(binding["python"])


def _settings() -> str:
    settings = load()
    return f"judge {settings.judge}, profile {settings.profile}, before any plugin options"


def _archive() -> str:
    archive = own_archive(read_only=True)
    archive.check()
    archive.ping()
    return f"{archive.location}, {archive.size() / 1e6:,.1f} MB. {cleaning_advice(archive)}"


def _json(path: Path) -> Any:
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    return None
