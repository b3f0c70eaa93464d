"""One group of one version of a job, with all worked out that does not depend on the node."""

from collections.abc import Callable, Iterator

from allocheck.impl.charges import charge, unpinned
from allocheck.impl.node_classes import UNIQUE
from allocheck.impl.node_state import NodeState
from allocheck.impl.predicates import (
    Getter,
    compile_constraint,
    compile_side,
    eligible_instances,
    reaches,
)
from allocheck.impl.preferences import Preferences
from allocheck.spec.model import Constraint, DeviceAsk, Group, Job, Node, Task

_OFF = frozenset({"false", "False", "FALSE", "f", "F", "0"})
# Such a client reports no health for a system job.
is_too_old = compile_constraint(Constraint("${attr.nomad.version}", "semver", "< 1.11.0"))
_NODES_REMEMBERED = 256  # by each group; all nodes by all groups would not fit in memory


class TaskGroup:
    def __init__(self, job: Job, group: Group) -> None:
        self.job, self.group = job, group
        self.ports = sorted(group.ports, key=lambda port: not port.static)  # static ones first
        self.restart_fields = restart_fields(group)
        # A scope is a group's name, or None for the whole job.
        self.host_scopes: list[str | None] = []  # of distinct_hosts
        self.properties: list[tuple[str | None, Getter]] = []  # of distinct_property
        self.limits: list[int] = []  # one for each of the properties
        drivers = {task.driver for task in group.tasks}
        networks = {port.network for port in group.ports}
        devices = [ask for task in group.tasks for ask in task.devices]
        self.device_weights = sum(abs(it.weight) for ask in devices for it in ask.affinities)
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
            reads_hosts = not job.per_node  # and then only the first distinct_hosts of a level
            for each in constraints:
                if each.operator == "distinct_property":
                    self.properties.append((scope, compile_side(each.attribute)))
                    self.limits.append(int(each.value) if each.value else 1)
                elif each.operator != "distinct_hosts":
                    self._tests.append(compile_constraint(each))
                elif reads_hosts:
                    reads_hosts = False
                    if each.value not in _OFF:
                        self.host_scopes.append(scope)
        self.feasibility: dict[str, tuple[Node, bool]] = {}
        self.task_grants = tasks = unpinned(group.tasks)
        self._unpinned = tasks is not None and not any(port.static for port in group.ports)
        self.amounts = *charge(tasks or ()), group.disk_mb  # unless the node decides them
        # If so, the members of a class of nodes are not alike to it.
        has_own = bool(devices or group.volumes)
        self.tells_nodes_apart = has_own or any(UNIQUE in it for it in _sides(job, group))

    def needs_only_amounts(self, host: NodeState) -> bool:
        """Whether nothing but cpu, memory and disk could run short on a node that suits it."""
        if self._unpinned:
            for pool in host.ports.values() if self.ports else ():
                if pool.size - len(pool.holders) < len(self.ports):
                    return False
        return self._unpinned

    def suits(self, node: Node) -> bool:
        """Whether the node meets its constraints, drivers, networks and devices. The answer is
        cached for as long as the node's record is the same object."""
        known = self.feasibility.get(node.name)
        if known is None or known[0] is not node:
            if len(self.feasibility) > _NODES_REMEMBERED:
                self.feasibility.clear()
            known = self.feasibility[node.name] = node, all(test(node) for test in self._tests)
        return known[1]


def _sides(job: Job, group: Group) -> Iterator[str]:
    """All that may name a property of a node."""
    levels: list[Job | Group | Task] = [job, group, *group.tasks]
    for level in levels:
        for each in level.constraints + level.affinities:
            yield from (each.attribute, each.value)
    yield from (spread.attribute for spread in job.spreads + group.spreads)


def _has_devices(node: Node, asks: list[DeviceAsk]) -> bool:
    """Whether each ask could be met on the empty node, and those that compete for instances too."""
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


def restart_fields(group: Group) -> tuple[object, ...]:
    """The fields that an allocation restarts for. Any other can be updated in place."""
    tasks = {
        t.name: (t.cpu_mhz, t.cores, t.memory_mb, t.memory_max_mb, t.driver, t.config, t.devices)
        for t in group.tasks
    }
    static = [(port.label, port.network, port.static) for port in group.ports if port.static]
    dynamic = [(port.label, port.network) for port in group.ports if not port.static]
    return group.disk_mb, group.sticky, group.volumes, tasks, static, dynamic
