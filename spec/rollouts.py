"""The pace of a deployment: which of the reconciler's wishes may be granted now."""

from collections.abc import Sequence

from allocheck.spec.cluster import Alloc, Cluster, Deployment, Rollout
from allocheck.spec.jobs import Group, Job
from allocheck.spec.reconciler import Slot, fills_slot
from allocheck.spec.records import replace


def deploys(cluster: Cluster, job: Job, group: Group) -> bool:
    kinds = ("service", "system") if cluster.release.system_deployments else ("service",)
    return group.update.max_parallel > 0 and group.count > 0 and job.type in kinds


def canaries_wanted(job: Job, group: Group, replacing: int, rollout: Rollout | None) -> int:
    """Only a destructive change needs canaries. They are counted once."""
    if rollout and (rollout.canaries or rollout.promoted):
        return rollout.canaries
    if job.per_node:
        return min(group.update.max_parallel, -(-group.update.canary * replacing // 100))
    return group.update.canary if replacing else 0


def budget(group: Group, deployment: Deployment | None, allocs: Sequence[Alloc]) -> int:
    """How many more may be replaced. Each member takes a share until it is healthy."""
    members = [it for it in allocs if deployment and it.deployment == deployment.id]
    members = [it for it in members if it.live or (it.desired, it.client) == ("run", "failed")]
    if any(each.healthy is False for each in members):
        return 0
    return max(0, group.update.max_parallel - sum(not each.healthy for each in members))


def paced(
    cluster: Cluster,
    job: Job,
    group: Group,
    allocs: Sequence[Alloc],
    replacing: list[Slot],
    new: list[Slot],
) -> tuple[list[Slot], list[Slot]]:
    """`allocs` are the group's, less those that this plan stops."""
    deployment = cluster.deployment_of(job.id)
    rollout = deployment.groups.get(group.name) if deployment else None
    halted, rolling = deployment and deployment.status != "running", deploys(cluster, job, group)
    wanted = canaries_wanted(job, group, len(replacing), rollout) if rolling else 0
    canarying = wanted > 0 and not (rollout and rollout.promoted)
    canaries = [it for it in allocs if it.canary and it.job.version == job.version]
    canaries = [it for it in canaries if (it.live if job.per_node else fills_slot(it, job))]
    short = 0 if halted else max(0, wanted - len(canaries))

    if job.per_node:  # a system canary takes its predecessor's place, and no node waits for it
        if canarying:
            return [replace(slot, canary=True) for slot in replacing[:short]], new
        allowed = budget(group, deployment, allocs) if rolling else len(replacing)
        return replacing[: 0 if halted else allowed], new
    if not halted and not canarying:
        allowed = budget(group, deployment, allocs) - len(new) if rolling else len(replacing)
        return replacing[: max(0, allowed)], new

    # Nothing is updated or added, but what fails or leaves is replaced, by its own version.
    new = [
        replace(slot, group=slot.previous.ask, older=slot.previous.job)
        if canarying and slot.previous.job.version != job.version
        else slot
        for slot in new
        if slot.previous
    ]
    if canarying:
        names = dict.fromkeys([*(slot.index for slot in replacing), *range(wanted + len(canaries))])
        free = [index for index in names if all(index != each.index for each in canaries)]
        new += [Slot(group, index, canary=True) for index in free[:short]]
    return [], new
