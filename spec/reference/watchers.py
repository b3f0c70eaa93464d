"""The watchers: what happens between evaluations.

Deployments and drains take many steps, and no single evaluation sees them through. Nomad's leader
has a watcher for each. Before every evaluation, the one judges the active deployments by
rollouts/deployments.py, and the other marks what rescheduling/drains.py says should move. Neither
places or stops anything: they queue the job, and its reconciler does the rest.

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> from allocheck.spec.model import Update
>>> web = job("web", update=Update(max_parallel=1, progress_deadline_s=600))
>>> play(node("n1"), web, ev.Wait(600)).deployment_of("web").status
'failed'
"""

from allocheck.spec.model import (
    Alloc,
    Cluster,
    Deployment,
    Job,
    replace,
    with_allocs,
    with_deployment,
    with_node,
    with_version,
)
from allocheck.spec.reference.commit import enqueue
from allocheck.spec.rescheduling import drains
from allocheck.spec.rollouts import deployments


def watched(cluster: Cluster) -> Cluster:
    for deployment in [each for each in cluster.deployments.values() if each.active]:
        cluster = _judged(cluster, deployment)
    while drains.has_work(cluster, cluster.now_s):
        for node in list(cluster.nodes.values()):
            if drains.is_over(cluster, node, cluster.now_s):
                cluster = marked(cluster, drains.remaining(cluster, node))
                cluster = with_node(cluster, replace(node, drain=None))
        cluster = marked(cluster, drains.next_to_move(cluster))
    return cluster


def marked(cluster: Cluster, allocs: list[Alloc]) -> Cluster:
    retiring = ("batch",) if cluster.release.retires_drained_batch else ()
    changed = (
        replace(it, migration="retire" if it.job.type in retiring else "replace") for it in allocs
    )
    return enqueue(with_allocs(cluster, changed), {alloc.job.id for alloc in allocs})


def _judged(cluster: Cluster, deployment: Deployment) -> Cluster:
    job = cluster.jobs[deployment.job]
    if job.version != deployment.version:
        return with_deployment(cluster, replace(deployment, status="cancelled"))
    rollouts = {}
    for name, old in deployment.groups.items():
        new = deployments.counted(old, deployments.members(cluster, deployment, name))
        if new.healthy > old.healthy or not old.placed:
            new = deployments.extended(new, deployments.policy(job, name), cluster.now_s)
        rollouts[name] = new
    deployment = replace(deployment, groups=rollouts)
    cluster = with_deployment(cluster, deployment)

    failing = deployments.hopeless(cluster, deployment)
    if failing := failing or deployments.overdue(deployment, cluster.now_s):
        return failed(cluster, deployment, failing)
    if deployments.promotes_itself(cluster, deployment):
        return promoted(cluster, deployment)
    outdated = any(it.live and it.job.version != job.version for it in cluster.allocs_of(job.id))
    settled = deployment.status == "running" and job.id not in cluster.queue
    if settled and deployments.has_earned_success(deployment) and (job.per_node or not outdated):
        cluster = replace(cluster, stable={**cluster.stable, job.id: job})
        # What failed after it was found healthy may be rescheduled now.
        return enqueue(with_deployment(cluster, replace(deployment, status="successful")), {job.id})
    return cluster


def failed(cluster: Cluster, deployment: Deployment, failing: list[str]) -> Cluster:
    job = cluster.jobs[deployment.job]
    if stable := deployments.reverts_to(cluster, job, failing):
        cluster = with_version(replace(cluster, commits=cluster.commits + 1), stable)
    return enqueue(with_deployment(cluster, replace(deployment, status="failed")), {job.id})


def promoted(cluster: Cluster, deployment: Deployment) -> Cluster:
    canaries = [it for it in cluster.allocs.values() if it.deployment == deployment.id]
    cluster = with_allocs(cluster, (replace(alloc, canary=False) for alloc in canaries))
    groups = {name: replace(it, promoted=True) for name, it in deployment.groups.items()}
    deployment = with_more_time(cluster, replace(deployment, groups=groups))
    return enqueue(with_deployment(cluster, deployment), {deployment.job})


def with_more_time(cluster: Cluster, deployment: Deployment) -> Deployment:
    job: Job = cluster.jobs[deployment.job]
    groups = {
        name: deployments.extended(it, deployments.policy(job, name), cluster.now_s)
        for name, it in deployment.groups.items()
    }
    return replace(deployment, groups=groups)
