"""Versions: going back to an earlier one, and writes that insist on one.

A server keeps a job's last few versions, numbered from 0. A revert submits one of them again, so it
makes a new version like any other change:

>>> from allocheck.spec.reference.examples import ev, job, play
>>> cluster = play(job("web"), ev.Scale("web", "app", 3), ev.Revert("web", 0))
>>> cluster.jobs["web"].number, cluster.jobs["web"].groups[0].count
(2, 1)

Two operators who change a job at once would overwrite each other. So a write can enforce the job's
**index**, and is then refused if the job has changed since it was read. A scenario says when that
was: `enforce_index=0` is just before the step, and 1 is one version earlier. Of two such writes in
a burst, only one can succeed:

>>> two, three = (ev.Scale("web", "app", count, enforce_index=0) for count in (2, 3))
>>> cluster = play(job("web"), ev.Together((two, three)))
>>> cluster.jobs["web"].groups[0].count, [it.position for it in cluster.rejected]
(2, [1])
"""

from allocheck.spec.model import Cluster, Job
from allocheck.spec.model import events as ev

NO_JOB, NO_VERSION = 0, -1  # as an index: the job must not exist; and one that no job has


def reverted_to(cluster: Cluster, event: ev.Revert) -> Job | None:
    """None if that version is not kept, or is a stop."""
    earlier = cluster.history.get(event.job, ())
    return next((it for it in earlier if it.number == event.version and not it.stopped), None)


def enforced_index(start: Cluster, event: ev.Event) -> int | None:
    """None if the event enforces none. `start` is the cluster before the step."""
    if not isinstance(event, ev.RunJob | ev.Scale) or event.enforce_index is None:
        return None
    job = start.jobs.get(ev.job_id_of(event))
    if job is None:
        return NO_JOB if isinstance(event, ev.RunJob) and not event.enforce_index else NO_VERSION
    newest_first = [job, *reversed(start.history.get(job.id, ()))]
    is_kept = event.enforce_index < len(newest_first)
    return newest_first[event.enforce_index].version if is_kept else NO_VERSION


def is_stale(start: Cluster, cluster: Cluster, event: ev.Event) -> bool:
    """Whether the event is a write that must be refused, on the cluster as it is by its turn."""
    index = enforced_index(start, event)
    if index is None or not isinstance(event, ev.JobChange):
        return False
    job = cluster.jobs.get(ev.job_id_of(event))
    return index != (job.version if job else NO_JOB)
