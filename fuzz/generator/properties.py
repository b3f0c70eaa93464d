"""Drawing constraints, affinities, spreads and device asks, and the node properties they test.

The values are few, so that constraints both match and miss, and awkward, so that each operator
meets its edge cases.
"""

from collections.abc import Iterator

from allocheck.fuzz.generator.features import Draw
from allocheck.spec.allocation.operators import orders_numbers
from allocheck.spec.model import Affinity, Constraint, DeviceAsk, Operator, Share, Spread

META = {
    "rack": ("a", "b", "c", ""),
    "size": ("9", "10", "1.10", "1.9", "1e1", "0x1p3", "nan", " 9", "big"),
    "tags": ("a,b", "b, c", "a", "a,,c"),
}
VERSIONS = ("1.2.3", "1.10.0", "v1.2", "1.2.3-beta.1", "1.2.3-beta", "2.0.0+x", "1.3rc1", "dev")
_REQUIREMENTS = (">= 1.2", "< 1.10", "1.2.3", "!= 1.2.0", ">= 1.2.3-beta", "> 1.0, <= 1.2.3-beta.2")
_SET_OPERATORS: tuple[Operator, ...] = ("set_contains", "set_contains_all", "set_contains_any")
# Each row is an attribute, the operators to try on it, and the values to compare it with.
_COMPARISONS: tuple[tuple[str, tuple[Operator, ...], tuple[str, ...]], ...] = (
    ("${meta.rack}", ("=", "!=", "==", "is", "not"), ("a", "b", "${meta.tags}", "${meta.none}")),
    ("${node.unique.name}", ("!=", "="), ("n1", "n2")),
    ("${node.class}", ("=", "!="), ("big",)),
    ("${node.datacenter}", ("=", "!=", "<"), ("dc1", "dc2")),
    ("${meta.size}", ("<", "<=", ">", ">="), ("9", "10", "1.9", "8.0", "inf", "abc")),
    ("${meta.rack}", ("is_set", "is_not_set"), ("",)),
    ("${meta.tags}", ("regexp",), ("^a", "c$", r"\w,\s", "(?i)B", "[[:space:]]|^$", r"a\z")),
    ("${meta.tags}", _SET_OPERATORS, ("a", "b,a", " c,x", "a,")),
    ("${attr.release}", ("version",), (*_REQUIREMENTS, "~> 1.2", "~> 1.2.0", "~> 1", "~> 1.2.3-a")),
    ("${attr.release}", ("semver",), _REQUIREMENTS),
)  # fmt: skip
_PROPERTIES = ("${meta.rack}", "${meta.rack}", "${node.datacenter}", "${node.unique.name}")
INSTANCES = ("gpu-a", "gpu-b", "gpu-c", "gpu-d")
_DEVICE_CONSTRAINTS = (
    Constraint("${device.attr.memory}", ">", "10"),
    Constraint("${device.model}", "=", "m1"),
    Constraint("${device.model}", "!=", "m1"),
    Constraint("${device.attr.memory}", "is_set"),
)


def affinity(draw: Draw) -> Affinity:
    plain = Constraint("${meta.rack}", "=", draw.pick(("a", "b", "c")))
    constraint = node_constraint(draw) if draw.one_in(4) else plain
    constraint = plain if constraint.operator.startswith("is_") else constraint
    return Affinity(**vars(constraint), weight=draw.pick((50, 100, 10, -50, 1)))


def spread(draw: Draw) -> Spread:
    targets = draw.pick(((), (), (Share("a", 50),), (Share("a", 70), Share("b", 30))))
    attribute = "${meta.rack}" if targets else draw.pick(_PROPERTIES)
    return Spread(attribute, draw.pick((50, 100, 10)), targets)


def device_ask(draw: Draw, kind: str) -> DeviceAsk:
    name = draw.pick((kind, kind, f"acme/{kind}", f"acme/{kind}/m1"))
    constraints: tuple[Constraint, ...] = ()
    if kind == "gpu" and draw.maybe("device-ids", 2):
        constraints = (Constraint("${device.ids}", "set_contains", draw.pick(INSTANCES[:3])),)
    elif kind == "gpu" and draw.one_in(4):
        constraints = (draw.pick(_DEVICE_CONSTRAINTS),)
    liked = draw.pick_with("device-affinity", ((), ("m2",), ("m1",), ("m2", "m1")))
    affinities = (Affinity("${device.model}", "=", it, draw.pick((50, 100, -50))) for it in liked)
    return DeviceAsk(name, draw.pick((1, 1, 1, 2)), constraints, tuple(affinities))


def node_constraint(draw: Draw) -> Constraint:
    attribute, operators, values = draw.pick(_COMPARISONS)
    operator = draw.pick(operators)
    if "text-order" in draw.features:
        values = tuple(it for it in values if not orders_numbers(operator, it))
    return Constraint(attribute, operator, draw.pick(values))


def selectors(draw: Draw) -> Iterator[Constraint]:
    if draw.maybe("selectors", 2):
        attribute, _, values = draw.pick(_COMPARISONS[:2])
        yield Constraint(attribute, "=", draw.pick(values[:2]))


def distinct_constraints(draw: Draw) -> Iterator[Constraint]:
    if draw.maybe("distinct-hosts", 2):
        yield Constraint("", "distinct_hosts", draw.pick(("", "true", "true", "false")))
    if draw.maybe("distinct-property", 2):
        yield Constraint(draw.pick(_PROPERTIES), "distinct_property", draw.pick(("", "1", "2")))
