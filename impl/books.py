"""A node's running accounts, and the one routine that reserves from them."""

from collections.abc import Sequence

from allocheck.impl.bitsets import Pool
from allocheck.impl.charges import charge, price
from allocheck.impl.journal import Journal
from allocheck.impl.ledger import Ledger, overcommitted
from allocheck.spec.choices import Choose
from allocheck.spec.cluster import Alloc, Grant, PortGrant, TaskGrant
from allocheck.spec.jobs import Group, Port
from allocheck.spec.nodes import Node, Resource


class Book:
    __slots__ = ("cores", "cpu", "disk", "holders", "journal", "memory", "node", "ports")

    def __init__(self, journal: Journal, node: Node) -> None:
        self.journal = journal
        self.node = node
        kept, ratio = node.reserved, node.overcommit
        self.cpu = Ledger(overcommitted(node.core_mhz * len(node.cores) - kept.cpu_mhz, ratio))
        self.memory = Ledger(overcommitted(node.memory_mb - kept.memory_mb, ratio))
        self.disk = Ledger(node.disk_mb - kept.disk_mb)
        low, high = min(node.cores), max(node.cores)
        gaps = set(range(low, high)).difference(node.cores)
        self.cores = Pool(low, high, gaps.union(kept.cores))
        barred: dict[str, list[int]] = {}
        for network in node.networks:
            barred.setdefault(network.address, list(kept.ports)).extend(network.reserved_ports)
        self.ports = {address: Pool(*node.dynamic_ports, each) for address, each in barred.items()}
        self.holders: dict[str, Alloc] = {}

    def ledger(self, resource: Resource) -> Ledger:
        return self.cpu if resource == "cpu" else self.memory

    def reserve(self, group: Group, ports: Sequence[Port], choose: Choose | None) -> Grant | None:
        """Speculative reserve: take all that the group asks for, and say whether that fitted.
        Call it inside a transaction, and commit only what fitted and is wanted. Placement, the
        in-place check, preemption trials and dry runs all come here."""
        journal = self.journal
        core_mhz = self.node.core_mhz
        cpu, memory, cores = price(group.tasks, core_mhz)
        if not (
            self.memory.reserve(journal, memory)
            and self.cpu.reserve(journal, cpu)
            and self.disk.reserve(journal, group.disk_mb)
            and cores <= self.cores.free.bit_count()
        ):
            return None
        granted = []
        for port in ports:
            grant = self._reserve_port(port, choose)
            if grant is None:
                return None
            granted.append(grant)
        tasks = []
        for task in group.tasks:
            picked = [self._take(self.cores, choose, is_port=False) for _ in range(task.cores)]
            mhz = task.cores * core_mhz or task.cpu_mhz
            picked.sort()
            tasks.append(TaskGrant(task.name, mhz, task.memory_mb, tuple(picked), task.lifecycle))
        return Grant(tuple(tasks), group.disk_mb, tuple(granted))

    def trial(self, group: Group, ports: Sequence[Port]) -> bool:
        with self.journal.transaction():
            return self.reserve(group, ports, None) is not None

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
        free = pool.free_numbers()
        number = choose("port" if is_port else "core", free) if choose else next(free)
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
        journal.put(self.holders, alloc.id, alloc)

    def release(self, alloc: Alloc) -> None:
        journal, grant = self.journal, alloc.grant
        journal.drop(self.holders, alloc.id)
        for port in grant.ports:
            self.ports[port.address].release(journal, port.number)
        for task in grant.tasks:
            for core in task.cores:
                self.cores.release(journal, core)
        cpu, memory = charge(grant.tasks)
        self.memory.release(journal, memory)
        self.cpu.release(journal, cpu)
        self.disk.release(journal, grant.disk_mb)
