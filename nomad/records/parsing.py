"""Turning decoded JSON into records.

msgspec validates, but Nomad's JSON is Go's, which is laxer. Keys match in any letter case, null is
the same as absent, and what is absent is zero. So a value is first normalised to what msgspec
expects, and cut down to the fields that its schema names.

An error gives the place and the cause. It never repeats a text, since any may be a secret.
"""

import re
from collections.abc import Callable
from functools import cache, partial
from types import UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, cast, get_args, get_origin

import msgspec

from allocheck.errors import InputError
from allocheck.nomad.records.base import nested
from allocheck.nomad.wire import Json

_T = TypeVar("_T")
_Normaliser = Callable[[Any], Any]  # a value of a wrong type is passed on, for msgspec to refuse
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_LARGE = 2**63
_TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}


def parse(kind: type[_T], value: Any, place: str, path: str = "") -> _T:
    """An error names `place`, and then the field, whose path begins with `path`."""
    try:
        return cast(_T, _validated(kind, _normaliser(cast(type, kind))(value)))
    except _Invalid as error:
        field = (path + error.path).removeprefix(".")
        raise InputError(": ".join(filter(None, (place, field, error.problem)))) from None


class _Invalid(Exception):
    def __init__(self, problem: str, path: str = "") -> None:
        self.problem, self.path = problem, path

    def within(self, step: str) -> "_Invalid":
        return _Invalid(self.problem, step + self.path)


def _validated(kind: Any, value: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).replace("`", "").partition(" - at $")
    if missing := re.fullmatch("Object missing required field (.*)", problem):
        raise _Invalid("it is missing", f"{path}.{missing[1]}")
    if types := re.fullmatch(r"Expected (\w+).*, got (\w+)", problem):
        expected, given = (_TYPE_WORDS.get(it, it) for it in types.groups())
        problem = f"expected {expected}, not {given}"
    raise _Invalid(problem, path)


@cache
def _normaliser(kind: Any) -> _Normaliser:
    """Built once for each type: a snapshot may hold a million records."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return lambda value: value
    if origin is UnionType:
        inner = _normaliser(arguments[0])
        return lambda value: None if value is None else inner(value)
    if origin is list:
        return partial(_list, _normaliser(arguments[0]))
    if origin is dict:
        return partial(_map, arguments[1], _normaliser(arguments[1]))
    if issubclass(kind, msgspec.Struct):
        return _record_normaliser(kind)
    return partial(_scalar, kind)


def _scalar(kind: type, value: Any) -> Any:
    if value is None:
        return kind()
    if type(value) is str:
        if not value.isascii() and _SURROGATE.search(value):
            raise _Invalid("the text holds half of a surrogate pair")
    elif kind is int and (type(value) is int or (type(value) is float and value.is_integer())):
        if abs(value) >= _TOO_LARGE:
            raise _Invalid("the number is too large")
        return int(value)
    return value


def _list(normalise: _Normaliser, value: Any) -> Any:
    if type(value) is not list:
        return _scalar(list, value)
    items: list[Any] = []
    try:
        for item in value:
            items.append(normalise(item))
    except _Invalid as error:
        raise error.within(f"[{len(items)}]") from None
    return items


def _map(kind: Any, normalise: _Normaliser, value: Any) -> Any:
    """Each entry is validated here, because msgspec's errors name no key of a map."""
    if type(value) is not dict:
        return _scalar(dict, value)
    entries = {}
    for key, item in value.items():
        _scalar(str, key)
        try:
            entries[key] = _validated(kind, normalise(item))
        except _Invalid as error:
            raise error.within(f".{key}") from None
    return entries


class _Field(NamedTuple):
    name: str  # Nomad's, with the objects that it lies in
    normalise: _Normaliser
    empty: tuple[object, ...]  # what counts as absent, as null does
    kind: object


class _Layout(dict[str, Any]):
    """A schema's fields, nested as the JSON is. It remembers each spelling of a key that it is
    asked for, since lowering every key of every record would take longer than the rest."""

    def __init__(self, by_lower_case: Json) -> None:
        self._fields = {
            key: _Layout(it) if type(it) is dict else it for key, it in by_lower_case.items()
        }

    def __missing__(self, key: str) -> Any:
        return self.setdefault(key, self._fields.get(key.lower()))


def _record_normaliser(schema: type[msgspec.Struct]) -> _Normaliser:
    fields, zeros = {}, {}
    for field in msgspec.structs.fields(schema):
        name, kind, empty = field.encode_name, field.type, tuple[object, ...]()
        if get_origin(kind) is Annotated:  # `Needed`: msgspec will say if it is missing
            kind, empty = get_args(kind)[0], ("", [])
        elif field.required:
            zeros[name] = _normaliser(kind)(None)
        elif kind is str:
            empty = ("",)
        fields[name.lower()] = _Field(name, _normaliser(kind), empty, kind)
    layout = _Layout(nested(fields))
    return lambda value: _record(layout, value, zeros.copy())


def _record(layout: _Layout, value: Any, taken: Json) -> Json:
    """Adds the fields that `layout` names to `taken`."""
    if type(value) is not dict:
        value = _validated(dict, _scalar(dict, value))
    for key, item in value.items():
        if item is None or (field := layout[key]) is None:
            continue
        try:
            if type(field) is _Layout:
                _record(field, item, taken)
                continue
            name, normalise, empty, kind = field
            if item in empty:
                continue
            # Most values are short texts and small numbers, which need no call.
            is_plain = type(item) is kind and (
                item.isascii() if kind is str else kind is int and abs(item) < _TOO_LARGE
            )
            taken[name] = item if is_plain else normalise(item)
        except _Invalid as error:
            raise error.within(f".{key}") from None
    return taken
