"""The life of a deployment: its counters, and when it fails, is promoted and succeeds.

A deployment succeeds when its canaries are promoted and every group has as many healthy members as
it wanted. That version is then the job's **stable** one. It fails when a group goes for
`progress_deadline_s` with no new healthy member, or has an unhealthy member that cannot be
rescheduled. A failure stops the canaries, and leaves all else as it is. With `auto_revert`, it also
submits the stable version again, as a new one:

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> web = job("web", update=Update(max_parallel=1, auto_revert=True))
>>> first = play(node("n1"), web, ev.ReportHealth(("web.app[0]",)))
>>> v2 = ev.UpdateTask("web", "app", config="broken")
>>> cluster = play(v2, ev.ReportHealth(("web.app[0]",), healthy=False), start=first)
>>> [deployment.status for deployment in cluster.deployments.values()]
['successful', 'failed', 'running']
>>> cluster.jobs["web"].spec == web.job
True
"""

from allocheck.spec.model import Alloc, Cluster, Deployment, Job, Rollout, Update, replace
from allocheck.spec.rescheduling.backoff import has_attempts_left


def members(cluster: Cluster, deployment: Deployment, group: str) -> list[Alloc]:
    return [
        alloc
        for alloc in cluster.allocs.values()
        if alloc.deployment == deployment.id and alloc.group == group
    ]


def policy(job: Job, group: str) -> Update:
    found = job.group(group)
    return found.update if found else Update()


def counted(rollout: Rollout, allocs: list[Alloc]) -> Rollout:
    """A member counts for good, even once it has ended."""
    verdicts = [alloc.healthy for alloc in allocs]
    return replace(
        rollout, placed=len(allocs), healthy=verdicts.count(True), unhealthy=verdicts.count(False)
    )


def extended(rollout: Rollout, update: Update, now_s: int) -> Rollout:
    """The first placement, each healthy member, a promotion and a resumption buy more time."""
    if not update.progress_deadline_s or not rollout.placed:
        return rollout
    return replace(rollout, deadline_at_s=now_s + update.progress_deadline_s)


def overdue(deployment: Deployment, now_s: int) -> list[str]:
    """The groups that have missed their deadline. No time runs during a pause, or for canaries
    that only await their promotion."""
    return [
        name
        for name, it in deployment.groups.items()
        if deployment.status == "running"
        and it.deadline_at_s is not None
        and it.deadline_at_s <= now_s
        and it.healthy < (it.canaries if it.canarying else it.wanted)
    ]


def hopeless(cluster: Cluster, deployment: Deployment) -> list[str]:
    """The groups with an unhealthy member that nothing will make good."""
    job = cluster.jobs[deployment.job]

    def is_final(alloc: Alloc) -> bool:
        if not policy(job, alloc.group).progress_deadline_s:
            return True
        has_attempts = has_attempts_left(alloc.ask.reschedule, alloc.attempts, cluster.now_s)
        return cluster.release.deployments_fail_early and not has_attempts

    return [
        name
        for name in deployment.groups
        if any(it.healthy is False and is_final(it) for it in members(cluster, deployment, name))
    ]


def promotable(cluster: Cluster, deployment: Deployment) -> bool:
    """Whether it has canaries, and enough of them are live and healthy."""
    waiting = {name: it for name, it in deployment.groups.items() if it.canarying}
    return bool(waiting) and all(
        sum(bool(it.canary and it.live and it.healthy) for it in members(cluster, deployment, name))
        >= rollout.canaries
        for name, rollout in waiting.items()
    )


def promotes_itself(cluster: Cluster, deployment: Deployment) -> bool:
    job = cluster.jobs[deployment.job]
    waiting = (name for name, it in deployment.groups.items() if it.canarying)
    automatic = deployment.status == "running" and all(
        policy(job, it).auto_promote for it in waiting
    )
    return automatic and promotable(cluster, deployment)


def has_earned_success(deployment: Deployment) -> bool:
    return all(not it.canarying and it.healthy >= it.wanted for it in deployment.groups.values())


def reverts_to(cluster: Cluster, job: Job, failing: list[str]) -> Job | None:
    """The version to go back to, if one of the failing groups asks for that."""
    stable = cluster.stable.get(job.id)
    wanted = any(policy(job, name).auto_revert for name in failing)
    return stable if wanted and stable and stable.spec != job.spec else None
