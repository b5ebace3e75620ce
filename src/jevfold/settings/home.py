"""Where jevfold and the agents keep their files. Asking creates nothing."""

import os
from pathlib import Path

USER_FILE, PROJECT_FILE = "settings.toml", ".jevfold.toml"


def data_folder() -> Path:
    if moved := folder_in("JEVFOLD_HOME"):
        return moved
    import platformdirs

    return platformdirs.user_data_path("jevfold", appauthor=False)


def settings_folder() -> Path:
    if moved := folder_in("JEVFOLD_HOME"):
        return moved
    import platformdirs

    return platformdirs.user_config_path("jevfold", appauthor=False)


def user_file() -> Path:
    return settings_folder() / USER_FILE


def project_file(folder: Path) -> Path | None:
    """The nearest project settings file at or above the folder, within its repository."""
    folder = folder.absolute()
    for place in (folder, *folder.parents):
        try:
            if (place / PROJECT_FILE).is_file():
                return place / PROJECT_FILE
            if (place / ".git").exists():
                break
        except PermissionError:
            break
    return None


def claude_folder() -> Path:
    return folder_in("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"


def codex_folder() -> Path:
    return folder_in("CODEX_HOME") or Path.home() / ".codex"


def pi_folder() -> Path:
    return folder_in("PI_CODING_AGENT_DIR") or Path.home() / ".pi" / "agent"


def folder_in(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None
