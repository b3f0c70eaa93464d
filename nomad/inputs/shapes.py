"""Holding a record to a shape, which lists the fields that may be taken, with their defaults.

A shape is a default value, a dict of shapes, a list of one shape, or one of the classes here. As
in Go, keys match in any case, and null is the same as absent. No message repeats a text, since
any may be a secret.
"""

from dataclasses import dataclass
from typing import Any

from allocheck.errors import InputError

OPAQUE = object()  # anything; it may be looked at for a digest or for its presence, but not kept
_LARGEST = 2**63
_EXPECTED = {
    int: "a whole number", float: "a number", str: "text", bool: "true or false",
    list: "a list", dict: "an object",
}  # fmt: skip


@dataclass(frozen=True)
class Maybe:
    """None when absent."""

    shape: Any


@dataclass(frozen=True)
class Needed:
    shape: Any


@dataclass(frozen=True)
class Each:
    """An object with any keys."""

    shape: Any


class _Misfit(Exception):
    def __init__(self, problem: str) -> None:
        self.problem, self.path = problem, ""


def shaped(shape: Any, value: Any, place: str) -> Any:
    try:
        return _shaped(shape, value)
    except _Misfit as misfit:
        path = f"{misfit.path.removeprefix('.')}: " * bool(misfit.path)
        raise InputError(f"{place}: {path}{misfit.problem}") from None


def _shaped(shape: Any, value: Any) -> Any:
    kind = type(shape)
    if kind is Maybe:
        return None if value is None else _shaped(shape.shape, value)
    if kind is Needed:
        if value in (None, "", []):
            raise _Misfit("it is missing")
        return _shaped(shape.shape, value)
    if shape is OPAQUE:
        return value
    if kind is dict:
        given = _checked(dict, {} if value is None else value)
        if not given.keys() >= shape.keys():
            given = {key.lower(): item for key, item in given.items()}
            return {key: _within(key, it, given.get(key.lower())) for key, it in shape.items()}
        return {key: _within(key, it, given[key]) for key, it in shape.items()}
    if kind is Each:
        items = _checked(dict, {} if value is None else value).items()
        return {_checked(str, key): _within(key, shape.shape, item) for key, item in items}
    if kind is list:
        items = _checked(list, [] if value is None else value)
        return [_within(index, shape[0], item) for index, item in enumerate(items)]
    return shape if value is None or (value == "" and kind is str) else _checked(kind, value)


def _within(key: str | int, shape: Any, value: Any) -> Any:
    if type(value) is type(shape) is bool:
        return value
    try:
        return _shaped(shape, value)
    except _Misfit as misfit:
        misfit.path = (f"[{key}]" if isinstance(key, int) else f".{key}") + misfit.path
        raise


def _checked(kind: type, value: Any) -> Any:
    if (kind, type(value)) == (float, int) or (
        (kind, type(value)) == (int, float) and value.is_integer()
    ):
        value = kind(min(value, _LARGEST))
    if type(value) is not kind:
        raise _Misfit(f"expected {_EXPECTED[kind]}, not {_EXPECTED[type(value)]}")
    if isinstance(value, int) and abs(value) >= _LARGEST:
        raise _Misfit("the number is too large")
    if (
        isinstance(value, str)
        and not value.isascii()
        and any("\ud800" <= it <= "\udfff" for it in value)
    ):
        raise _Misfit("the text holds half of a surrogate pair")
    return value
