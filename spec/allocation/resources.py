"""Resources: what a node has, what an allocation takes, and whether one more fits.

Nomad schedules by what tasks ask for, not by what they use. Cpu, memory and disk are amounts: the
sum may reach the node's capacity, which is its total less what it reserves for itself. Cores and
ports are things, and each has one holder. A task that asks for whole cores also pays their MHz.

`offer` gives what a group would be granted beside the allocations that hold something on the node,
or else the first thing that the node is short of.

>>> from allocheck.spec.reference.examples import job, node, play
>>> cluster = play(node("n1"), job("web", cores=1, ports=(Port("http", static=80),)))
>>> n1, holders = cluster.nodes["n1"], cluster.allocs_on("n1")
>>> left_over(n1, [alloc.grant for alloc in holders])
Amounts(cpu=3000, memory=900, disk=1900)
>>> offer(n1, Group("db", tasks=(Task(cores=2),)), holders).tasks[0].cores
(1, 2)
>>> offer(n1, Group("proxy", ports=(Port("http", static=80),)), holders)
'static-port'
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from allocheck.spec.allocation.devices import offer_devices
from allocheck.spec.model import (
    Alloc,
    Grant,
    Group,
    Lifecycle,
    Node,
    NodeSpec,
    Port,
    PortGrant,
    Task,
    TaskGrant,
)
from allocheck.spec.model.choices import Choose, canonical


class Amounts(NamedTuple):
    cpu: int  # MHz
    memory: int  # MB
    disk: int  # MB


# The tasks that run at the same time: before the main tasks, with them, and after them.
_PHASES: tuple[tuple[Lifecycle, ...], ...] = (
    ("prestart", "prestart-sidecar"),
    ("prestart-sidecar", "main", "poststart"),
    ("poststop",),
)


def capacity(node: NodeSpec) -> Amounts:
    """What a node has for allocations."""
    numerator, denominator = node.overcommit
    total_mhz = node.total_mhz or sum(node.core_speeds) or len(node.cores) * node.core_mhz
    return Amounts(
        (total_mhz - node.reserved.cpu_mhz) * numerator // denominator,
        (node.memory_mb - node.reserved.memory_mb) * numerator // denominator,
        node.disk_mb - node.reserved.disk_mb,
    )


def charge(grant: Grant) -> Amounts:
    """Tasks that never run together share their cpu and memory, but never their cores."""
    if len(grant.tasks) == 1:
        return Amounts(grant.tasks[0].cpu_mhz, grant.tasks[0].memory_mb, grant.disk_mb)
    cpu = memory = 0
    for phase in _PHASES:
        running = [task for task in grant.tasks if task.lifecycle in phase]
        if running:
            cpu = max(cpu, sum([task.cpu_mhz for task in running if not task.cores]))
            memory = max(memory, sum([task.memory_mb for task in running]))
    pinned_mhz = sum([task.cpu_mhz for task in grant.tasks if task.cores])
    return Amounts(cpu + pinned_mhz, memory, grant.disk_mb)


def usage(grants: Iterable[Grant]) -> Amounts:
    return Amounts(*map(sum, zip((0, 0, 0), *map(charge, grants), strict=True)))


def left_over(node: Node, grants: Iterable[Grant]) -> Amounts:
    """Negative where the grants and the node's elastic workloads do not fit together."""
    most, used, elastic = capacity(node), usage(grants), {"cpu": 0, "memory": 0}
    for workload in node.workloads.values():
        elastic[workload.resource] += workload.reserved
    return Amounts(
        most.cpu - used.cpu - elastic["cpu"],
        most.memory - used.memory - elastic["memory"],
        most.disk - used.disk,
    )


def cpu_charge(task: Task, node: NodeSpec, cores: Iterable[int]) -> int:
    """Whole cores draw their MHz from the same pool as `cpu` does."""
    if not task.cores or not node.core_speeds:
        return task.cores * node.core_mhz or task.cpu_mhz
    speeds = dict(zip(node.cores, node.core_speeds, strict=True))
    return sum(speeds.get(core, 0) for core in cores)


