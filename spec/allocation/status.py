"""A job's status and summary, which operators read and the scheduler does not.

A job is `running` while it has a live allocation, `pending` while it has none but something is
blocked or waits for a timer, and otherwise `dead`. A system job is `running` until it is stopped,
since a node may yet join. From 2.0.1, so is any job for as long as its deployment is active. The
summary counts allocations by group and client status. For parents, see history/children.py.

>>> from allocheck.spec.reference.examples import job, node, play
>>> play(job("web")).statuses["web"].status
'pending'
>>> play(node(), job("web")).statuses["web"]
JobStatus(status='running', summary={'app/pending': 1}, waiting=False, children={})
"""

from collections import Counter

from allocheck.spec.model import Cluster, Job, JobStatus


def status_of(cluster: Cluster, job: Job, waiting: bool) -> JobStatus:
    allocs = cluster.allocs_of(job.id)
    own = [alloc for alloc in allocs if alloc.job.created == job.created]
    summary = dict(Counter(f"{alloc.group}/{alloc.client}" for alloc in own))
    if job.is_parent:
        launched = (it for it in cluster.jobs.values() if it.parent == job.id)
        own_children = (it for it in launched if it.created > job.created)
        children = Counter[str](
            status_of(cluster, it, waits(cluster, it)).status for it in own_children
        )
        return JobStatus("dead" if job.stopped else "running", summary, waiting, dict(children))
    if job.type == "system":
        return JobStatus("dead" if job.stopped else "running", summary, waiting)
    is_deploying = cluster.release.deployment_keeps_running and any(
        it.active and it.job == job.id for it in cluster.deployments.values()
    )
    if is_deploying or any(alloc.live for alloc in allocs):
        return JobStatus("running", summary, waiting)
    return JobStatus("pending" if waiting else "dead", summary, waiting)


def waits(cluster: Cluster, job: Job) -> bool:
    """Whether an evaluation of it is queued, is blocked, or waits for a timer."""
    has_timer = any(it.follow_up_at_s is not None for it in cluster.allocs_of(job.id))
    return has_timer or job.id in cluster.blocked or job.id in cluster.queue


def is_dead(cluster: Cluster, job: Job) -> bool:
    return status_of(cluster, job, waits(cluster, job)).status == "dead"
