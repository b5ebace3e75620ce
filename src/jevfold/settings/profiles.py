"""Profiles: named sets of scoring settings, built in, defined in a layer, or saved as a file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jevfold.errors import UsageError
from jevfold.settings.fields import Values, checked, dotted, to_toml
from jevfold.settings.home import settings_folder
from jevfold.settings.schema import LOCAL_JUDGES, Settings

BUILT_IN: Mapping[str, Mapping[str, Any]] = {
    "coding": {},
    "refactor": {"weights.type_declaration": 0.95, "rules.keep_from": 0.65},
    "prototype": {"weights.assistant_text": 0.2, "rules.drop_below": 0.35},
    "long": {"rules.decay_floor": 0.1},
    "writing": {
        "weights": {
            "style_guide": 1.0,
            "outline": 1.0,
            "document": 0.9,
            "assistant_text": 0.9,
            "file_write": 0.6,
            "type_declaration": 0.5,
            "tool_call": 0.5,
        }
    },
    "data": {"weights.snapshot": 0.95},
}
_NAME = re.compile("[a-z0-9][a-z0-9_-]{0,63}")
# An untrusted layer can choose any profile, so no profile may do what such a layer may not.
_NOT_IN_A_PROFILE = ("profile", "jev", "second_opinion", "plugin", "archive")


def check_name(name: object) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise UsageError(
            f"{name!r:.80} is no name for a profile: use small letters, digits, - and _"
        )


def profile_values(data: Any, trusted: bool, name: str) -> Values:
    check_name(name)
    at = ("profiles", name)
    values = {key[2:]: value for key, value in checked(Settings, data, trusted, at).items()}
    for key, value in values.items():
        if key[0] in _NOT_IN_A_PROFILE:
            raise UsageError(f"{dotted(at + key)} cannot be set in a profile")
        if key == ("judge",) and value not in LOCAL_JUDGES:
            raise UsageError(f"{dotted(at + key)} cannot be a remote judge in a profile")
    return values


def profile_file(name: str) -> Path:
    check_name(name)
    return _folder() / f"{name}.toml"


def saved_names() -> list[str]:
    return sorted(path.stem for path in _folder().glob("*.toml") if _NAME.fullmatch(path.stem))


def save_profile(name: str, values: Mapping[str, Any], model_json: str | None = None) -> Path:
    """Write a profile to the user's settings folder, in place of a saved one of that name.

    `model_json` is a refitted local model, which the profile will then use.
    """
    path = profile_file(name)
    if name in BUILT_IN:
        raise UsageError(f"the profile {name} is built in; save under another name")
    saved = profile_values(values, True, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if model_json is not None:
        saved["local", "model"] = f"{name}.json"
        _replace(path.with_suffix(".json"), model_json)
    _replace(path, to_toml(saved))
    return path


def _folder() -> Path:
    return settings_folder() / "profiles"


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.draft")
    draft.write_text(text, "utf-8")
    draft.replace(path)
