"""Constraints, compiled once to predicates on nodes."""

from collections.abc import Callable
from functools import lru_cache
from math import isinf
from operator import attrgetter

import re2

from allocheck.impl.versions import compile_requirement
from allocheck.spec.jobs import Constraint
from allocheck.spec.nodes import Node

Getter = Callable[[Node], str | None]
_NODE_FIELDS = {
    "${node.unique.id}": "name",
    "${node.unique.name}": "name",
    "${node.datacenter}": "datacenter",
    "${node.class}": "node_class",
}


def compile_side(side: str) -> Getter:
    if side[:2] != "${":
        return lambda node: side
    if side in _NODE_FIELDS:
        return attrgetter(_NODE_FIELDS[side])
    key = side[7:-1] if side.endswith("}") else side[7:]
    if side.startswith("${meta."):
        return lambda node: node.meta.get(key)
    if side.startswith("${attr.driver."):
        return lambda node: "1" if key[7:] in node.drivers else node.attributes.get(key)
    if side.startswith("${attr."):
        return lambda node: node.attributes.get(key)
    return lambda node: "default" if side == "${node.pool}" else None


@lru_cache(maxsize=4096)
def compile_constraint(constraint: Constraint) -> Callable[[Node], bool]:
    left, right = compile_side(constraint.attribute), compile_side(constraint.value)
    operator = constraint.operator
    if operator in ("is_set", "is_not_set"):
        return lambda node: (left(node) is None) == (operator == "is_not_set")
    if operator in ("!=", "not"):
        return lambda node: (left(node) or None) != (right(node) or None)

    def meets(node: Node) -> bool:
        value, operand = left(node), right(node)
        return value is not None and operand is not None and compile_test(operator, operand)(value)

    return meets


@lru_cache(maxsize=4096)
def compile_test(operator: str, operand: str) -> Callable[[str], bool]:
    if operator in ("=", "==", "is"):
        return lambda value: value == operand
    if operator in ("version", "semver"):
        return compile_requirement(operand, semver=operator == "semver")
    if operator == "regexp":
        return _compile_search(operand)
    if operator.startswith("set_"):
        wanted = frozenset(map(str.strip, operand.split(",")))
        if operator == "set_contains_any":
            return lambda value: not wanted.isdisjoint(map(str.strip, value.split(",")))
        return lambda value: wanted.issubset(map(str.strip, value.split(",")))
    return _compile_ordering(operator, operand)


def _compile_search(pattern: str) -> Callable[[str], bool]:
    quiet = re2.Options()
    quiet.log_errors = False
    try:
        search = re2.compile(pattern, options=quiet).search
    except re2.error:
        return lambda value: False
    return lambda value: search(value) is not None


def _compile_ordering(operator: str, operand: str) -> Callable[[str], bool]:
    bound = _number(operand)

    def ordered(text: str) -> bool:
        value = None if bound is None else _number(text)
        if value is None or bound is None:
            # Code points sort as their UTF-8 bytes do.
            below, equal, above = text < operand, text == operand, text > operand
        else:
            exact = isinstance(value, int) and isinstance(bound, int)
            ours, theirs = (value, bound) if exact else (float(value), float(bound))
            below, equal, above = ours < theirs, ours == theirs, ours > theirs
        return (below if operator[0] == "<" else above) or (equal and operator[-1] == "=")

    return ordered


def _number(text: str) -> int | float | None:
    """Python reads more than Go does: spaces, underscores, other scripts' digits, signed nan."""
    if not text.isascii() or "_" in text or text.split() != [text]:
        return None
    body = (text[1:] if text[0] in "+-" else text).lower()
    if body.isdigit() and -(1 << 63) <= int(text) < 1 << 63:
        return int(text)
    if body == "nan" and len(text) > 3:
        return None
    try:
        value = float.fromhex(text) if body[:2] == "0x" and "p" in body else float(text)
    except (ValueError, OverflowError):
        return None
    return None if isinf(value) and body not in ("inf", "infinity") else value
