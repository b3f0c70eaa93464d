"""Joining the records of one moment into a `Cluster`.

Much of the spec's state is on no single record. Whether a job is blocked is in its evaluations,
whether a canary was promoted is in its deployment, and whether an allocation was replaced is on
its successor. The driver and the readers of operators' clusters all come here for that.
"""

from collections.abc import Iterable, Mapping, Sequence

from allocheck.nomad.records.base import Clock
from allocheck.nomad.records.evaluations import Evaluation, is_blocked
from allocheck.nomad.records.status import Deployment, read_deployment
from allocheck.spec.model import Alloc, Cluster, replace


def assemble(
    cluster: Cluster,
    deployments: Iterable[Deployment],
    evaluations: Mapping[str, Sequence[Evaluation]],
    clock: Clock = round,
    base: str = "default",
) -> Cluster:
    """Completes a cluster whose nodes, jobs and allocations were each read from its own record.
    `evaluations` is by job."""
    current = {
        record.id: read_deployment(record, job.id, clock)
        for record in sorted(deployments, key=lambda it: it.create_index)
        # Older releases keep the deployments of a purged job.
        if (job := cluster.jobs.get(record.job(base))) and job.created == record.job_create_index
    }
    blocked = frozenset(job_id for job_id, own in evaluations.items() if is_blocked(own))
    cluster = replace(cluster, deployments=current, blocked=blocked)
    replaced = {alloc.previous for alloc in cluster.allocs.values()}
    allocs = {key: _joined(cluster, it, key in replaced) for key, it in cluster.allocs.items()}
    return replace(cluster, allocs=allocs)


def _joined(cluster: Cluster, alloc: Alloc, is_replaced: bool) -> Alloc:
    """The allocation, with what its deployment and its successor say of it."""
    # A promotion clears the flag only on the canaries that are live and healthy.
    deployment = cluster.deployments.get(alloc.deployment or "") if alloc.canary else None
    if deployment and (rollout := deployment.groups.get(alloc.group)) and rollout.promoted:
        alloc = replace(alloc, canary=False)
    # A halted deployment may reschedule a failed one in place of a lost one, with no stop. It
    # does that only to one that is due, so one that still waits for a timer keeps its slot.
    is_left = (alloc.client, alloc.desired) == ("failed", "run") and not alloc.job.per_node
    is_due = alloc.follow_up_at_s is None or alloc.forced
    if is_replaced and ((is_left and is_due) or alloc.client == "unknown"):
        return replace(alloc, superseded=True)
    # Older releases replace migrated batch work only until its client says that it has ended.
    ended = (alloc.job.type, alloc.desired, alloc.client) == ("batch", "stop", "complete")
    was_migrating = ended and alloc.migration != "none" and not is_replaced
    if was_migrating and not cluster.release.retires_drained_batch:
        return replace(alloc, migration="retire")
    return alloc
