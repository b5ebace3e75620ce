"""Install the plugin in OpenCode's own folder."""

from pathlib import Path

from jevfold.hosts.installing import find_program
from jevfold.hosts.shim import Shim
from jevfold.settings.home import folder_in

TITLE = "OpenCode"
_LOADER = {"jevfold.js": 'export { Jevfold } from "./jevfold/index.js";\n'}


def find_client() -> str:
    return find_program("opencode", TITLE, Path.home() / ".opencode" / "bin")


def _plugins_folder() -> Path:
    """The same on every system: OpenCode follows XDG on macOS and Windows too."""
    return (folder_in("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode" / "plugins"


_shim = Shim("opencode", TITLE, find_client, "1.19.6", "opencode upgrade", _plugins_folder, _LOADER)
install, uninstall, is_installed = _shim.install, _shim.uninstall, _shim.is_installed
checks, recent_compactions = _shim.checks, _shim.recent_compactions
