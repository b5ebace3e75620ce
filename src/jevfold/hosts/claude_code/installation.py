"""Register the plugin through the client's own commands, which alone edit its settings."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from jevfold.errors import JevfoldError
from jevfold.hosts.claude_code import BUNDLE
from jevfold.settings.home import claude_folder

MARKETPLACE = "jevfold"
PLUGIN = f"jevfold@{MARKETPLACE}"
BINDING = "binding.json"
_OLDEST_CLIENT = (2, 1, 350)  # earlier ones accept the plugin, and then fail every compaction
_PATIENCE_SECONDS = 120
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


def install() -> None:
    """Again and again, if need be: the user's plugin options stay."""
    program = find_client()
    checked_version(program)
    check_interpreter(sys.executable)
    folder = marketplace_folder()
    _write_marketplace(folder)
    run_client(program, "plugin", "marketplace", "add", str(folder))
    run_client(program, "plugin", "install", PLUGIN, "--scope", "user")


def uninstall() -> bool:
    """Returns whether there was anything to remove."""
    program, folder = find_client(), marketplace_folder()
    markets = json.loads(run_client(program, "plugin", "marketplace", "list", "--json"))
    is_listed = any(market["name"] == MARKETPLACE for market in markets)
    if is_listed:  # this also uninstalls its plugin
        run_client(program, "plugin", "marketplace", "remove", MARKETPLACE)
    was_there = folder.exists()
    if was_there:
        shutil.rmtree(folder)
    return is_listed or was_there


def installed_plugin(program: str) -> dict[str, Any] | None:
    plugins = json.loads(run_client(program, "plugin", "list", "--json"))
    return next((plugin for plugin in plugins if plugin["id"] == PLUGIN), None)


def bundle_files() -> dict[Path, bytes]:
    """By relative path. The client may add type declarations to a folder that it has loaded."""
    manifest = BUNDLE / ".claude-plugin" / "plugin.json"
    paths = [manifest, BUNDLE / "README.md", *(BUNDLE / "hooks").iterdir()]
    return {path.relative_to(BUNDLE): path.read_bytes() for path in paths}


def find_client() -> str:
    """Not with `shutil.which`, which on Windows tries the working folder first."""
    folders = [
        *map(Path, os.get_exec_path()),
        Path.home() / ".local/bin",
        claude_folder() / "local",
    ]
    endings = (".exe", ".cmd", ".bat") if os.name == "nt" else ("",)
    for program in (folder / f"claude{ending}" for folder in folders for ending in endings):
        if program.is_absolute() and os.access(program, os.X_OK) and program.is_file():
            return str(program)
    raise JevfoldError("the `claude` command was not found; install Claude Code, or add it to PATH")


def checked_version(program: str) -> str:
    version = run_client(program, "--version").strip()
    if [int(number) for number in re.findall(r"\d+", version)[:3]] < list(_OLDEST_CLIENT):
        oldest = ".".join(map(str, _OLDEST_CLIENT))
        raise JevfoldError(f"Claude Code {version} is older than {oldest}; run `claude update`")
    return version


def run_client(program: str, *arguments: str) -> str:
    return _run([program, *arguments], f"`claude {' '.join(arguments[:3])}` failed")


def check_interpreter(python: str) -> None:
    """Start it as the shim does."""
    modules = "jevfold.session.engine, jevfold.hosts.worker"
    command = [python, "-E", "-P", "-c", f"import {modules}"]
    _run(command, f"{python} cannot import jevfold without PYTHONPATH")


def _run(command: list[str], failure: str) -> str:
    try:
        # Away from the current folder, whose project settings would apply to the client.
        done = subprocess.run(
            command,
            cwd=BUNDLE,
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
