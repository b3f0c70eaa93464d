"""The pace of a deployment: which of the reconciler's wishes may be granted now."""

from collections.abc import Sequence

from allocheck.spec.allocation.slots import Slot, fills_slot
from allocheck.spec.model import Alloc, Cluster, Group, Job, replace
from allocheck.spec.rollouts.limits import budget, canaries_wanted, deploys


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
