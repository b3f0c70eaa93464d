"""A job's status and summary, which operators read and the scheduler does not.

A job is `running` while it has a live allocation, `pending` while it has none but something is
blocked or waits for a timer, and otherwise `dead`. A system job is `running` until it is stopped,
since a node may yet join. The summary counts allocations by group and client status.

>>> from allocheck.spec.reference.examples import job, node, play
>>> play(job("web")).statuses["web"].status
'pending'
>>> play(node(), job("web")).statuses["web"]
JobStatus(status='running', summary={'app/pending': 1}, waiting=False)
"""

from collections import Counter
from collections.abc import Sequence

from allocheck.spec.model import Alloc, Job, JobStatus


def status_of(job: Job, allocs: Sequence[Alloc], waiting: bool) -> JobStatus:
    own = [alloc for alloc in allocs if alloc.job.created == job.created]
    summary = dict(Counter(f"{alloc.group}/{alloc.client}" for alloc in own))
    if job.type == "system":
        return JobStatus("dead" if job.stopped else "running", summary, waiting)
    if any(alloc.live for alloc in allocs):
        return JobStatus("running", summary, waiting)
    return JobStatus("pending" if waiting else "dead", summary, waiting)
