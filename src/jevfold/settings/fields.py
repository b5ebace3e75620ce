"""Check plain data against a schema of dataclasses, build them from it, and write it as TOML.

A field's type is bool, int, float, str, a Literal, a tuple of one type, a Mapping from str, another
dataclass, or a union of those. `Annotated` adds a `Range`, `OWNER_ONLY`, or a function of the key
and the value that raises. A validation library would take longer to import than most compactions
take to run.
"""

import json
import math
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from jevfold.errors import UsageError
from jevfold.settings.urls import without_password

Key = tuple[str, ...]
Values = dict[Key, Any]
Section = TypeVar("Section")

OWNER_ONLY = "owner only"
"""Marks what an untrusted layer may not set: an endpoint, a file, what the archive keeps."""

_LARGEST_NUMBER = 10**15
_NO_FIT = object()
_WORDS = {"true": True, "yes": True, "on": True, "1": True}
_WORDS |= {"false": False, "no": False, "off": False, "0": False}


class Range(NamedTuple):
    least: float
    most: float = math.inf


Share = Annotated[float, Range(0, 1)]
Count = Annotated[int, Range(0)]
Size = Annotated[int, Range(1)]


class Spelled(str):
    """A value from a flag or the environment, where everything is text."""


def checked(kind: Any, data: Any, trusted: bool, at: Key = ()) -> Values:
    """The values in `data`, by key. A section's keys may be nested or dotted."""
    bare = _bare(kind)
    if not trusted and OWNER_ONLY in _marks(kind) and (data or not is_table(kind)):
        raise UsageError(f"{dotted(at)} can be chosen only in the user's own settings")
    if not is_table(kind):
        value = _fitted(kind, data)
        if value is _NO_FIT:
            raise UsageError(f"{dotted(at)} must be {_described(kind)}, not {_shown(data)}")
        for check in filter(callable, _marks(kind)):
            check(dotted(at), value)
        return {at: value}
    if isinstance(data, Spelled):
        data = _parsed(data)
    if not isinstance(data, Mapping):
        raise UsageError(f"{dotted(at) or 'the settings'} must be a table, not {_shown(data)}")
    values: Values = {}
    for name, value in data.items():
        if not isinstance(name, str):
            raise UsageError(f"{_shown(name)} is no name for a setting")
        if is_dataclass(bare) or is_table(get_args(bare)[1]):
            name, dot, rest = name.partition(".")
            value = {rest: value} if dot else value
        if value is not None:
            values |= checked(_member(bare, name, at), value, trusted, (*at, name))
        else:  # None leaves a setting as it is, but a misspelling is still one
            _member(bare, name, at)
    return values


def built(kind: type[Section], values: Values) -> Section:
    section: Section = _built(kind, values)
    return section


