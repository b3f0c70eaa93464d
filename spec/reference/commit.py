"""The second move: the plan applier. It commits node by node, on the cluster as it is now.

A plan is made on a snapshot, and another plan may have taken the same room since. So the applier
checks each node that gets new allocations again: that it still takes work, and that they fit. A
node that fails loses its part of the plan, the other nodes commit, and the job is evaluated again.
With `all_at_once`, one such node voids the whole plan. Constraints are not checked again.

Here two plans are made on one snapshot, for a node that can hold only one of them:

>>> from allocheck.spec.reference.examples import job, listing, node, play
>>> from allocheck.spec.intake import recorded
>>> from allocheck.spec.model.choices import canonical
>>> from allocheck.spec.reference.propose import propose
>>> snapshot = play(node("n1"))
>>> for name in ("web", "db"):
...     snapshot = recorded(snapshot, job(name, memory_mb=600))
>>> web, db = (propose(snapshot, name, canonical) for name in ("web", "db"))
>>> cluster = commit(commit(snapshot, web), db)
>>> listing(cluster), cluster.queue
('web.app[0]@n1 run pending', ('db',))
"""

from allocheck.spec.allocation.devices import instances_of
from allocheck.spec.allocation.resources import charge, cores_of, exclusive_ports, left_over
from allocheck.spec.model import Alloc, Cluster, replace, with_deployment
from allocheck.spec.reference.plan import Plan


def commit(cluster: Cluster, plan: Plan) -> Cluster:
    """A refused node keeps what it has, and the job is evaluated again."""
    job, number = cluster.jobs.get(plan.job_id), cluster.commits + 1
    touched = {alloc.node for alloc in plan.allocs.values()}
    refused = {node for node in touched if not _accepts(cluster, plan, node)}
    if refused and job and job.all_at_once:
        refused = touched

    # A job whose groups did not all fit is blocked, until a node has more to offer.
    blocked = cluster.blocked - {plan.job_id}
    refusals = {key: it for key, it in cluster.refusals.items() if key != plan.job_id}
    if plan.unplaced:
        blocked, refusals[plan.job_id] = blocked | {plan.job_id}, plan.unplaced

    allocs, to_evaluate = dict(cluster.allocs), {plan.job_id} if refused else set()
    for planned in (alloc for alloc in plan.allocs.values() if alloc.node not in refused):
        if current := allocs.get(planned.id):
            allocs[planned.id] = _merged(current, planned, number)
            if current.live and planned.desired == "evict" and current.job.id in cluster.jobs:
                to_evaluate.add(current.job.id)
            if _has_shrunk(current, planned):
                to_evaluate |= blocked
        elif not planned.placed_in:  # else a purge has deleted it since the snapshot
            allocs[planned.id] = replace(planned, placed_in=number)

    cluster = replace(cluster, allocs=allocs, blocked=blocked, commits=number, refusals=refusals)
    if plan.deployment and job and not refused:
        cluster = with_deployment(cluster, plan.deployment)
    return enqueue(cluster, to_evaluate)


def _has_shrunk(current: Alloc, planned: Alloc) -> bool:
    """An update in place can lower an allocation's charge, by changing its tasks' lifecycles."""
    if planned.grant == current.grant:
        return False
    pairs = zip(charge(planned.grant), charge(current.grant), strict=True)
    return any(new < old for new, old in pairs)


def enqueue(cluster: Cluster, job_ids: set[str] | frozenset[str]) -> Cluster:
    waiting = sorted(job_ids.difference(cluster.queue))
    return replace(cluster, queue=(*cluster.queue, *waiting)) if waiting else cluster


def _merged(current: Alloc, planned: Alloc, number: int) -> Alloc:
    """The plan's word on what the scheduler owns. A client may have spoken since the snapshot."""
    if current.holds and planned.client in ("lost", "unknown"):
        current = replace(current, client=planned.client, failed_at_s=planned.failed_at_s)
        current = replace(current, was_unknown=planned.was_unknown)
    if current.desired != "run":
        return current
    current = replace(current, superseded=planned.superseded)
    if planned.desired != "run":
        at_s = planned.follow_up_at_s if current.client == "lost" else None
        return replace(current, desired=planned.desired, stopped_in=number, follow_up_at_s=at_s)
    if planned.deployment != current.deployment:
        current = replace(current, deployment=planned.deployment, healthy=None, canary=False)
    return replace(
        current, job=planned.job, grant=planned.grant, follow_up_at_s=planned.follow_up_at_s
    )


def _accepts(cluster: Cluster, plan: Plan, name: str) -> bool:
    """Only resources are checked again, and only against what is live: not constraints,
    distinctness, counts or priorities.
    """
    new = [a for a in plan.allocs.values() if a.node == name and not a.placed_in]
    if not new:
        return True
    job, node = cluster.jobs.get(plan.job_id), cluster.nodes[name]
    if job is None or job.stopped or not node.takes_work:
        return False
    staying = [
        plan.allocs.get(alloc.id, alloc)
        for alloc in cluster.allocs_on(name)
        if alloc.live and plan.allocs.get(alloc.id, alloc).live
    ]
    taken_cores = {core for alloc in staying for core in cores_of(alloc)}
    taken_ports = {(port.address, port.number) for alloc in staying for port in alloc.grant.ports}
    taken_devices = {each for alloc in staying for each in instances_of(alloc)}
    return (
        min(left_over(node, (alloc.grant for alloc in staying + new))) >= 0
        and all(taken_cores.isdisjoint(cores_of(alloc)) for alloc in new)
        and all(taken_devices.isdisjoint(instances_of(alloc)) for alloc in new)
        and all(taken_ports.isdisjoint(exclusive_ports(alloc)) for alloc in new)
    )
