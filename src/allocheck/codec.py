"""Dataclasses to and from JSON values, by their annotations.

msgspec checks and converts each value. This module adds what our files need beyond that:

- An event is an object with a tag, `{"event": "node_down", "node": "n1"}`. msgspec tags only its
  own structs, and the spec's records are plain dataclasses.
- Field names and enumerated values may be in any letter case.
- An unknown field is refused, with the nearest valid spelling.
- An error names its place, such as `events[2].job.groups[0].count`.
- Defaults are left out on writing, so that a file shows only what matters. A default can
  therefore never change once it is released.
"""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import msgspec

from allocheck.errors import InputError
from allocheck.spec.model.events import Event

_T = TypeVar("_T")
EVENT_KEY = "event"
_IN_WORDS = {
    int: "a whole number",
    float: "a number",
    str: "text",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_field_types = cache(get_type_hints)


def event_name(kind: type) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", kind.__name__).lower()


_EVENT_NAMES = {kind: event_name(kind) for kind in get_args(Event)}


def default_of(field: "Field[Any]") -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()


def encode(value: Any) -> Any:
    if is_dataclass(value):
        tag = {EVENT_KEY: _EVENT_NAMES[type(value)]} if type(value) in _EVENT_NAMES else {}
        return tag | {
            field.name: encode(getattr(value, field.name))
            for field in fields(value)
            if getattr(value, field.name) != default_of(field)
        }
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, frozenset):
        return sorted(value)
    return [encode(item) for item in value] if isinstance(value, tuple | list) else value


def decode(kind: type[_T], value: Any, source: str) -> _T:
    try:
        return cast(_T, _decode(kind, value, ""))
    except _Mismatch as error:
        place, problem = error.args
        raise InputError(
            ": ".join(filter(None, (source, place.removeprefix("."), problem)))
        ) from None


class _Mismatch(Exception):
    """Its arguments are the place and the problem."""


def _decode(kind: Any, value: Any, place: str) -> Any:
    if isinstance(kind, type):
        if kind in _IN_WORDS:
            return _convert(kind, value, place)
        return _decode_fields(kind, _convert(dict, value, place), place)
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):  # an optional value, or an event
        if value is None and NoneType in parts:
            return None
        options = [each for each in parts if each is not NoneType]
        if len(options) == 1:
            return _decode(options[0], value, place)
        return _decode_event(options, _convert(dict, value, place), place)
    if origin is Literal:
        return _one_of(parts, _convert(str, value, place), place, "value")
    if origin is Mapping:
        return {
            _convert(str, key, place): _decode(parts[1], item, f"{place}.{key}")
            for key, item in _convert(dict, value, place).items()
        }
    items = _convert(list, value, place)  # for a tuple or a frozenset, of one type of item
    if origin is tuple and parts[-1] is not ... and len(items) != len(parts):
        raise _Mismatch(place, f"expected {len(parts)} items, not {len(items)}")
    return origin(_decode(parts[0], it, f"{place}[{n}]") for n, it in enumerate(items))


def _decode_event(kinds: list[type], given: dict[str, Any], place: str) -> Any:
    key = next((key for key in given if key.lower() == EVENT_KEY), None)
    if key is None:
        raise _Mismatch(place, f'the field "{EVENT_KEY}" is missing')
    by_name = {_EVENT_NAMES[kind]: kind for kind in kinds}
    name = _one_of(by_name, _convert(str, given.pop(key), f"{place}.{key}"), place, "event")
    return _decode_fields(by_name[name], given, place)


def _decode_fields(kind: Any, given: dict[str, Any], place: str) -> Any:
    types, values = _field_types(kind), {}
    for key, value in given.items():
        name = _one_of(types, key, place, "field")
        if name in values:
            raise _Mismatch(place, f'the field "{name}" is given twice')
        values[name] = _decode(types[name], value, f"{place}.{name}")
    if missing := [name for name in _required_fields(kind) if name not in values]:
        raise _Mismatch(place, f'the field "{missing[0]}" is missing')
    return kind(**values)


@cache
def _required_fields(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if default_of(field) is MISSING]


def _convert(kind: type, value: Any, place: str) -> Any:
    """A list or an object comes back as a shallow copy."""
    if kind is type(value) and (not isinstance(value, str) or value.isascii()):  # nearly always
        return value.copy() if isinstance(value, list | dict) else value
    if kind is str and isinstance(value, str) and _SURROGATE.search(value):
        raise _Mismatch(place, "the text holds half of a surrogate pair")
    is_whole = kind is int and isinstance(value, float) and value.is_integer()  # such as 2.0
    try:
        return msgspec.convert(int(value) if is_whole else value, kind)
    except (msgspec.ValidationError, UnicodeEncodeError):
        raise _Mismatch(place, f"expected {_IN_WORDS[kind]}, not {_shown(value)}") from None


def _one_of(valid: Collection[str], given: str, place: str, noun: str) -> str:
    if (word := given.strip().lower()) in valid:
        return word
    hint = nearest(word, valid) or f"expected one of: {', '.join(valid)}"
    raise _Mismatch(place, f"unknown {noun} {_shown(given)}; {hint}")


def nearest(word: str, valid: Collection[str]) -> str:
    """A question that suggests the nearest valid spelling, or nothing if none is near."""
    close = difflib.get_close_matches(word[:100], valid, n=1)
    return f'did you mean "{close[0]}"?' if close else ""


def _shown(value: Any) -> str:
    text = {NoneType: "null", list: "a list", dict: "an object"}.get(type(value), repr(value))
    return text if len(text) <= 60 else text[:57] + "..."