def usable_cores(node: NodeSpec) -> set[int]:
    return set(node.cores) - set(node.reserved.cores)


def cores_of(alloc: Alloc) -> list[int]:
    return [core for task in alloc.grant.tasks for core in task.cores]


def reserved_ports(node: NodeSpec) -> set[tuple[str, int]]:
    """A port is an address and a number. The node's own list applies to every address."""
    return {
        (network.address, number)
        for network in node.networks
        for number in (*node.reserved.ports, *network.reserved_ports)
    }


def exclusive_ports(alloc: Alloc) -> list[tuple[str, int]]:
    """Those that it may not share: all but the ones that it asked for with `ignore_collision`."""
    shared = {port.label for port in alloc.ask.ports if port.ignore_collision}
    return [(port.address, port.number) for port in alloc.grant.ports if port.label not in shared]


def offer(
    node: Node, group: Group, holders: Sequence[Alloc], choose: Choose = canonical
) -> Grant | str:
    """What the node can grant the group beside `holders`, or else what it is short of."""
    ports = _offer_ports(node, group, holders, choose)
    if isinstance(ports, str):
        return ports
    devices = offer_devices(node, group, holders, choose)
    if devices is None:
        return "devices"
    if node.core_speeds:  # then the choice of cores decides the fit
        choose = canonical
    free_cores = usable_cores(node).difference(*map(cores_of, holders))
    if sum(task.cores for task in group.tasks) > len(free_cores):
        return "cores"
    tasks = []
    for task in group.tasks:
        cores = []
        for _ in range(task.cores):
            cores.append(choose("core", sorted(free_cores)))
            free_cores.remove(cores[-1])
        tasks.append(
            TaskGrant(
                task.name,
                cpu_charge(task, node, cores),
                task.memory_mb,
                tuple(sorted(cores)),
                task.lifecycle,
                tuple(devices.pop(0) for _ in task.devices),
            )
        )
    grant = Grant(tuple(tasks), group.disk_mb, ports)
    left = left_over(node, [grant, *(holder.grant for holder in holders)])
    for dimension, amount in zip(Amounts._fields, left, strict=True):
        if amount < 0:
            return dimension
    return grant


def shortage(node: Node, group: Group, holders: Sequence[Alloc]) -> str | None:
    """The reason that a refusal gives."""
    grant = offer(node, group, holders)
    return None if isinstance(grant, Grant) else "ports" if grant.endswith("-port") else grant


def fits(node: Node, group: Group, holders: Sequence[Alloc]) -> bool:
    return isinstance(offer(node, group, holders), Grant)


def _offer_ports(
    node: NodeSpec, group: Group, holders: Sequence[Alloc], choose: Choose
) -> tuple[PortGrant, ...] | str:
    """Static ports first. Each port goes to the first address of its network that has it free."""
    if not group.ports:
        return ()
    taken = reserved_ports(node)
    taken.update((port.address, port.number) for each in holders for port in each.grant.ports)
    granted = []
    for port in sorted(group.ports, key=lambda port: not port.static):
        for network in node.networks:
            free = _free_numbers(node, port, network.address, taken)
            if network.name == port.network and any(free):
                number = choose("port", _free_numbers(node, port, network.address, taken))
                taken.add((network.address, number))
                granted.append(PortGrant(port.label, network.address, number))
                break
        else:
            return "static-port" if port.static else "dynamic-port"
    return tuple(granted)


def _free_numbers(
    node: NodeSpec, port: Port, address: str, taken: set[tuple[str, int]]
) -> Iterator[int]:
    low, high = (port.static, port.static) if port.static else node.dynamic_ports
    for number in range(low, high + 1):
        if port.ignore_collision or (address, number) not in taken:
            yield number
