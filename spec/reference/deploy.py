"""Beginning a deployment, and making a plan's allocations its members.

A deployment begins with the first plan that has something to place or update for a version, even
the job's first version. All that is placed or updated for that version while it is active joins it.

>>> from allocheck.spec.reference.examples import job, node, play
>>> from allocheck.spec.model import Update
>>> cluster = play(node("n1"), job("web", count=2, update=Update(max_parallel=1)))
>>> rollout = cluster.deployment_of("web").groups["app"]
>>> rollout.wanted, rollout.placed, rollout.healthy
(2, 2, 0)
"""

from collections.abc import Mapping
from typing import NamedTuple

from allocheck.spec.model import Cluster, Deployment, Job, Rollout, replace
from allocheck.spec.reference.plan import Plan
from allocheck.spec.rollouts.limits import canaries_wanted, deploys


class Work(NamedTuple):
    """What the reconciler wanted for a group, before any pacing."""

    replacing: int
    in_place: int
    new: int


def enrolled(snapshot: Cluster, job: Job, work: Mapping[str, Work], plan: Plan) -> Plan:
    deployment = snapshot.deployment_of(job.id)
    if deployment is None or deployment.active:
        deployment = _with_rollouts(snapshot, job, work, plan, deployment)
    joined = deployment.id if deployment and deployment.active else None
    for alloc in plan.allocs.values():
        old = snapshot.allocs.get(alloc.id)
        is_fresh = old is None or old.job.version != alloc.job.version
        if is_fresh and alloc.job.version == job.version and alloc.deployment != joined:
            canary = alloc.canary and old is None
            plan = plan.having(replace(alloc, deployment=joined, healthy=None, canary=canary))
    return replace(plan, deployment=deployment)


def _with_rollouts(
    snapshot: Cluster, job: Job, work: Mapping[str, Work], plan: Plan, deployment: Deployment | None
) -> Deployment | None:
    """A version deploys when it first has something to place or update."""
    rollouts = dict(deployment.groups) if deployment else {}
    for group in (each for each in job.groups if deploys(snapshot, job, each)):
        wishes, rollout = work[group.name], rollouts.get(group.name)
        has_run = snapshot.stable.get(job.id) == job or any(
            (alloc.group, alloc.job.version) == (group.name, job.version)
            for alloc in snapshot.allocs.values()
        )
        if rollout is None and not (
            wishes.replacing or wishes.in_place or (wishes.new and not has_run)
        ):
            continue
        canaries = canaries_wanted(job, group, wishes.replacing, rollout)
        rollout = replace(rollout or Rollout(sum(wishes)), canaries=canaries)
        if job.per_node:  # it is wanted wherever it has found room
            allocs = plan.allocs_of_job(snapshot)
            rollout = replace(
                rollout, wanted=sum(it.live and it.group == group.name for it in allocs)
            )
        rollouts[group.name] = rollout
    if deployment or not rollouts:
        return deployment and replace(deployment, groups=rollouts)
    return Deployment(f"{job.id}#{snapshot.commits + 1}", job.id, job.version, rollouts)
