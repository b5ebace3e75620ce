"""Read each source of settings into a layer, and resolve the layers into `Settings`.

A later layer wins. A profile overrides earlier layers, but not keys set beside its name.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jevfold.errors import UsageError
from jevfold.settings import profiles
from jevfold.settings.fields import (
    Key,
    Spelled,
    Values,
    built,
    checked,
    dotted,
    keys_of,
    listed,
    nested,
    suggestion,
)
from jevfold.settings.home import project_file, user_file
from jevfold.settings.schema import LOCAL_JUDGES, ArchiveSettings, Layer, PluginSettings, Settings
from jevfold.settings.urls import scheme_of, without_password

_PATHS = (("archive", "path"), ("local", "model"))
_ARGUMENTS = "the call's arguments"


class _Checked(NamedTuple):
    source: str
    values: Values


def load(
    *overrides: Layer | Mapping[str, Any],
    project: str | os.PathLike[str] | None = ".",
    environ: Mapping[str, str] | None = None,
    trust_environ: bool = True,
) -> Settings:
    """The user's file, the project's, the environment, and then the overrides in their order.

    The project's file is looked for from the folder `project` upwards, and is never trusted.
    """
    environ = os.environ if environ is None else environ
    layers = [*typesafe_layers(environ if trust_environ else {}), file_layer(user_file(), True)]
    with suppress(FileNotFoundError):  # the working folder may be gone
        if project is not None and (path := project_file(Path(project))):
            layers.append(file_layer(path, trusted=False))
    layers += environment_layers(environ, trust_environ)
    return resolve([*layers, *map(_as_layer, overrides)])


def load_archive() -> ArchiveSettings:
    """That section alone, so that a fault in any other never stands in the way of recall."""
    own = file_layer(user_file(), trusted=True)
    values = {key: value for key, value in own.values.items() if key.split(".")[0] == "archive"}
    environ = {k: v for k, v in os.environ.items() if k.startswith("JEVFOLD_ARCHIVE")}
    return resolve([own._replace(values=values), *environment_layers(environ, True)]).archive


def override(settings: Settings, *overrides: Layer | Mapping[str, Any]) -> Settings:
    """These settings with more layers on top. Settings that were built in code are checked too."""
    layers = settings.layers
    if layers and not overrides:
        return settings
    if not layers:
        defaults = dict(listed(Settings()))
        changed = {
            key: "none" if value is None and defaults.get(key) is not None else value
            for key, value in listed(settings)
            if key not in defaults or value != defaults[key]
        }
        layers = (Layer("the given settings", nested(changed)),)
    return resolve([*layers, *map(_as_layer, overrides)])


def settings_for(given: Settings | Mapping[str, Any] | None, **keywords: Any) -> Settings:
    """The settings for a library call: its `settings=`, overridden by its own keywords."""
    if isinstance(given, Settings):
        return override(given, keywords)
    return load({} if given is None else given, keywords)


def resolve(layers: Sequence[Layer]) -> Settings:
    defined: dict[str, list[_Checked]] = {}

    def read(only_for: str | None) -> Iterator[_Checked]:
        for layer in layers:
            if layer.only_for == only_for:
                with _blamed(layer.source):
                    yield _Checked(layer.source, _values_of(layer, defined))

    stack = list(read(None))
    judges = (layer.values["judge",] for layer in reversed(stack) if ("judge",) in layer.values)
    stack[:0] = read(next(judges, Settings.judge))
    for at in reversed(range(len(stack))):
        if ("profile",) in stack[at].values:
            stack[at:at] = _profile(stack[at], defined)
            break
    else:
        stack[:0] = _profile(_Checked("", {("profile",): Settings.profile}), defined)
    values = {key: value for layer in stack for key, value in layer.values.items()}
    settings = built(Settings, values)
    sources = {key: layer.source for layer in stack for key in layer.values}
    vars(settings).update(layers=tuple(layers), sources=sources)
    return settings


def _as_layer(given: Layer | Mapping[str, Any]) -> Layer:
    return given if isinstance(given, Layer) else Layer(_ARGUMENTS, given)


def _values_of(layer: Layer, defined: dict[str, list[_Checked]]) -> Values:
    """Its own values. The profiles that it defines are added to `defined`."""
    data = layer.values
    if isinstance(data, Mapping) and "profiles" in data:
        data = dict(data)
        tables = data.pop("profiles")
        if not isinstance(tables, Mapping):
            raise UsageError("profiles must be a table, such as [profiles.mine]")
        for name, table in tables.items():
            values = _with_full_paths(profiles.profile_values(table, layer.trusted, name), layer)
            defined.setdefault(name, []).append(_Checked(layer.source, values))
    values = checked(Settings, data, layer.trusted)
    judge = values.get(("judge",), Settings.judge)
    if not layer.trusted and judge not in LOCAL_JUDGES:
        raise UsageError(f"judge = {judge!r} can be chosen only in the user's own settings")
    return _with_full_paths(values, layer)


def _profile(naming: _Checked, defined: Mapping[str, list[_Checked]]) -> list[_Checked]:
    """A profile's definitions add up: the built-in or saved one, then each layer's."""
    name, found = naming.values["profile",], []
    with _blamed(naming.source):
        profiles.check_name(name)
    if name in profiles.BUILT_IN:
        values = profiles.profile_values(profiles.BUILT_IN[name], True, name)
        found.append(_Checked("built in", values))
    elif (path := profiles.profile_file(name)).is_file():
        layer = file_layer(path, trusted=True)
        with _blamed(layer.source):
            values = profiles.profile_values(layer.values, True, name)
            found.append(_Checked(layer.source, _with_full_paths(values, layer)))
    found += defined.get(name, [])
    if not found:
        known = ", ".join(dict.fromkeys([*profiles.BUILT_IN, *profiles.saved_names(), *defined]))
        raise UsageError(f"{naming.source}: there is no profile {name}; there are {known}")
    return [_Checked(f"profile {name} ({source})", values) for source, values in found]


def _with_full_paths(values: Values, layer: Layer) -> Values:
    for key in values.keys() & _PATHS:
        if (path := values[key]) and not scheme_of(path):
            # As text, because a slash at the end says that it is a folder.
            start = Path(layer.folder).absolute()
            values[key] = os.path.join(start, os.path.expanduser(path))  # noqa: PTH111, PTH118
    return values


@contextmanager
def _blamed(source: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None


_PREFIX = "JEVFOLD_"
_MISSPELLING = 0.85
_TYPESAFE_VARIABLES = {"TYPESAFE_BASE_URL": "base_url", "TYPESAFE_DEFAULT_MODEL": "model"}


def file_layer(path: Path, trusted: bool) -> Layer:
    return Layer(str(path), read_toml(path), trusted, str(path.parent))


def environment_layers(environ: Mapping[str, str], trusted: bool) -> Iterator[Layer]:
    """Other programs use the prefix too, so an unknown name is an error only if it is a typo."""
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
            raise UsageError(f"{source} takes KEY=VALUE, not {without_password(assignment)!r:.80}")
        values[key.strip()] = Spelled(value.strip())
    return Layer(source, values)


@cache
def _keys_by_variable() -> dict[str, Key]:
    return {_PREFIX + "_".join(key).upper(): key for key in keys_of(Settings)}


MAX_FILE_BYTES = 64 * 1024
_MAX_DOTS = 200  # in one line: the parser's memory grows with the square of a key's parts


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
