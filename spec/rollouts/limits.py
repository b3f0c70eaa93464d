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

Clients older than 1.11.0 report no health for a system job, so its deployment could never succeed.
While the job covers such a client, none begins.
"""

from collections.abc import Sequence

from allocheck.spec.allocation.feasibility import covers
from allocheck.spec.allocation.versions import version_matches
from allocheck.spec.model import Alloc, Cluster, Deployment, Group, Job, Node, Rollout


def deploys(cluster: Cluster, job: Job, group: Group) -> bool:
    """Whether the group's versions roll out as deployments. Batch jobs have none."""
    kinds = ("service", "system") if cluster.release.system_deployments else ("service",)
    if not (group.update.max_parallel and group.count and job.type in kinds):
        return False
    return not (job.per_node and old_clients(cluster, job) and not cluster.deployment_of(job.id))


def is_old_client(node: Node) -> bool:
    return version_matches(node.attributes.get("nomad.version", ""), "< 1.11.0", semver=True)


def old_clients(cluster: Cluster, job: Job) -> list[Node]:
    nodes = cluster.nodes.values()
    return [it for it in nodes if it.takes_work and covers(job, it) and is_old_client(it)]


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
