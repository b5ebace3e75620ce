"""Register and check the plugin. Only the client's own commands edit its settings."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from jevfold.errors import JevfoldError
from jevfold.hosts.claude_code import BUNDLE
from jevfold.hosts.installing import (
    Check,
    check,
    check_interpreter,
    check_version,
    find_program,
    json_in,
    run_client,
)
from jevfold.settings.home import claude_folder

TITLE = "Claude Code"
MARKETPLACE = "jevfold"
PLUGIN = f"jevfold@{MARKETPLACE}"
BINDING = "binding.json"
_OLDEST_CLIENT = "2.1.350"  # earlier ones accept the plugin, and then fail every compaction
# Where the archive and the user's settings are depends on these.
_PLACES = (
    "HOME",
    "USERPROFILE",
    "JEVFOLD_HOME",
    "JEVFOLD_ARCHIVE_PATH",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
)


def marketplace_folder() -> Path:
    return claude_folder() / "jevfold-marketplace"


def install() -> list[str]:
    """Again and again, if need be: the user's plugin options stay."""
    program = find_client()
    _client()
    check_interpreter(sys.executable)
    folder = marketplace_folder()
    _write_marketplace(folder)
    run_client(program, "plugin", "marketplace", "add", str(folder))
    run_client(program, "plugin", "install", PLUGIN, "--scope", "user")
    return [
        f"The Claude Code plugin is installed, and runs {sys.executable}.",
        "Restart Claude Code: /compact and auto-compaction then go through jevfold.",
    ]


def uninstall() -> bool:
    program, folder = find_client(), marketplace_folder()
    markets = json.loads(run_client(program, "plugin", "marketplace", "list", "--json"))
    is_listed = any(market["name"] == MARKETPLACE for market in markets)
    if is_listed:  # this also uninstalls its plugin
        run_client(program, "plugin", "marketplace", "remove", MARKETPLACE)
    was_there = folder.exists()
    if was_there:
        shutil.rmtree(folder)
    return is_listed or was_there


def is_installed() -> bool:
    """By `install`, or from the repository as a marketplace."""
    listed = json_in(claude_folder() / "plugins" / "installed_plugins.json") or {}
    return marketplace_folder().exists() or PLUGIN in listed.get("plugins", ())


def installed_plugin(program: str) -> dict[str, Any] | None:
    plugins = json.loads(run_client(program, "plugin", "list", "--json"))
    return next((plugin for plugin in plugins if plugin["id"] == PLUGIN), None)


def bundle_files() -> dict[Path, bytes]:
    """By relative path. The client may add type declarations to a folder that it has loaded."""
    manifest = BUNDLE / ".claude-plugin" / "plugin.json"
    paths = [manifest, BUNDLE / "README.md", *(BUNDLE / "hooks").iterdir()]
    return {path.relative_to(BUNDLE): path.read_bytes() for path in paths}


def find_client() -> str:
    return find_program("claude", TITLE, claude_folder() / "local")


def checks() -> Iterator[Check]:
    yield check("client", _client)
    folder = None
    try:
        folder = _plugin_folder()
    except JevfoldError as error:
        yield Check("plugin", False, str(error))
    else:
        yield check("plugin", partial(_plugin, folder))
    yield check("interpreter", partial(_interpreter, folder))


def recent_compactions() -> list[dict[str, Any]]:
    """Oldest first. The shim keeps this log, so it also has the times when Python did not start."""
    logs = claude_folder().glob("plugins/data/jevfold-*/log.json")
    return sorted((entry for log in logs for entry in json_in(log) or ()), key=lambda e: e["time"])


def _client() -> str:
    return check_version(find_client(), _OLDEST_CLIENT, "claude update")


def _plugin_folder() -> Path:
    plugin = installed_plugin(find_client())
    if plugin is None:
        raise JevfoldError("not installed; run `jevfold install`")
    if not plugin["enabled"]:
        raise JevfoldError(f"disabled; run `claude plugin enable {PLUGIN}`")
    return Path(plugin.get("readFromFolder") or plugin["installPath"])


def _plugin(folder: Path) -> str:
    for settings in (claude_folder(), Path(".claude")):
        for file in sorted(settings.glob("settings*.json")):
            if (json_in(file) or {}).get("disableAllHooks"):
                raise JevfoldError(f"disableAllHooks in {file} turns it off")
    for path, data in bundle_files().items():
        if not (folder / path).is_file() or (folder / path).read_bytes() != data:
            raise JevfoldError(f"{folder} differs from this version's; run `jevfold install`")
    return f"enabled, in {folder}"


def _interpreter(folder: Path | None) -> str:
    binding = json_in(folder / BINDING) if folder else None
    if not binding:
        found = shutil.which("jevfold") or shutil.which("uv")
        if found is None:
            raise JevfoldError("neither `jevfold` nor `uv` is on the PATH; run `jevfold install`")
        return f"none is bound, so the plugin runs {found}"
    return check_interpreter(binding["python"])


def _write_marketplace(folder: Path) -> None:
    # Used only where a project's settings hide the user's own value.
    own = {n: str(Path(os.environ[n]).expanduser().absolute()) for n in _PLACES if os.getenv(n)}
    listing = {
        "name": MARKETPLACE,
        "description": "The plugin that ships with the installed jevfold package.",
        "owner": {"name": "jevfold"},
        "plugins": [{"name": "jevfold", "source": "./plugin"}],
    }
    files = {Path("plugin", path): data for path, data in bundle_files().items()}
    files[Path("plugin", BINDING)] = json.dumps({"python": sys.executable, "env": own}).encode()
    files[Path(".claude-plugin", "marketplace.json")] = json.dumps(listing).encode()
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
