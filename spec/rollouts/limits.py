"""The limits of a rolling update.

Replacing every allocation at once would take the service down, and a broken version would keep it
down. With `max_parallel` above 0, a group's update is a **deployment**: only that many new
allocations may await their verdict at a time, and one that is unhealthy halts the update.

>>> from allocheck.spec.reference.examples import ev, job, listing, node, play
>>> from allocheck.spec.model import Update
>>> healthy = ev.ReportHealth(("web.app[0]", "web.app[1]"))
>>> first = play(node("n1"), job("web", count=2, update=Update(max_parallel=1)), healthy)
>>> print(listing(play(ev.UpdateTask("web", "app", config="v2"), start=first)))
web.app[0]@n1 stop running
web.app[1]@n1 run running
web.app[0]@n1 run pending

Only destructive updates wait for their turn. Updates in place do not, nor do allocations for empty
slots; but those await a verdict too, and so leave less of `max_parallel` for the updates.
"""

from collections.abc import Sequence

from allocheck.spec.model import Alloc, Cluster, Deployment, Group, Job, Rollout


def deploys(cluster: Cluster, job: Job, group: Group) -> bool:
    """Whether the group's versions roll out as deployments. Batch jobs have none."""
    kinds = ("service", "system") if cluster.release.system_deployments else ("service",)
    return group.update.max_parallel > 0 and group.count > 0 and job.type in kinds


def canaries_wanted(job: Job, group: Group, replacing: int, rollout: Rollout | None) -> int:
    """Only a destructive change needs canaries, and they are counted once for a deployment.
    `replacing` is how many allocations the change replaces, of which a system job takes a share.
    """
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
