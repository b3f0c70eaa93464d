"""What is in use on one node, and the one routine that reserves more."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import repeat

from allocheck.impl.bitsets import Pool
from allocheck.impl.charges import TaskGrants, charge, unpinned
from allocheck.impl.journal import Journal
from allocheck.impl.ledger import Ledger, overcommitted
from allocheck.impl.predicates import affinity_for, eligible_instances
from allocheck.spec.model import (
    Alloc,
    Device,
    DeviceAsk,
    DeviceGrant,
    Grant,
    Group,
    HostNetwork,
    Node,
    Port,
    PortGrant,
    Resource,
    Task,
    TaskGrant,
)
from allocheck.spec.model.choices import ChoiceKind, Choose

Amounts = tuple[int, int, int]  # of cpu, memory and disk
Instances = dict[tuple[str, str], int]  # by device and instance: how many hold it
_port_grant = lru_cache(maxsize=4096)(PortGrant)  # most nodes give out the same few numbers


def free_instances(ask: DeviceAsk, device: Device, held: Instances) -> list[str]:
    return [it for it in eligible_instances(ask, device) if (device.name, it) not in held]


def models_in_order(ask: DeviceAsk, node: Node) -> Sequence[Device]:
    """The one that it likes best first."""
    return sorted(node.devices, key=partial(affinity_for, ask), reverse=True)


class NodeState:
    """A node's record, with ledgers for cpu, memory and disk, and bitsets for cores and ports."""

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
        self.devices: Instances = {}
        self.holders: dict[str, Alloc] = {}  # the allocations that hold resources here, by ID

    def ledger(self, resource: Resource) -> Ledger:
        return self.cpu if resource == "cpu" else self.memory

    def left_after(self, asked: Amounts) -> Amounts:
        """Negative where that much more would not fit."""
        cpu, memory, disk = self.cpu, self.memory, self.disk
        return (
            cpu.budget - cpu.reserved - asked[0],
            memory.budget - memory.reserved - asked[1],
            disk.budget - disk.reserved - asked[2],
        )

    def register(self, node: Node) -> None:
        """Take a new record. Of its resources, only memory can have changed."""
        self.journal.assign(self, "node", node)
        budget = overcommitted(node.memory_mb - node.reserved.memory_mb, node.overcommit)
        self.journal.assign(self.memory, "budget", budget)

    def reserve(
        self,
        group: Group,
        ports: Sequence[Port],
        choose: Choose | None,
        tasks: TaskGrants | None = None,
    ) -> Grant | str:
        """Take all that the group asks for, or say what ran short. A refusal leaves part of it
        taken: call this in a transaction, and commit only what fitted and is wanted. Placement,
        preemption trials and dry runs all come here. `tasks` saves looking up `unpinned`."""
        granted = []
        for port in ports:
            for network in self.node.networks:
                if self.offers(network, port):
                    granted.append(self._reserve_port(port, network.address, choose))
                    break
            else:
                return "ports"
        tasks = tasks or unpinned(group.tasks)
        taken = self._reserve_cores_and_devices(group.tasks, choose) if tasks is None else tasks
        if isinstance(taken, str):
            return taken
        lack = self.reserve_amounts(taken, group.disk_mb)
        return lack or Grant(taken, group.disk_mb, tuple(granted))

    def reserve_amounts(self, tasks: TaskGrants, disk_mb: int) -> str | None:
        """Take cpu, memory and disk, and say which ran short first, if any."""
        cpu, memory = charge(tasks)
        if not self.cpu.reserve(self.journal, cpu):
            return "cpu"
        if not self.memory.reserve(self.journal, memory):
            return "memory"
        return None if self.disk.reserve(self.journal, disk_mb) else "disk"

    def shortage(self, group: Group, ports: Sequence[Port]) -> str | None:
        """What `reserve` would run short of. Nothing is taken."""
        with self.journal.transaction():
            outcome = self.reserve(group, ports, None)
        return outcome if isinstance(outcome, str) else None

    def _reserve_cores_and_devices(
        self, tasks: tuple[Task, ...], choose: Choose | None
    ) -> TaskGrants | str:
        """The choice is canonical wherever it could decide the fit: among several device asks, and
        among cores of different speeds."""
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
            picked = sorted(self._take(self.cores, "core", choose) for _ in range(task.cores))
            mhz = self.mhz_of(picked) or task.cpu_mhz
            own = tuple(filter(None, given))
            grants.append(
                TaskGrant(task.name, mhz, task.memory_mb, tuple(picked), task.lifecycle, own)
            )
        return tuple(grants)

    def mhz_of(self, cores: list[int]) -> int:
        return sum(self.speeds[core] for core in cores)

    def _reserve_device(self, ask: DeviceAsk, choose: Choose | None) -> DeviceGrant | None:
        for device in models_in_order(ask, self.node):
            free = free_instances(ask, device, self.devices)
            if len(free) < ask.count:
                continue
            picked: list[str] = []
            while len(picked) < ask.count:
                picked.append(choose("device", tuple(free)) if choose else free[0])
                free.remove(picked[-1])
                self.journal.count(self.devices, (device.name, picked[-1]), 1)
            return DeviceGrant(device.name, tuple(sorted(picked)))
        return None

    def offers(self, network: HostNetwork, port: Port) -> bool:
        if network.name != port.network:
            return False
        if port.static:
            return port.ignore_collision or self.ports[network.address].is_free(port.static)
        return self.has_dynamic_port(network.address)

    def has_dynamic_port(self, address: str) -> bool:
        return self.ports[address].free != 0

    def _reserve_port(self, port: Port, address: str, choose: Choose | None) -> PortGrant:
        if not port.static:
            return _port_grant(port.label, address, self._take(self.ports[address], "port", choose))
        if choose:
            choose("port", [port.static])  # keeps step with the reference's choices
        self.ports[address].hold(self.journal, port.static)
        return PortGrant(port.label, address, port.static)

    def _take(self, pool: Pool, kind: ChoiceKind, choose: Choose | None) -> int:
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
