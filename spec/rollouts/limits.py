"""Limits."""

from collections.abc import Sequence

from allocheck.spec.model import Alloc, Cluster, Deployment, Group, Job, Rollout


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
