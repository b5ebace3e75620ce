"""The places that settings come from, each read into a layer."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jevfold.errors import UsageError
from jevfold.settings.fields import Key, Spelled, dotted, keys_of, suggestion
from jevfold.settings.files import read_toml
from jevfold.settings.schema import Layer, PluginSettings, Settings

_PREFIX = "JEVFOLD_"
_MISSPELLING = 0.85
_TYPESAFE_VARIABLES = {"TYPESAFE_BASE_URL": "base_url", "TYPESAFE_DEFAULT_MODEL": "model"}


def file_layer(path: Path, trusted: bool) -> Layer:
    return Layer(str(path), read_toml(path), trusted, path.parent)


def environment_layers(environ: Mapping[str, str], trusted: bool) -> Iterator[Layer]:
    """Other programs use the prefix too, so only what looks like a setting can be unknown."""
    for name in sorted(name for name in environ if name.startswith(_PREFIX) and environ[name]):
        keys = _keys_by_variable()
        if name in keys:
            yield Layer(name, {dotted(keys[name]): Spelled(environ[name])}, trusted)
        elif name != "JEVFOLD_HOME":
            sections = tuple(f"{_PREFIX}{key[0].upper()}_" for key in keys.values() if key[1:])
            rest = name.removeprefix(_PREFIX)
            hint = suggestion(rest, (n.removeprefix(_PREFIX) for n in keys), _MISSPELLING)
            if hint or f"{name}_".startswith(sections):
                raise UsageError(f"there is no setting {name}{suggestion(name, keys)}")


def typesafe_layers(environ: Mapping[str, str]) -> Iterator[Layer]:
    """The variables of TypeSafe's own SDK. They concern its endpoint alone, and turn nothing on."""
    for name, key in _TYPESAFE_VARIABLES.items():
        if environ.get(name):
            yield Layer(name, {f"jev.endpoints.typesafe.{key}": environ[name]}, only_for="jev")


def plugin_layer(options: Mapping[str, Any], trusted: bool = True) -> Layer:
    """The client fills in the manifest's defaults, and those must not hide the user's files."""
    plugin = vars(PluginSettings())
    values = {
        f"plugin.{name}" if name in plugin else name: value
        for name, value in options.items()
        if value not in ("", plugin.get(name))
    }
    return Layer("the plugin's options", values, trusted)


def assignments_layer(source: str, assignments: Iterable[str]) -> Layer:
    """From texts like `rules.keep_from=0.65`."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"{source} takes KEY=VALUE, not {assignment!r:.80}")
        values[key.strip()] = Spelled(value.strip())
    return Layer(source, values)


@cache
def _keys_by_variable() -> dict[str, Key]:
    return {_PREFIX + "_".join(key).upper(): key for key in keys_of(Settings)}
