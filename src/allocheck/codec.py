"""Dataclasses to and from JSON values, by their annotations.

A library would do this, but none both rejects unknown fields of plain dataclasses and names the
place, the value and the nearest valid spelling. Defaults are left out on writing, so a file
shows only what matters; a default can therefore never change once it is released.
"""

import dataclasses
import difflib
import re
import types
import typing
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, Literal, TypeVar

from allocheck.errors import InputError
from allocheck.spec.model.events import Event

_T = TypeVar("_T")
EVENT_KEY = "event"
_EXPECTED = {int: "a whole number", str: "text", bool: "true or false", float: "a number"}


def event_name(kind: type) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower()


_EVENT_NAMES = {kind: event_name(kind) for kind in typing.get_args(Event)}


def default_of(field: "dataclasses.Field[Any]") -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return field.default


def encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        tag = {EVENT_KEY: _EVENT_NAMES[type(value)]} if type(value) in _EVENT_NAMES else {}
        return tag | {
            field.name: encode(getattr(value, field.name))
            for field in dataclasses.fields(value)
            if getattr(value, field.name) != default_of(field)
        }
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, frozenset):
        return sorted(value)
    return [encode(item) for item in value] if isinstance(value, tuple | list) else value


def decode(kind: type[_T], value: Any, source: str) -> _T:
    try:
        return typing.cast(_T, _decode(kind, value, ""))
    except _Mismatch as error:
        place = error.path.removeprefix(".")
        raise InputError(f"{source}: {place + ': ' if place else ''}{error.problem}") from None


class _Mismatch(Exception):
    def __init__(self, path: str, problem: str) -> None:
        self.path, self.problem = path, problem


def _decode(kind: Any, value: Any, path: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        options = [each for each in arguments if each is not type(None)]
        if value is None and len(options) < len(arguments):
            return None
        if len(options) == 1:
            return _decode(options[0], value, path)
        return _decode_event(options, value, path)
    if origin is Literal:
        return _one_of(arguments, _expect(str, value, path), path, "value")
    if origin is Mapping:
        items = _expect(dict, value, path).items()
        return {_expect(str, k, path): _decode(arguments[1], v, f"{path}.{k}") for k, v in items}
    if origin in (tuple, frozenset):
        items = _expect(list, value, path)
        if origin is tuple and arguments[-1] is not ... and len(items) != len(arguments):
            raise _Mismatch(path, f"expected {len(arguments)} items, not {len(items)}")
        return origin(_decode(arguments[0], it, f"{path}[{n}]") for n, it in enumerate(items))
    if dataclasses.is_dataclass(kind):
        return _decode_fields(kind, _expect(dict, value, path), path)
    return _expect(kind, value, path)


def _decode_event(kinds: list[type], value: Any, path: str) -> Any:
    fields = dict(_expect(dict, value, path))
    key = next((key for key in fields if key.lower() == EVENT_KEY), None)
    if key is None:
        raise _Mismatch(path, f'the field "{EVENT_KEY}" is missing')
    by_name = {_EVENT_NAMES[kind]: kind for kind in kinds}
    name = _one_of(by_name, _expect(str, fields.pop(key), f"{path}.{key}"), path, "event")
    return _decode_fields(by_name[name], fields, path)


def _decode_fields(kind: Any, given: dict[str, Any], path: str) -> Any:
    annotations, values = _annotations(kind), {}
    for key, value in given.items():
        name = _one_of(annotations, key, path, "field")
        if name in values:
            raise _Mismatch(path, f'the field "{name}" is given twice')
        values[name] = _decode(annotations[name], value, f"{path}.{name}")
    for field in dataclasses.fields(kind):
        if field.name not in values and default_of(field) is dataclasses.MISSING:
            raise _Mismatch(path, f'the field "{field.name}" is missing')
    return kind(**values)


@cache
def _annotations(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _one_of(valid: Collection[str], given: str, path: str, noun: str) -> str:
    word = given.strip().lower()
    if word in valid:
        return word
    close = difflib.get_close_matches(word[:100], valid, n=1)
    hint = f'did you mean "{close[0]}"?' if close else f"expected one of: {', '.join(valid)}"
    raise _Mismatch(path, f"unknown {noun} {_shown(given)}; {hint}")


def _expect(kind: type, value: Any, path: str) -> Any:
    if kind is int and type(value) is float and value.is_integer():
        return int(value)
    if kind is float and type(value) is int:
        return float(value)
    if type(value) is not kind:
        expected = _EXPECTED.get(kind, "a list" if kind is list else "an object")
        raise _Mismatch(path, f"expected {expected}, not {_shown(value)}")
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise _Mismatch(path, "the text holds half of a surrogate pair")
    return value


def _shown(value: Any) -> str:
    text = {type(None): "null", list: "a list", dict: "an object"}.get(type(value), repr(value))
    return text if len(text) <= 60 else text[:57] + "..."
