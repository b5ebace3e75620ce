"""Where jevfold and Claude Code keep their files. Asking creates nothing."""

import os
from pathlib import Path


def data_folder() -> Path:
    if moved := _folder_in("JEVFOLD_HOME"):
        return moved
    import platformdirs

    return platformdirs.user_data_path("jevfold", appauthor=False)


def settings_folder() -> Path:
    if moved := _folder_in("JEVFOLD_HOME"):
        return moved
    import platformdirs

    return platformdirs.user_config_path("jevfold", appauthor=False)


def claude_folder() -> Path:
    return _folder_in("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"


def _folder_in(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None
