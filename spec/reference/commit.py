"""The second move: the plan applier. It commits node by node, on the cluster as it is now."""

from allocheck.spec.allocation.devices import instances_of
from allocheck.spec.allocation.resources import charge, cores_of, exclusive_ports, left_over
from allocheck.spec.model import Alloc, Cluster, replace
from allocheck.spec.reference.plan import Plan


def commit(cluster: Cluster, plan: Plan) -> Cluster:
    """A refused node keeps what it has, and the job is evaluated again."""
    number = cluster.commits + 1
    touched = {alloc.node for alloc in plan.allocs.values()}
    refused = {node for node in touched if not _accepts(cluster, plan, node)}
    job = cluster.jobs.get(plan.job_id)
    if refused and job and job.all_at_once:
        refused = touched
    allocs, evicted_jobs, freed = dict(cluster.allocs), set(), False
    for planned in plan.allocs.values():
        if planned.node in refused:
            continue
        current = allocs.get(planned.id)
        if current is None:
            if not planned.placed_in:  # else a purge has deleted it since the snapshot
                allocs[planned.id] = replace(planned, placed_in=number)
            continue
        allocs[planned.id] = _merged(current, planned, number)
        if planned.grant != current.grant:  # an update in place may lower its charge
            freed |= any(map(int.__lt__, charge(planned.grant), charge(current.grant)))
        if current.live and planned.desired == "evict" and current.job.id in cluster.jobs:
            evicted_jobs.add(current.job.id)
    blocked = cluster.blocked - {plan.job_id} | ({plan.job_id} if plan.unplaced else set())
    refusals = {key: it for key, it in cluster.refusals.items() if key != plan.job_id}
    refusals |= {plan.job_id: plan.unplaced} if plan.unplaced else {}
    deployments = cluster.deployments
    if plan.deployment and job and not refused:
        deployments = {**deployments, plan.deployment.id: plan.deployment}
    cluster = replace(
        cluster,
        allocs=allocs,
        blocked=blocked,
        commits=number,
        refusals=refusals,
        deployments=deployments,
    )
    again = {plan.job_id} if refused else set()
    return enqueue(cluster, evicted_jobs | again | (blocked if freed else set()))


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
        return replace(current, desired=planned.desired, stopped_in=number, follow_up_at_s=None)
    if planned.deployment != current.deployment:
        current = replace(current, deployment=planned.deployment, healthy=None, canary=False)
    return replace(
        current, job=planned.job, grant=planned.grant, follow_up_at_s=planned.follow_up_at_s
    )


def _accepts(cluster: Cluster, plan: Plan, name: str) -> bool:
    """Only resources are checked again: not constraints, distinctness, counts or priorities."""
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
