"""A job's status and summary, which operators read and the scheduler does not.

A job is `running` while it has a live allocation, `pending` while it has none but something is
blocked or waits for a timer, and otherwise `dead`. A system job is `running` until it is stopped,
since a node may yet join. From 2.0.1, so is any job for as long as its deployment is active. The
summary counts allocations by group and client status.

>>> from allocheck.spec.reference.examples import job, node, play
>>> play(job("web")).statuses["web"].status
'pending'
>>> play(node(), job("web")).statuses["web"]
JobStatus(status='running', summary={'app/pending': 1}, waiting=False)
"""

from collections import Counter

from allocheck.spec.model import Cluster, Job, JobStatus


def status_of(cluster: Cluster, job: Job, waiting: bool) -> JobStatus:
    allocs = cluster.allocs_of(job.id)
    own = [alloc for alloc in allocs if alloc.job.created == job.created]
    summary = dict(Counter(f"{alloc.group}/{alloc.client}" for alloc in own))
    if job.type == "system":
        return JobStatus("dead" if job.stopped else "running", summary, waiting)
    is_deploying = cluster.release.deployment_keeps_running and any(
        it.active and it.job == job.id for it in cluster.deployments.values()
    )
    if is_deploying or any(alloc.live for alloc in allocs):
        return JobStatus("running", summary, waiting)
    return JobStatus("pending" if waiting else "dead", summary, waiting)
