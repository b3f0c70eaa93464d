"""Each operator's edge cases, on the spec and on the implementation's compiled form."""

import itertools

import pytest

from allocheck.impl.predicates import compile_constraint
from allocheck.spec.allocation.operators import holds
from allocheck.spec.model import Constraint, Node

CASES = [
    ("1.0", "=", "1", False),
    (None, "=", "", False),
    (None, "!=", "x", True),
    (None, "not", "", False),
    ("10", ">", "9", True),
    ("1.10", "<", "1.9", True),
    ("1e1", ">=", "10", True),
    ("0x1p3", "<=", "8", True),
    ("0x10", "<", "2", True),  # no exponent, so bytes
    ("nan", "<", "1", False),
    ("nan", ">=", "nan", False),
    ("inf", ">", "1e308", True),
    ("1e999", "<", "2", True),  # it overflows, so bytes
    (" 10", "<", "9", True),
    ("1_0", "<", "9", True),
    ("9223372036854775807", ">", "9223372036854775806", True),
    ("9223372036854775809", ">", "9223372036854775808", False),  # equal as floats
    (None, "<", "1", False),
    ("", "is_set", "", True),
    (None, "is_not_set", "", True),
    ("xaby", "regexp", "ab", True),
    ("a\n", "regexp", "a$", False),
    ("\u0663", "regexp", r"\d", False),
    ("ab", "regexp", "a(?=b)", False),  # not RE2
    ("b, a", "set_contains", "a ,b", True),
    ("a", "set_contains_all", "a,", False),
    ("a,,c", "set_contains_any", "x,", True),
    ("v1.2", "version", "1.2.0", True),
    ("1.2.3+build", "version", ">= 1.2, < 1.3", True),
    ("1.9.0", "version", "~> 1.2", True),
    ("2.0.0", "version", "~> 1.2", False),
    ("1.3.0", "version", "~> 1.2.3", False),
    ("9.0.0", "version", "~> 1", True),
    ("1.2.3", "version", "~> 1.2.3-a", False),
    ("5.15.0-91-generic", "version", ">= 4.0", False),
    ("5.15.0-91-generic", "semver", ">= 4.0", True),
    ("1.6.0-beta", "version", "!= 1.0", True),
    ("1.6.0-beta", "semver", "< 1.6.0", True),
    ("1.6.0-beta.2", "version", "< 1.6.0-beta.10", True),
    ("1.0.0-alpha", "semver", "> 1.0.0-alpha.beta", True),
    ("1.0.0-alpha", "semver", "< 1.0.0-alpha.1", True),
    ("1.3rc1", "semver", "= 1.3.0-rc1", True),
    ("1.3rc1", "semver", "= 1.3rc1", False),
    ("1.2", "semver", "~> 1.2", False),
    ("dev", "version", "!= 1.0", False),
]


def compiled(left, operator, right):
    node = Node("n1", meta={} if left is None else {"key": left})
    return compile_constraint(Constraint("${meta.key}", operator, right))(node)


@pytest.mark.parametrize(("left", "operator", "right", "expected"), CASES)
def test_operator(left, operator, right, expected):
    assert holds(operator, left, right) is expected
    assert compiled(left, operator, right) is expected


def test_both_sides_agree_on_every_recombination():
    lefts, operators, rights, _ = map(set, zip(*CASES, strict=True))
    for left, operator, right in itertools.product(lefts, operators, rights):
        assert compiled(left, operator, right) == holds(operator, left, right), (
            left,
            operator,
            right,
        )
