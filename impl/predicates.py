"""Constraints, datacenters and device asks, each turned once into a test that is run often."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache
from math import isinf
from operator import attrgetter, itemgetter
from typing import TypeVar

import re2

from allocheck.impl.versions import compile_requirement
from allocheck.spec.model import Constraint, Device, DeviceAsk, JobSpec, Node

_Subject = TypeVar("_Subject")
Getter = Callable[[Node], str | None]
_NODE_FIELDS = {
    "${node.unique.name}": "name",
    "${node.datacenter}": "datacenter",
    "${node.class}": "node_class",
    "${node.pool}": "pool",
}


def compile_side(side: str) -> Getter:
    """One side of a constraint: a literal, or a property of the node such as `${meta.rack}`."""
    if side[:2] != "${":
        return lambda node: side
    if side == "${node.unique.id}":
        return lambda node: node.id or node.name
    if side in _NODE_FIELDS:
        return attrgetter(_NODE_FIELDS[side])
    key = side[7:-1] if side.endswith("}") else side[7:]
    if side.startswith("${meta."):
        return lambda node: node.meta.get(key)
    if side.startswith("${attr.driver."):
        return lambda node: "1" if key[7:] in node.drivers else node.attributes.get(key)
    if side.startswith("${attr."):
        return lambda node: node.attributes.get(key)
    return lambda node: None


@lru_cache(maxsize=4096)
def compile_constraint(constraint: Constraint) -> Callable[[Node], bool]:
    left, right = compile_side(constraint.attribute), compile_side(constraint.value)
    return _compile_comparison(constraint.operator, left, right)


@lru_cache(maxsize=4096)
def eligible_instances(ask: DeviceAsk, device: Device) -> tuple[str, ...]:
    """The healthy instances that meet the ask, whoever holds them."""
    parts = ask.name.split("/")
    wanted = {1: [device.type], 2: [device.vendor, device.type]}.get(len(parts))
    if parts != (wanted or [device.vendor, device.type, device.model]):
        return ()
    instances = set(device.instances).difference(device.unhealthy)
    for each in ask.constraints:
        if not _describes(each, device):
            return ()
        if each.attribute == "${device.ids}":
            instances = {it for it in instances if compile_test(each.operator, it)(each.value)}
    return tuple(it for it in device.instances if it in instances)


@lru_cache(maxsize=4096)
def affinity_for(ask: DeviceAsk, device: Device) -> int:
    return sum(it.weight for it in ask.affinities if _describes(it, device))


def _describes(constraint: Constraint, device: Device) -> bool:
    facts = {f"${{device.attr.{key}}}": value for key, value in device.attributes}
    facts |= {f"${{device.{key}}}": getattr(device, key) for key in ("vendor", "type", "model")}
    facts["${device.ids}"] = ",".join(device.instances)
    sides = [
        facts.get(it) if it[:2] == "${" else it for it in (constraint.attribute, constraint.value)
    ]
    return _compile_comparison(constraint.operator, itemgetter(0), itemgetter(1))(sides)


@lru_cache(maxsize=4096)
def in_scope(datacenters: tuple[str, ...], pool: str, datacenter: str, node_pool: str) -> bool:
    in_pool = pool in (node_pool, "all")
    return in_pool and any(matches(datacenter, pattern) for pattern in datacenters)


def matches(datacenter: str, pattern: str) -> bool:
    """Only the star is special."""
    return fnmatchcase(datacenter, pattern.replace("[", "[[]").replace("?", "[?]"))


def reaches(job: JobSpec, node: Node) -> bool:
    """Whether the node is in the job's datacenters and pool."""
    return in_scope(job.datacenters, job.pool, node.datacenter, node.pool)


def _compile_comparison(
    operator: str, left: Callable[[_Subject], str | None], right: Callable[[_Subject], str | None]
) -> Callable[[_Subject], bool]:
    if operator in ("is_set", "is_not_set"):
        return lambda node: (left(node) is None) == (operator == "is_not_set")
    if operator in ("!=", "not"):
        return lambda node: (left(node) or None) != (right(node) or None)

    def meets(node: _Subject) -> bool:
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
    bound = parse_number(operand)

    def ordered(text: str) -> bool:
        value = None if bound is None else parse_number(text)
        if value is None or bound is None:
            # Code points sort as their UTF-8 bytes do.
            below, equal, above = text < operand, text == operand, text > operand
        else:
            exact = isinstance(value, int) and isinstance(bound, int)
            ours, theirs = (value, bound) if exact else (float(value), float(bound))
            below, equal, above = ours < theirs, ours == theirs, ours > theirs
        return (below if operator[0] == "<" else above) or (equal and operator[-1] == "=")

    return ordered


def parse_number(text: str) -> int | float | None:
    """As Go reads one. Python reads more: spaces, underscores, other scripts' digits, -nan."""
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
