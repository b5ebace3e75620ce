"""Install the extension in pi's own folder."""

from jevfold.hosts.installing import find_program
from jevfold.hosts.shim import Shim
from jevfold.settings.home import pi_folder

TITLE = "pi"


def find_client() -> str:
    return find_program("pi", TITLE)


_shim = Shim("pi", TITLE, find_client, "1.12.0", "pi update", lambda: pi_folder() / "extensions")
install, uninstall, is_installed = _shim.install, _shim.uninstall, _shim.is_installed
checks, recent_compactions = _shim.checks, _shim.recent_compactions
