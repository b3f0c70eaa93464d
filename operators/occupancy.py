"""Who holds what on a large cluster, and which nodes have room for one more allocation."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from allocheck.checks.rules.allocs import grouped
from allocheck.spec.allocation.distinct import Limit, limits
from allocheck.spec.allocation.feasibility import constraints_of, resolve, unsuitable
from allocheck.spec.allocation.resources import (
    Amounts,
    charge,
    cpu_charge,
    fits,
    left_over,
    usable_cores,
)
from allocheck.spec.allocation.volumes import why_refused
from allocheck.spec.model import Alloc, Cluster, Grant, Group, Job, JobSpec, Node, TaskGrant


class Occupancy:
    """A cluster with indexes, since the spec's own lookups go through every allocation."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.holders: dict[str, list[Alloc]] = {name: [] for name in cluster.nodes}
        self.by_job: dict[str, list[Alloc]] = {job_id: [] for job_id in cluster.jobs}
        for alloc in cluster.allocs.values():
            self.by_job.setdefault(alloc.job.id, []).append(alloc)
            if alloc.holds:
                self.holders[alloc.node].append(alloc)

    @cached_property
    def left(self) -> dict[str, Amounts]:
        return {
            name: left_over(node, (each.grant for each in self.holders[name]))
            for name, node in self.cluster.nodes.items()
        }

    def sharing(self, limit: Limit, allocs: Iterable[Alloc]) -> dict[str | None, list[Alloc]]:
        """The allocations that count against a limit, by their node's value of its property."""
        counted = (it for it in allocs if limit.group in (None, it.group))
        return grouped(counted, lambda it: resolve(limit.attribute, self.cluster.nodes[it.node]))

    def why_no_volume(self, job: Job, group: Group, index: int, node: Node) -> str | None:
        if not group.volumes:
            return None
        own = {it.id: it for it in self.by_job.get(job.id, ())}
        holders = [*self.holders[node.name], *(it for it in own.values() if it.holds)]
        known = Cluster(allocs=own, csi_volumes=self.cluster.csi_volumes)
        return why_refused(known, job, group, index, node, holders)

    def with_room(
        self, job: Job, group: Group, index: int, nodes: Iterable[Node]
    ) -> Iterator[Node]:
        """The nodes that certainly can take one allocation, even counting all that is stopping."""
        siblings = [each for each in self.by_job.get(job.id, ()) if each.holds]
        sharers = {limit: self.sharing(limit, siblings) for limit in limits(job, group)}
        least = asked_of(group, None)
        for node in nodes:
            if (
                node.takes_work
                and all(map(int.__le__, least, self.left[node.name]))
                and not unsuitable(job, group, node)
                and not self.why_no_volume(job, group, index, node)
                and all(_is_below(limit, node, it) for limit, it in sharers.items())
                and fits(node, group, self.holders[node.name])
            ):
                yield node


def _is_below(limit: Limit, node: Node, sharers: dict[str | None, list[Alloc]]) -> bool:
    value = resolve(limit.attribute, node)
    return value is not None and len(sharers.get(value, [])) < limit.most


def asked_of(group: Group, node: Node | None) -> Amounts:
    """What one allocation of the group is charged. With no node, whole cores count as nothing."""
    free = sorted(usable_cores(node)) if node else []
    tasks = (
        TaskGrant(
            it.name,
            cpu_charge(it, node, free[: it.cores]) if node else it.cpu_mhz * (not it.cores),
            it.memory_mb,
            tuple(free[: it.cores]),
            it.lifecycle,
        )
        for it in group.tasks
    )
    return charge(Grant(tuple(tasks), group.disk_mb))


def demands_of(job: JobSpec, group: Group) -> object:
    """Equal for groups that the same nodes suit. Most groups of a cluster ask the same."""
    tasks = tuple((it.driver, it.devices) for it in group.tasks)
    networks = frozenset(it.network for it in group.ports)
    return job.pool, job.datacenters, constraints_of(job, group), tasks, networks
