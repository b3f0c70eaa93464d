"""Garbage collection: forgetting what is over, and nothing that still decides anything.

A server may forget a job that is dead, unless it is a service or system job that nobody stopped;
a node that is down and runs nothing; and an allocation that has ended, unless it is **needed**.
Finished batch and sysbatch work is needed, or it would run again. So is a failure that its
reschedule policy still counts on.

A collected job is gone, as after a purge. A collected allocation or node stays in the cluster with
a mark, so that the checks still know what the server has forgotten:

>>> from allocheck.spec.reference.examples import ev, job, node, play
>>> done = ev.Report(("etl.app[0]", "web.app[0]"), "complete")
>>> jobs = job("etl", type="batch", count=2), job("web", count=2)
>>> cluster = play(node(), *jobs, done, ev.GarbageCollect())
>>> [alloc.name for alloc in cluster.allocs.values() if alloc.collected]
['web.app[0]']

Forgetting changes one thing on purpose. A service's failure that nothing would have replaced no
longer fills its slot, so the job's next evaluation fills that afresh.
"""

from allocheck.spec.allocation.job_events import without_job
from allocheck.spec.allocation.slots import fills_slot
from allocheck.spec.allocation.status import is_dead
from allocheck.spec.model import Alloc, Cluster, Job, Node, replace, with_allocs, with_node
from allocheck.spec.rollouts.updates import is_destructive


def is_job_over(cluster: Cluster, job: Job) -> bool:
    return is_dead(cluster, job) and (job.stopped or job.type in ("batch", "sysbatch"))


def is_node_over(cluster: Cluster, node: Node) -> bool:
    return node.status == "down" and not any(it.live for it in cluster.allocs_on(node.name))


def is_needed(cluster: Cluster, alloc: Alloc) -> bool:
    """Whether the server must remember it, for as long as it remembers its job."""
    if alloc.live or (alloc.holds and alloc.client == "running"):
        return True
    if alloc.client == "lost" and alloc.follow_up_at_s is not None:
        return False  # its timer is an evaluation, which outlives it
    job = cluster.jobs.get(alloc.job.id)
    group = job.group(alloc.group) if job and not job.stopped else None
    if job is None or group is None or job.type == "system":
        return False
    if job.type == "sysbatch":
        last = [it for it in cluster.allocs_of(job.id) if it.address == alloc.address][-1]
        return last.id == alloc.id and alloc.desired == "run" and not is_destructive(alloc, group)
    if job.type == "batch" or not fills_slot(alloc, job):
        return fills_slot(alloc, job)
    policy, attempts = group.reschedule, alloc.attempts
    is_recent = not attempts or cluster.now_s - attempts[-1].at_s <= policy.interval_s
    return policy.enabled and (policy.unlimited or is_recent) and not is_dead(cluster, job)


def collected(cluster: Cluster) -> Cluster:
    """The reference forgets all that it may, but waits for what is stopping to end."""
    busy = [alloc for alloc in cluster.allocs.values() if alloc.holds]
    for job in cluster.jobs.values():
        if is_job_over(cluster, job) and all(it.job.id != job.id for it in busy):
            cluster = without_job(cluster, job.id, and_allocs=True)
    ended = (it for it in cluster.allocs.values() if not it.holds and it.follow_up_at_s is None)
    over = [replace(it, collected=True) for it in ended if not is_needed(cluster, it)]
    for node in cluster.nodes.values():
        if is_node_over(cluster, node) and all(it.node != node.name for it in busy):
            cluster = with_node(cluster, replace(node, collected=True, drain=None))
    return with_allocs(cluster, over)
