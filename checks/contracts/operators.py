"""Every constraint operator means the same to the implementation as to the spec."""

from allocheck.checks.contracts.base import contract
from allocheck.checks.contracts.inputs import nth, text
from allocheck.impl import predicates, versions
from allocheck.impl.predicates import compile_constraint, compile_side, compile_test
from allocheck.spec.allocation.feasibility import resolve
from allocheck.spec.allocation.operators import holds
from allocheck.spec.model import Constraint, Node, Operator, replace

_EQUALITIES: tuple[Operator, ...] = ("=", "==", "is", "!=", "not", "is_set", "is_not_set")
_ORDERINGS: tuple[Operator, ...] = ("<", "<=", ">", ">=")
_SETS: tuple[Operator, ...] = ("set_contains", "set_contains_all", "set_contains_any")
_PATTERNS: tuple[Operator, ...] = ("regexp", "version", "semver")
_OPERANDS = (
    "9",
    "10",
    "-1",
    "1.9",
    "1e1",
    "",
    "x",
    "inf",
    "nan",
    "0x1p3",
    str(2**63),
    str(2**53 + 1),
)
_VERSIONS = [
    numbers + suffix
    for numbers in ("1", "1.2", "1.10", "1.2.0", "1.2.3", "1.3.0", "2.0.0", "v1.2.3", "1.2.3.4", "")
    for suffix in ("", "-a", "-a.2", "-a.10", "rc1", "+x")
]
_RELATIONS = ("", "= ", "!= ", "> ", ">= ", "< ", "<= ", "~> ", ">= 1.2, < ")
_PROPERTIES = (
    "${meta.k}", "${attr.k}", "${attr.driver.exec}", "${attr.driver.k}", "${meta.none}",
    "${node.unique.id}", "${node.unique.name}", "${node.datacenter}", "${node.class}",
    "${node.pool}", "${node.none}", "plain",
)  # fmt: skip


def _agree(operator: Operator, left: str | None, right: str | None) -> bool:
    """None is a property that the node lacks."""
    meta = {key: it for key, it in (("left", left), ("right", right)) if it is not None}
    test = compile_constraint(Constraint("${meta.left}", operator, "${meta.right}"))
    return test(Node("n1", meta=meta)) == holds(operator, left, right)


@contract("agreement.same-cluster", compile_side)
def properties_agree(which: int, values: str, has_id: bool) -> bool:
    """Both sides read the same value for each property of a node. Each value is one character.

    pre: 0 <= which < 12 and len(values) == 7
    post: _
    """
    node = Node(values[0], values[1], values[2], pool=values[3], id=values[4] if has_id else "")
    node = replace(node, meta={"k": values[5]}, attributes={"k": values[6], "driver.k": "0"})
    side = nth(_PROPERTIES, which)
    return compile_side(side)(node) == resolve(side, node)


@contract("agreement.same-cluster", compile_test, compile_constraint)
def equalities_agree(operator: int, left: str | None, right: str | None) -> bool:
    """Both sides agree on =, ==, is, !=, not, is_set and is_not_set, for any text or none.

    pre: 0 <= operator < 7 and len(left or "") <= 8 and len(right or "") <= 8
    post: _
    """
    return _agree(nth(_EQUALITIES, operator), left, right)


@contract("agreement.same-cluster", compile_constraint)
def a_missing_side_fails_alike(operator: int, other: str | None, is_left: bool) -> bool:
    """Both sides agree on every other operator, when the node lacks the property of one side.

    pre: 0 <= operator < 10
    post: _
    """
    sides = (None, other) if is_left else (other, None)
    return _agree(nth(_ORDERINGS + _SETS + _PATTERNS, operator), *sides)


@contract("agreement.same-cluster", predicates.parse_number, compile_test, exhaustive=True)
def orderings_agree(operator: int, left: int, right: int) -> bool:
    """Both sides agree on <, <=, > and >=, for every text of up to three of `019.-e_ x`, and for
    twelve awkward numbers, against each of those numbers.

    pre: 0 <= operator < 4 and 0 <= left < 832 and 0 <= right < 12
    post: _
    """
    value = text(left - 12, "019.-e_ x") if left >= 12 else _OPERANDS[left]
    return _agree(_ORDERINGS[operator], value, _OPERANDS[right])


@contract("agreement.same-cluster", compile_test, exhaustive=True)
def sets_agree(operator: int, left: int, right: int) -> bool:
    """Both sides agree on the set operators, for every text of up to four of `ab, ` against every
    one of up to three.

    pre: 0 <= operator < 3 and 0 <= left < 341 and 0 <= right < 85
    post: _
    """
    return _agree(_SETS[operator], text(left, "ab, "), text(right, "ab, "))


@contract("agreement.same-cluster", compile_test, exhaustive=True)
def regexps_agree(pattern: int, value: int) -> bool:
    """Both sides agree on every pattern of up to three of `ab^$.*|(`, valid or not, for every text
    of up to three of `abA`.

    pre: 0 <= pattern < 585 and 0 <= value < 40
    post: _
    """
    return _agree("regexp", text(value, "abA"), text(pattern, "ab^$.*|("))


@contract("agreement.same-cluster", versions.compile_requirement, exhaustive=True)
def versions_agree(operator: int, relation: int, wanted: int, given: int) -> bool:
    """Both sides agree on `version` and `semver`, for each relation between any two of 60
    versions, with and without prereleases.

    pre: 1 <= operator < 3 and 0 <= relation < 9 and 0 <= wanted < 60 and 0 <= given < 60
    post: _
    """
    return _agree(_PATTERNS[operator], _VERSIONS[given], _RELATIONS[relation] + _VERSIONS[wanted])
