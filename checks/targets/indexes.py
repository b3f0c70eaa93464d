"""Comparing the implementation's running accounts and indexes with a rebuild from its cluster."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from allocheck.impl.alloc_table import AllocTable
from allocheck.impl.node_state import NodeState
from allocheck.impl.scheduler import Implementation
from allocheck.impl.state import State
from allocheck.spec.allocation.devices import instances_of
from allocheck.spec.allocation.resources import cores_of, reserved_ports, usable_cores, usage
from allocheck.spec.model import Alloc, Cluster, Incident
from allocheck.spec.model.events import Event
from allocheck.spec.preemption.elastic import account_of


class IndexChecked(Implementation):
    """Reports an index that has drifted as an incident, before any placement shows it."""

    def apply(self, event: Event) -> Cluster:
        cluster = super().apply(event)
        for name, kept, rebuilt in _comparisons(self.state, cluster):
            if kept != rebuilt:
                incident = Incident("stale-index", name, f"it is {kept}; rebuilt, {rebuilt}")
                return replace(cluster, incidents=(*cluster.incidents, incident))
        return cluster


def _comparisons(state: State, cluster: Cluster) -> Iterator[tuple[str, object, object]]:
    for host in state.nodes.values():
        yield from _of_a_node(host, cluster)
    for job_id, job_state in state.jobs.items():
        allocs = cluster.allocs_of(job_id)
        for name, kept, counted in (
            ("held", job_state.held, [each for each in allocs if each.holds]),
            ("live", job_state.live, [each for each in allocs if each.live]),
        ):
            keys = [(scope, each.node) for each in counted for scope in (None, each.group)]
            yield name, kept, dict(Counter(keys))
        by_status = Counter((it.job.created, it.group, it.client) for it in allocs)
        yield "summary", job_state.summary, dict(by_status)
        yield from _of_a_table(job_state.allocs, allocs)
    timers = {key: each.follow_up_at_s for key, each in cluster.allocs.items()}
    yield "timers", state.timers, {key: at_s for key, at_s in timers.items() if at_s is not None}
    unreachable = {name for name, node in cluster.nodes.items() if node.status != "ready"}
    yield "unreachable", state.unreachable, unreachable
    if not state.journal.depth:  # else the model checker means to go back
        yield "journal", state.journal.undo, []


def _of_a_table(table: AllocTable, allocs: list[Alloc]) -> Iterator[tuple[str, object, object]]:
    yield "allocs", list(table.values()), allocs
    for field, index in vars(table).items():
        if not field.startswith("_"):
            rebuilt: dict[object, int] = {}
            for row, alloc in enumerate(allocs):
                value = getattr(alloc.job if field == "version" else alloc, field)
                rebuilt[value] = rebuilt.get(value, 0) | 1 << row
            yield field, {value: rows for value, rows in index.items() if rows}, rebuilt


def _of_a_node(host: NodeState, cluster: Cluster) -> Iterator[tuple[str, object, object]]:
    node = host.node
    holders = [alloc for alloc in cluster.allocs_on(node.name) if alloc.holds]
    yield "holders", host.holders, {alloc.id: alloc for alloc in holders}
    yield "cpu", host.cpu.account(), account_of(cluster, node, "cpu")
    yield "memory", host.memory.account(), account_of(cluster, node, "memory")
    yield "disk", host.disk.reserved, usage(alloc.grant for alloc in holders).disk
    cores = Counter(core for alloc in holders for core in cores_of(alloc))
    yield "cores", host.cores.holders, dict(cores)
    yield "cores", set(host.cores.free_numbers()), usable_cores(node) - cores.keys()
    devices = Counter(instance for alloc in holders for instance in instances_of(alloc))
    yield "devices", host.devices, dict(devices)
    low, high = node.dynamic_ports
    for address, pool in host.ports.items():
        held = [it.number for each in holders for it in each.grant.ports if it.address == address]
        barred = {number for each, number in reserved_ports(node) if each == address}
        taken = sum(1 << (number - low) for number in barred.union(held) if low <= number <= high)
        yield "ports", pool.holders, dict(Counter(held))
        yield "ports", hex(pool.free ^ ((1 << (high - low + 1)) - 1)), hex(taken)
