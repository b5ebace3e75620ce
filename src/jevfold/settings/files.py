"""Where settings files are, and how they are read and written."""

import json
import re
from pathlib import Path
from typing import Any

from jevfold.errors import UsageError
from jevfold.settings.fields import Key, Values
from jevfold.settings.home import settings_folder

USER_FILE, PROJECT_FILE = "settings.toml", ".jevfold.toml"
MAX_FILE_BYTES = 64 * 1024
_MAX_DOTS = 200  # in one line: the parser's memory grows with the square of a key's parts


def user_file() -> Path:
    return settings_folder() / USER_FILE


def project_file(folder: Path) -> Path | None:
    """The nearest one at or above the folder, within its repository."""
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


def read_toml(path: Path) -> dict[str, Any]:
    """A missing file is an empty one."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from error
    if len(data) > MAX_FILE_BYTES:
        raise UsageError(f"{path} is larger than {MAX_FILE_BYTES // 1024} KB")
    import tomllib

    try:
        text = data.decode(json.detect_encoding(data))
        if any(line.count(".") > _MAX_DOTS for line in text.split("\n")):
            raise ValueError(f"a line has more than {_MAX_DOTS} dots")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 or UTF-16 text: {error}") from error
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from error
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply") from None


def to_toml(values: Values) -> str:
    return "".join(f"{assignment(key, value)}\n" for key, value in values.items())


def assignment(key: Key, value: Any) -> str:
    names = (name if re.fullmatch("[A-Za-z0-9_-]+", name) else _literal(name) for name in key)
    return f"{'.'.join(names)} = {_literal('none' if value is None else value)}"


def _literal(value: Any) -> str:
    """For text, numbers, booleans and lists, JSON's notation is also TOML's, but for DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
