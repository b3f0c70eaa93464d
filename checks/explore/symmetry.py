"""Symmetry reduction: when two clusters are the same state.

Commit numbers, IDs and absolute times never matter. With reduction, nor do the names of nodes,
or allocations that have ended and that no scheduler will look at again. This is sound because
the search takes every node that fits, whatever its score, and a profile treats nodes alike.
"""

from collections.abc import Hashable, Mapping

from allocheck.spec.allocation.slots import fills_slot
from allocheck.spec.model import Alloc, Cluster, Job, Node, replace

_MOST_RECORDS = 10_000


class Keys:
    """Gives a cluster a key, which is equal for clusters that are the same state."""

    def __init__(self, *, reduced: bool = True) -> None:
        self._reduced = reduced
        self._numbers: dict[Hashable, int] = {}  # parts recur, so a key holds only their numbers
        # By the identity of a job or node, which is kept so that no other can take that.
        self._records: dict[int, tuple[object, int]] = {}

    def of(self, cluster: Cluster, planned: Mapping[str, list[Alloc]] = {}) -> Hashable:
        """`planned` gives, by ID, what plans in flight would make of an allocation."""
        relevant = _relevant(cluster) if self._reduced else list(cluster.allocs.values())
        on_node: dict[str, list[int]] = {name: [] for name in cluster.nodes}
        for alloc in relevant:
            plans = frozenset(self._alloc(cluster, each) for each in planned.get(alloc.id, ()))
            on_node[alloc.node].append(self._number((self._alloc(cluster, alloc), plans)))
        for each in (it for key in planned.keys() - cluster.allocs.keys() for it in planned[key]):
            on_node[each.node].append(self._number(("planned", self._alloc(cluster, each))))
        nodes = [
            self._number((self._of_record(node), *sorted(on_node[name])))
            for name, node in cluster.nodes.items()
        ]
        jobs = sorted(
            self._number((self._of_record(job), job.stopped, self._rollout(cluster, job)))
            for job in cluster.jobs.values()
        )
        rest = cluster.preemption, cluster.blocked, frozenset(cluster.queue), *jobs
        return self._number(rest), *(sorted(nodes) if self._reduced else nodes)

    def _number(self, part: Hashable) -> int:
        return self._numbers.setdefault(part, len(self._numbers))

    def _of_record(self, record: Job | Node) -> int:
        """States share most of their jobs and nodes, and hashing one again would be slow."""
        if (known := self._records.get(id(record))) is None:
            if len(self._records) > _MOST_RECORDS:
                self._records.clear()
            part = record.spec if isinstance(record, Job) else _without_name(record)
            known = self._records[id(record)] = record, self._number(part)
        return known[1]

    def _rollout(self, cluster: Cluster, job: Job) -> Hashable:
        """No profile lets time pass during a deployment, so its deadlines are left out."""
        deployment, stable = cluster.deployment_of(job.id), cluster.stable.get(job.id)
        groups = deployment.groups.items() if deployment else ()
        rollouts = frozenset((name, replace(it, deadline_at_s=None)) for name, it in groups)
        status = deployment and deployment.status
        return status, rollouts, stable and self._of_record(stable), stable == job

    def _alloc(self, cluster: Cluster, alloc: Alloc) -> int:
        job, now_s = cluster.jobs.get(alloc.job.id), cluster.now_s
        times = (alloc.failed_at_s, alloc.follow_up_at_s, *(it.at_s for it in alloc.attempts))
        grant = alloc.grant if alloc.holds else replace(alloc.grant, tasks=(), ports=())
        return self._number(
            (
                self._of_record(alloc.job),
                job is not None and job.version == alloc.job.version,
                alloc.group,
                alloc.index,
                grant,
                alloc.desired,
                alloc.client,
                (alloc.forced, alloc.canary, alloc.healthy, alloc.migration),
                alloc.deployment and _is_member(cluster, alloc),
                tuple(None if at_s is None else at_s - now_s for at_s in times),
                tuple(it.delay_s for it in alloc.attempts),
                alloc.job.type == "sysbatch" and _is_latest(cluster, alloc),
            )
        )


def _relevant(cluster: Cluster) -> list[Alloc]:
    return [
        alloc
        for alloc in cluster.allocs.values()
        if alloc.holds
        or alloc.follow_up_at_s is not None
        or _is_member(cluster, alloc)
        or (alloc.job.type == "sysbatch" and _is_latest(cluster, alloc))
        or (not alloc.job.per_node and fills_slot(alloc, cluster.jobs.get(alloc.job.id, alloc.job)))
    ]


def _without_name(node: Node) -> Hashable:
    values = (it for name, it in vars(node).items() if name != "name")
    return tuple(frozenset(it.items()) if isinstance(it, dict) else it for it in values)


def _is_member(cluster: Cluster, alloc: Alloc) -> bool:
    deployment = cluster.deployment_of(alloc.job.id) if alloc.deployment else None
    return deployment is not None and deployment.id == alloc.deployment


def _is_latest(cluster: Cluster, alloc: Alloc) -> bool:
    namesakes = [each.id for each in cluster.allocs.values() if each.address == alloc.address]
    return namesakes[-1:] == [alloc.id]
