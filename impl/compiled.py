"""A job, prepared for scheduling."""

from collections.abc import Callable

from allocheck.impl.predicates import (
    Getter,
    compile_constraint,
    compile_side,
    eligible_instances,
    reaches,
)
from allocheck.impl.preferences import Preferences
from allocheck.spec.jobs import DeviceAsk, Group, Job
from allocheck.spec.nodes import Node

_OFF = frozenset({"false", "False", "FALSE", "f", "F", "0"})


class CompiledGroup:
    __slots__ = (
        "_suited",
        "_tests",
        "group",
        "host_scopes",
        "job",
        "ports",
        "preferences",
        "properties",
        "shape",
    )

    def __init__(self, job: Job, group: Group) -> None:
        self.job, self.group = job, group
        self.ports = [port for port in group.ports if port.static]
        self.ports += [port for port in group.ports if not port.static]
        self.shape = shape_of(group)
        # A scope is a group's name, or None for the whole job.
        self.host_scopes: list[str | None] = []
        self.properties: list[tuple[str | None, Getter, int]] = []
        drivers = {task.driver for task in group.tasks}
        networks = {port.network for port in group.ports}
        devices = [ask for task in group.tasks for ask in task.devices]
        self.preferences = Preferences(job, group)
        self._tests: list[Callable[[Node], bool]] = [
            lambda node: (
                reaches(job, node)
                and drivers.issubset(node.drivers)
                and networks.issubset([network.name for network in node.networks])
                and (not devices or _has_devices(node, devices))
            )
        ]
        levels = [(None, job.constraints), (group.name, group.constraints)]
        for scope, constraints in levels + [(group.name, task.constraints) for task in group.tasks]:
            reads_hosts = not job.per_node
            for each in constraints:
                if each.operator == "distinct_property":
                    limit = int(each.value) if each.value else 1
                    self.properties.append((scope, compile_side(each.attribute), limit))
                elif each.operator != "distinct_hosts":
                    self._tests.append(compile_constraint(each))
                elif reads_hosts:
                    reads_hosts = False
                    if each.value not in _OFF:
                        self.host_scopes.append(scope)
        self._suited: dict[str, tuple[Node, bool]] = {}

    def suits(self, node: Node) -> bool:
        """Remembered for as long as the node's record is the same object."""
        known = self._suited.get(node.name)
        if known is None or known[0] is not node:
            known = self._suited[node.name] = node, all(test(node) for test in self._tests)
        return known[1]


def _has_devices(node: Node, asks: list[DeviceAsk]) -> bool:
    demand: dict[frozenset[tuple[str, str]], int] = {}
    for ask in asks:
        by_model = {device.name: eligible_instances(ask, device) for device in node.devices}
        if max(map(len, by_model.values()), default=0) < ask.count:
            return False
        supply = frozenset((name, it) for name, instances in by_model.items() for it in instances)
        demand[supply] = demand.get(supply, 0) + ask.count
    return all(
        sum(count for inner, count in demand.items() if supply.issuperset(inner)) <= len(supply)
        for supply in demand
    )


def shape_of(group: Group) -> tuple[object, ...]:
    """Equal for two versions of a group exactly when one can become the other in place."""
    return (
        group.disk_mb,
        group.sticky,
        frozenset(
            (
                t.name,
                t.cpu_mhz,
                t.cores,
                t.memory_mb,
                t.memory_max_mb,
                t.driver,
                t.config,
                t.devices,
            )
            for t in group.tasks
        ),
        tuple((port.label, port.network, port.static) for port in group.ports if port.static),
        tuple((port.label, port.network) for port in group.ports if not port.static),
    )
