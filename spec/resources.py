"""Cpu, memory, disk, cores and ports: what a node has, and what an allocation takes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from allocheck.spec.choices import Choose, canonical
from allocheck.spec.cluster import Alloc, Grant, PortGrant, TaskGrant
from allocheck.spec.jobs import Group, Port, Task
from allocheck.spec.nodes import NodeSpec


class Amounts(NamedTuple):
    cpu: int  # MHz
    memory: int  # MB
    disk: int  # MB


def capacity(node: NodeSpec) -> Amounts:
    return Amounts(
        len(node.cores) * node.core_mhz - node.reserved.cpu_mhz,
        node.memory_mb - node.reserved.memory_mb,
        node.disk_mb - node.reserved.disk_mb,
    )


def usage(grants: Iterable[Grant]) -> Amounts:
    cpu = memory = disk = 0
    for grant in grants:
        disk += grant.disk_mb
        for task in grant.tasks:
            cpu += task.cpu_mhz
            memory += task.memory_mb
    return Amounts(cpu, memory, disk)


def cpu_charge(task: Task, node: NodeSpec) -> int:
    """Whole cores draw their MHz from the same pool as `cpu` does."""
    return task.cores * node.core_mhz if task.cores else task.cpu_mhz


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
    shared = {port.label for port in alloc.ask.ports if port.ignore_collision}
    return [(port.address, port.number) for port in alloc.grant.ports if port.label not in shared]


def offer(
    node: NodeSpec, group: Group, holders: Sequence[Alloc], choose: Choose = canonical
) -> Grant | str:
    """What the node can grant the group beside `holders`, or else what it is short of."""
    ports = _offer_ports(node, group, holders, choose)
    if isinstance(ports, str):
        return ports
    free_cores = usable_cores(node).difference(*map(cores_of, holders))
    if sum(task.cores for task in group.tasks) > len(free_cores):
        return "cores"
    tasks = []
    for task in group.tasks:
        cores = []
        for _ in range(task.cores):
            cores.append(choose("core", sorted(free_cores)))
            free_cores.remove(cores[-1])
        cpu_mhz = cpu_charge(task, node)
        tasks.append(TaskGrant(task.name, cpu_mhz, task.memory_mb, tuple(sorted(cores))))
    grant = Grant(tuple(tasks), group.disk_mb, ports)
    used = usage([grant, *(holder.grant for holder in holders)])
    for dimension, amount, most in zip(Amounts._fields, used, capacity(node), strict=True):
        if amount > most:
            return dimension
    return grant


def fits(node: NodeSpec, group: Group, holders: Sequence[Alloc]) -> bool:
    return isinstance(offer(node, group, holders), Grant)


def _offer_ports(
    node: NodeSpec, group: Group, holders: Sequence[Alloc], choose: Choose
) -> tuple[PortGrant, ...] | str:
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
