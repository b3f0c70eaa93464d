"""Constraint operators: what each one means, given the values of its two sides.

All values are text. The orderings compare them as numbers where both are numbers, which misleads
for versions; `version` and `semver` are for those. A property that the node lacks fails every
operator but `is_not_set` and `!=`.

>>> holds(">", "10", "9"), holds(">", "1.10", "1.9"), holds("version", "1.10", "> 1.9")
(True, False, True)
>>> holds("!=", None, "ssd"), holds("=", None, "ssd")
(True, False)
"""

import math
import operator as op
import re
from functools import lru_cache
from typing import Any

import re2

from allocheck.spec.allocation.versions import version_matches
from allocheck.spec.model import Operator

_ORDERINGS = {"<": op.lt, "<=": op.le, ">": op.gt, ">=": op.ge}
_INTEGER = re.compile(r"[+-]?[0-9]+")
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_HEXADECIMAL = re.compile(r"[+-]?0x([0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)p[+-]?[0-9]+", re.I | re.A)
_NOT_FINITE = re.compile(r"[+-]?inf(inity)?|nan", re.I | re.A)


def holds(operator: Operator, left: str | None, right: str | None) -> bool:
    """A side is None when it names a property that the node lacks."""
    match operator:
        case "distinct_hosts" | "distinct_property":
            return True  # these are about other allocations: see distinct.py
        case "is_set":
            return left is not None
        case "is_not_set":
            return left is None
        case "!=" | "not":
            return (left or "") != (right or "")
        case _ if left is None or right is None:
            return False
        case "=" | "==" | "is":
            return left == right
        case "<" | "<=" | ">" | ">=":
            return bool(_ORDERINGS[operator](*_comparable(left, right)))
        case "regexp":
            pattern = compile_regexp(right)
            return pattern is not None and pattern.search(left) is not None
        case "version" | "semver":
            return version_matches(left, right, semver=operator == "semver")
        case "set_contains" | "set_contains_all":
            return _items(right) <= _items(left)
        case "set_contains_any":
            return bool(_items(right) & _items(left))


@lru_cache(maxsize=256)
def compile_regexp(pattern: str) -> Any:
    """RE2, as in Go: no lookaround or backreferences, ASCII classes. None if it is invalid."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None


def orders_numbers(operator: Operator, right: str) -> bool:
    """Whether this is an ordering against a number."""
    return operator in _ORDERINGS and _float(right) is not None


def _items(text: str) -> set[str]:
    return {item.strip() for item in text.split(",")}


def _comparable(left: str, right: str) -> tuple[Any, Any]:
    """Both as integers, else both as floats, else as bytes: so 10 > 9, but 1.10 < 1.9."""
    for read in (_integer, _float):
        if (pair := (read(left), read(right))).count(None) == 0:
            return pair
    return left.encode(), right.encode()


def _integer(text: str) -> int | None:
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


def _float(text: str) -> float | None:
    if _NOT_FINITE.fullmatch(text):
        return float(text)
    if _DECIMAL.fullmatch(text):
        return None if math.isinf(float(text)) else float(text)
    try:
        return float.fromhex(text) if _HEXADECIMAL.fullmatch(text) else None
    except OverflowError:
        return None
