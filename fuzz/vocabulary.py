"""The properties that generated nodes have, and the constraints that ask about them.

The values are few, so that constraints both match and miss, and awkward, so that each operator
meets its edge cases.
"""

from allocheck.fuzz.source import Source
from allocheck.spec.model import Affinity, Constraint, DeviceAsk, Operator, Share, Spread

META = {
    "rack": ("a", "b", "c", ""),
    "size": ("9", "10", "1.10", "1.9", "1e1", "0x1p3", "nan", " 9", "big"),
    "tags": ("a,b", "b, c", "a", "a,,c"),
}
ATTRIBUTES = {
    "release": (
        "1.2.3",
        "1.10.0",
        "v1.2",
        "1.2.3-beta.1",
        "1.2.3-beta",
        "2.0.0+x",
        "1.3rc1",
        "dev",
    ),
}
_REQUIREMENTS = (">= 1.2", "< 1.10", "1.2.3", "!= 1.2.0", ">= 1.2.3-beta", "> 1.0, <= 1.2.3-beta.2")
_SET_OPERATORS: tuple[Operator, ...] = ("set_contains", "set_contains_all", "set_contains_any")
_QUESTIONS: tuple[tuple[str, tuple[Operator, ...], tuple[str, ...]], ...] = (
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


def affinity(source: Source) -> Affinity:
    plain = Constraint("${meta.rack}", "=", source.pick(("a", "b", "c")))
    wish = node_constraint(source) if source.one_in(4) else plain
    wish = plain if wish.operator.startswith("is_") else wish
    return Affinity(**vars(wish), weight=source.pick((50, 100, 10, -50, 1)))


def spread(source: Source) -> Spread:
    targets = source.pick(((), (), (Share("a", 50),), (Share("a", 70), Share("b", 30))))
    attribute = "${meta.rack}" if targets else source.pick(_PROPERTIES)
    return Spread(attribute, source.pick((50, 100, 10)), targets)


def device_ask(source: Source, kind: str, by_id: bool) -> DeviceAsk:
    name = source.pick((kind, kind, f"acme/{kind}", f"acme/{kind}/m1"))
    constraints: tuple[Constraint, ...] = ()
    if kind == "gpu" and by_id and source.one_in(2):
        constraints = (Constraint("${device.ids}", "set_contains", source.pick(INSTANCES[:3])),)
    elif kind == "gpu" and source.one_in(4):
        constraints = (source.pick(_DEVICE_CONSTRAINTS),)
    return DeviceAsk(name, source.pick((1, 1, 1, 2)), constraints)


def node_constraint(source: Source) -> Constraint:
    attribute, operators, values = source.pick(_QUESTIONS)
    return Constraint(attribute, source.pick(operators), source.pick(values))


def distinct_hosts(source: Source) -> Constraint:
    return Constraint("", "distinct_hosts", source.pick(("", "true", "true", "false")))


def distinct_property(source: Source) -> Constraint:
    return Constraint(source.pick(_PROPERTIES), "distinct_property", source.pick(("", "1", "2")))
