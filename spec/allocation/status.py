"""What a scheduler derives about a job from its allocations."""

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
