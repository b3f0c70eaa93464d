"""A job, prepared for scheduling."""

from collections.abc import Callable, Iterator

from allocheck.impl.books import Book
from allocheck.impl.charges import charge, unpinned
from allocheck.impl.cohorts import UNIQUE
from allocheck.impl.predicates import (
    Getter,
    compile_constraint,
    compile_side,
    eligible_instances,
    reaches,
)
from allocheck.impl.preferences import Preferences
from allocheck.spec.model import DeviceAsk, Group, Job, Node, Task

_OFF = frozenset({"false", "False", "FALSE", "f", "F", "0"})
_NODES_REMEMBERED = 256  # by each group; all nodes by all groups would not fit in memory


class CompiledGroup:
    __slots__ = (
        "_suited",
        "_tests",
        "_unpinned",
        "amounts",
        "group",
        "host_scopes",
        "job",
        "limits",
        "ports",
        "preferences",
        "properties",
        "shape",
        "tells_nodes_apart",
    )

    def __init__(self, job: Job, group: Group) -> None:
        self.job, self.group = job, group
        self.ports = [port for port in group.ports if port.static]
        self.ports += [port for port in group.ports if not port.static]
        self.shape = shape_of(group)
        # A scope is a group's name, or None for the whole job.
        self.host_scopes: list[str | None] = []
        self.properties: list[tuple[str | None, Getter]] = []
        self.limits: list[int] = []  # one for each of the properties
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
                    self.properties.append((scope, compile_side(each.attribute)))
                    self.limits.append(int(each.value) if each.value else 1)
                elif each.operator != "distinct_hosts":
                    self._tests.append(compile_constraint(each))
                elif reads_hosts:
                    reads_hosts = False
                    if each.value not in _OFF:
                        self.host_scopes.append(scope)
        self._suited: dict[str, tuple[Node, bool]] = {}
        tasks = unpinned(group.tasks)
        self._unpinned = tasks is not None and not any(port.static for port in group.ports)
        self.amounts = charge(tasks or ())  # MHz and MB, unless the node decides them
        self.tells_nodes_apart = bool(devices) or any(UNIQUE in it for it in _sides(job, group))

    def needs_only_amounts(self, book: Book) -> bool:
        """Whether nothing but cpu, memory and disk could run short on a node that suits it."""
        if self._unpinned:
            for pool in book.ports.values() if self.ports else ():
                if pool.size - len(pool.holders) < len(self.ports):
                    return False
        return self._unpinned

    def suits(self, node: Node) -> bool:
        """Remembered for as long as the node's record is the same object."""
        known = self._suited.get(node.name)
        if known is None or known[0] is not node:
            if len(self._suited) > _NODES_REMEMBERED:
                self._suited.clear()
            known = self._suited[node.name] = node, all(test(node) for test in self._tests)
        return known[1]


def _sides(job: Job, group: Group) -> Iterator[str]:
    """All that may name a property of a node."""
    levels: list[Job | Group | Task] = [job, group, *group.tasks]
    for level in levels:
        for each in level.constraints + level.affinities:
            yield from (each.attribute, each.value)
    yield from (spread.attribute for spread in job.spreads + group.spreads)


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
