"""Resolve layers into settings. A later layer wins, and a profile lies just under the layer that
names it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from jevfold.errors import UsageError
from jevfold.settings import profiles
from jevfold.settings.fields import Values, built, checked, listed, nested
from jevfold.settings.files import project_file, user_file
from jevfold.settings.layers import environment_layers, file_layer, typesafe_layers
from jevfold.settings.schema import LOCAL_JUDGES, ArchiveSettings, Layer, Settings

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
    """What a library call's `settings=` and its own keywords come to."""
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
        if path := values[key]:  # as text, because a slash at the end says that it is a folder
            start = (layer.folder or Path()).absolute()
            values[key] = os.path.join(start, os.path.expanduser(path))  # noqa: PTH111, PTH118
    return values


@contextmanager
def _blamed(source: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{source}: {error}") from None
