"""A node's running accounts, and the one routine that reserves from them."""

from collections.abc import Sequence
from itertools import repeat

from allocheck.impl.bitsets import Pool
from allocheck.impl.charges import charge, unpinned
from allocheck.impl.journal import Journal
from allocheck.impl.ledger import Ledger, overcommitted
from allocheck.impl.predicates import eligible_instances
from allocheck.spec.model import (
    Alloc,
    DeviceAsk,
    DeviceGrant,
    Grant,
    Group,
    Node,
    Port,
    PortGrant,
    Resource,
    Task,
    TaskGrant,
    replace,
)
from allocheck.spec.model.choices import ChoiceKind, Choose


class Book:
    __slots__ = (
        "cores",
        "cpu",
        "devices",
        "disk",
        "holders",
        "journal",
        "memory",
        "node",
        "ports",
        "speeds",
    )

    def __init__(self, journal: Journal, node: Node) -> None:
        self.journal = journal
        self.node = node
        kept, ratio = node.reserved, node.overcommit
        self.speeds = dict(zip(node.cores, node.core_speeds or repeat(node.core_mhz), strict=False))
        total_mhz = node.total_mhz or sum(self.speeds.values())
        self.cpu = Ledger(overcommitted(total_mhz - kept.cpu_mhz, ratio))
        self.memory = Ledger(overcommitted(node.memory_mb - kept.memory_mb, ratio))
        self.disk = Ledger(node.disk_mb - kept.disk_mb)
        low, high = min(node.cores, default=0), max(node.cores, default=-1)
        gaps = set(range(low, high)).difference(node.cores)
        self.cores = Pool(low, high, gaps.union(kept.cores))
        barred: dict[str, list[int]] = {}
        for network in node.networks:
            barred.setdefault(network.address, list(kept.ports)).extend(network.reserved_ports)
        self.ports = {address: Pool(*node.dynamic_ports, each) for address, each in barred.items()}
        self.devices: dict[tuple[str, str], int] = {}  # how many hold each instance
        self.holders: dict[str, Alloc] = {}

    def ledger(self, resource: Resource) -> Ledger:
        return self.cpu if resource == "cpu" else self.memory

    def register(self, node: Node) -> None:
        """Take a new record. Of its resources, only memory can have changed."""
        self.journal.assign(self, "node", node)
        budget = overcommitted(node.memory_mb - node.reserved.memory_mb, node.overcommit)
        self.journal.assign(self.memory, "budget", budget)

    def reserve(
        self, group: Group, ports: Sequence[Port], choose: Choose | None, kept: Grant | None = None
    ) -> Grant | str:
        """Speculative reserve: take all that the group asks for, or say what ran short. Call it
        inside a transaction, and commit only what fitted and is wanted. Placement, the in-place
        check (whose cores and devices are `kept`), preemption trials and dry runs all come here."""
        journal, granted = self.journal, []
        for port in ports:
            grant = self._reserve_port(port, choose)
            if grant is None:
                return "ports"
            granted.append(grant)
        if kept:
            phases = {task.name: task.lifecycle for task in group.tasks}
            tasks = tuple(replace(task, lifecycle=phases[task.name]) for task in kept.tasks)
        elif isinstance(taken := self._reserve_units(group.tasks, choose), str):
            return taken
        else:
            tasks = taken
        cpu, memory = charge(tasks)
        if not self.cpu.reserve(journal, cpu):
            return "cpu"
        if not self.memory.reserve(journal, memory):
            return "memory"
        if not self.disk.reserve(journal, group.disk_mb):
            return "disk"
        return Grant(tasks, group.disk_mb, tuple(granted))

    def shortage(self, group: Group, ports: Sequence[Port]) -> str | None:
        with self.journal.transaction():
            outcome = self.reserve(group, ports, None)
        return outcome if isinstance(outcome, str) else None

    def _reserve_units(
        self, tasks: tuple[Task, ...], choose: Choose | None
    ) -> tuple[TaskGrant, ...] | str:
        """Devices and cores."""
        if (plain := unpinned(tasks)) is not None:
            return plain
        asks = sum(len(task.devices) for task in tasks)
        devices = [
            tuple(self._reserve_device(ask, choose if asks == 1 else None) for ask in task.devices)
            for task in tasks
        ]
        if not all(map(all, devices)):
            return "devices"
        if sum(task.cores for task in tasks) > self.cores.free.bit_count():
            return "cores"
        choose, grants = None if self.node.core_speeds else choose, []
        for task, given in zip(tasks, devices, strict=True):
            picked = sorted(
                self._take(self.cores, choose, is_port=False) for _ in range(task.cores)
            )
            mhz = sum(self.speeds[core] for core in picked) or task.cpu_mhz
            own = tuple(filter(None, given))
            grants.append(
                TaskGrant(task.name, mhz, task.memory_mb, tuple(picked), task.lifecycle, own)
            )
        return tuple(grants)

    def _reserve_device(self, ask: DeviceAsk, choose: Choose | None) -> DeviceGrant | None:
        for device in self.node.devices:
            held = self.devices
            free = [it for it in eligible_instances(ask, device) if (device.name, it) not in held]
            if len(free) < ask.count:
                continue
            picked: list[str] = []
            while len(picked) < ask.count:
                picked.append(choose("device", tuple(free)) if choose else free[0])
                free.remove(picked[-1])
                self.journal.count(held, (device.name, picked[-1]), 1)
            return DeviceGrant(device.name, tuple(sorted(picked)))
        return None

    def _reserve_port(self, port: Port, choose: Choose | None) -> PortGrant | None:
        for network in self.node.networks:
            if network.name != port.network:
                continue
            pool = self.ports[network.address]
            if not port.static:
                if pool.free:
                    number = self._take(pool, choose, is_port=True)
                    return PortGrant(port.label, network.address, number)
            elif port.ignore_collision or pool.is_free(port.static):
                if choose:
                    choose("port", [port.static])  # keeps step with the reference's choices
                pool.hold(self.journal, port.static)
                return PortGrant(port.label, network.address, port.static)
        return None

    def _take(self, pool: Pool, choose: Choose | None, *, is_port: bool) -> int:
        kind: ChoiceKind = "port" if is_port else "core"
        number = choose(kind, pool.free_numbers()) if choose else pool.lowest_free()
        pool.hold(self.journal, number)
        return number

    def hold(self, alloc: Alloc) -> None:
        """Account for a grant that was made earlier, whether or not it fits now."""
        journal, grant = self.journal, alloc.grant
        self.disk.reserve(journal, grant.disk_mb)
        cpu, memory = charge(grant.tasks)
        self.cpu.reserve(journal, cpu)
        self.memory.reserve(journal, memory)
        for task in grant.tasks:
            for core in task.cores:
                self.cores.hold(journal, core)
        for port in grant.ports:
            self.ports[port.address].hold(journal, port.number)
        self._count_devices(grant, 1)
        journal.put(self.holders, alloc.id, alloc)

    def release(self, alloc: Alloc) -> None:
        journal, grant = self.journal, alloc.grant
        journal.drop(self.holders, alloc.id)
        for port in grant.ports:
            self.ports[port.address].release(journal, port.number)
        for task in grant.tasks:
            for core in task.cores:
                self.cores.release(journal, core)
        self._count_devices(grant, -1)
        cpu, memory = charge(grant.tasks)
        self.memory.release(journal, memory)
        self.cpu.release(journal, cpu)
        self.disk.release(journal, grant.disk_mb)

    def _count_devices(self, grant: Grant, change: int) -> None:
        for task in grant.tasks:
            for each in task.devices:
                for instance in each.instances:
                    self.journal.count(self.devices, (each.device, instance), change)