def listed(section: Any, at: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every value in a built section."""
    if is_dataclass(section):
        section = {field.name: getattr(section, field.name) for field in _fields(section)}
    if isinstance(section, Mapping):
        for name, value in section.items():
            yield from listed(value, (*at, name))
    else:
        yield at, section


def keys_of(kind: Any, at: Key = ()) -> Iterator[Key]:
    """The keys that the schema itself names. A Mapping is one key."""
    if is_dataclass(_bare(kind)):
        for field in _fields(_bare(kind)):
            yield from keys_of(field.type, (*at, field.name))
    else:
        yield at


def nested(values: Values) -> dict[str, Any]:
    tables: dict[str, Any] = {}
    for (*sections, name), value in values.items():
        table = tables
        for section in sections:
            table = table.setdefault(section, {})
        table[name] = value
    return tables


def to_toml(values: Values) -> str:
    return "".join(f"{assignment(key, value)}\n" for key, value in values.items())


def assignment(key: Key, value: Any) -> str:
    names = (name if re.fullmatch("[A-Za-z0-9_-]+", name) else _literal(name) for name in key)
    return f"{'.'.join(names)} = {_literal('none' if value is None else value)}"


def is_table(kind: Any) -> bool:
    return is_dataclass(_bare(kind)) or get_origin(_bare(kind)) in (Mapping, dict)


def dotted(key: Key) -> str:
    return ".".join(name if name.isprintable() else ascii(name) for name in key)[:200]


def suggestion(name: str, names: Iterable[str], cutoff: float = 0.6) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name[:200], list(names), 1, cutoff)
    return f"; did you mean {close[0]}?" if close else ""


def _fields(section: Any) -> list[Field[Any]]:
    return [field for field in fields(section) if field.init]


def _bare(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _marks(kind: Any) -> tuple[Any, ...]:
    return get_args(kind)[1:] if get_origin(kind) is Annotated else ()


def _member(table: Any, name: str, at: Key) -> Any:
    if not is_dataclass(table):
        return get_args(table)[1]
    for field in _fields(table):
        if field.name == name:
            return field.type
    known = [*keys_of(table, at), *((*at, field.name) for field in _fields(table))]
    same_name = [key for key in known if key[-1] == name]
    key = dotted((*at, name))
    hint = suggestion(key, map(dotted, same_name or known), 0 if same_name else 0.75)
    raise UsageError(f"there is no setting {key}{hint}")


def _fitted(kind: Any, value: Any) -> Any:
    bare, is_spelled = _bare(kind), isinstance(value, Spelled)
    origin, members = get_origin(bare), get_args(bare)
    if origin in (Union, UnionType):
        if NoneType in members and value == "none":  # TOML has no other way to say it
            return None
        fits = (_fitted(member, value) for member in members if member is not NoneType)
        return next((fit for fit in fits if fit is not _NO_FIT), _NO_FIT)
    if origin is Literal:
        return members[members.index(value)] if value in members else _NO_FIT
    if origin is tuple:
        if is_spelled and value.startswith("["):
            value = _parsed(value)
        items = value if isinstance(value, list | tuple) else [value]
        fitted = tuple(_fitted(members[0], item) for item in items)
        return _NO_FIT if _NO_FIT in fitted else fitted
    if bare is str:
        return str(value) if isinstance(value, str) else _NO_FIT
    if bare is bool:
        value = _WORDS.get(value.lower()) if is_spelled else value
        return value if isinstance(value, bool) else _NO_FIT
    return _number(kind, value)


def _number(kind: Any, value: Any) -> Any:
    try:
        value = float(value) if isinstance(value, Spelled) else value
    except ValueError:
        return _NO_FIT
    if isinstance(value, bool) or not isinstance(value, int | float):
        return _NO_FIT
    least, most = _range(kind)
    if not (least <= value <= most and abs(value) < _LARGEST_NUMBER):  # refuses NaN too
        return _NO_FIT
    number = _bare(kind)(value)
    return number if number == value else _NO_FIT


def _range(kind: Any) -> Range:
    return next((mark for mark in _marks(kind) if isinstance(mark, Range)), Range(-math.inf))


def _parsed(text: str) -> Any:
    """A list or a table in TOML's notation. Anything else stays text."""
    import tomllib

    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return str(text)


def _literal(value: Any) -> str:
    """For text, numbers, booleans and lists, JSON's notation is also TOML's, but for DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _described(kind: Any) -> str:
    bare = _bare(kind)
    origin, members = get_origin(bare), get_args(bare)
    if origin in (Union, UnionType):
        return " or ".join(_described(member) for member in members if member is not NoneType)
    if origin is Literal:
        return f"one of {', '.join(map(str, members))}" if members[1:] else f'"{members[0]}"'
    if origin is tuple:
        return f"a list, each {_described(members[0])}"
    if bare in (str, bool):
        return "text" if bare is str else "true or false"
    noun, (least, most) = "a whole number" if bare is int else "a number", _range(kind)
    if most < math.inf:
        return f"{noun} from {least} to {most}"
    return f"{noun}, {least} or more" if least > -math.inf else noun


def _shown(value: Any) -> str:
    if "://" in str(value):  # shortening could cut off what marks a password as one
        value = without_password(str(value))
    return reprlib.repr(str(value) if isinstance(value, str) else value)


def _built(kind: Any, values: Values, default: Any = None) -> Any:
    if not is_table(kind):
        return values[()]
    bare, members = _bare(kind), dict[str, Values]()
    for key, value in values.items():
        members.setdefault(key[0], {})[key[1:]] = value
    given = dict(default) if isinstance(default, Mapping) else {}
    if is_dataclass(bare):
        for field in _fields(default) if default else ():
            given[field.name] = getattr(default, field.name)
        for field in _fields(bare):
            if field.name in members and field.name not in given:
                make = field.default_factory
                given[field.name] = field.default if make is MISSING else make()
    for name, inner in members.items():
        given[name] = _built(_member(bare, name, ()), inner, given.get(name))
    return bare(**given) if isinstance(bare, type) and is_dataclass(bare) else given
